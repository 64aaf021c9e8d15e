"""Registers native functions, and Python ones, as ops."""

import contextvars
import ctypes
import functools
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rondel import _dtypes, _native
from rondel._control import call_op
from rondel._errors import InvalidTypeError


class _Array(ctypes.Structure):
    _fields_ = (
        ("dtype", ctypes.c_int64),
        ("device", ctypes.c_int64),
        ("rank", ctypes.c_int64),
        ("shape", ctypes.c_int64 * _native.RD_MAX_RANK),
        ("data", ctypes.c_void_p),
        ("bytes", ctypes.c_int64),
    )


# By name and function, the code that must live as long as the process does.
_registered: dict[tuple[str, int], object] = {}


def register_op(
    name: str, access: str, function: int | Callable[..., object], /, *, context: int = 0
) -> Callable[..., None]:
    """Registers an op for the life of the process, and returns what calls it on tensors.

    Args:
        access: A letter for each argument: the op reads it ("r"), writes all of it ("w"), or
            updates it ("u").
        function: An `rd_custom_function` of rondel.h, as an address or a ctypes pointer; or a
            Python function of NumPy arrays. What it writes must depend on nothing but what it
            reads.
        context: The address that a native function is given.
    """
    kept: Any = function
    if isinstance(function, int):
        address = function
    elif isinstance(function, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        address = ctypes.cast(kept, ctypes.c_void_p).value or 0
    elif callable(function):
        kept = _registered.get((name, id(function)))
        kept = kept or functools.partial(_call_python, function, access)
        address, context = _native.python_op_address(), id(kept)
    else:
        got = type(function).__name__
        raise InvalidTypeError(f"register_op: expected a function or an address, got {got}")
    _native.custom_register(name, access, address, context)
    _registered[name, id(function)] = kept
    return functools.partial(call_op, name)


def load_op(
    name: str, access: str, library: "str | os.PathLike[str]", symbol: str, /
) -> Callable[..., None]:
    """As `register_op`, for a function of a shared library."""
    _native.custom_load(name, access, os.fsencode(library), symbol)
    return functools.partial(call_op, name)


def set_op_checking(is_checking: bool, /) -> None:
    """Makes every custom op work on copies, and fail if it writes where it has not declared."""
    _native.custom_set_checking(bool(is_checking))


def _view(array: _Array) -> NDArray[Any]:
    memory = (ctypes.c_char * array.bytes).from_address(array.data) if array.bytes else bytearray()
    view = np.frombuffer(memory, _dtypes.BY_CODE[array.dtype]._storage)
    return view.reshape(array.shape[: array.rank])


def _call_python(
    function: Callable[..., object], access: str, address: int, count: int
) -> bytes | None:
    """Returns a failure's message. What is no Exception, such as Ctrl-C, reaches the caller."""
    try:
        views = [_view(array) for array in (_Array * count).from_address(address)]
        # The function may keep an array, whereas the call's memory is gone when it returns.
        copies = [view.copy() for view in views]
        for copy, letter in zip(copies, access, strict=True):
            copy.flags.writeable = letter != "r"
        # The caller's scope is busy running this.
        contextvars.Context().run(function, *copies)
        for view, copy, letter in zip(views, copies, access, strict=True):
            if letter != "r":
                view[...] = copy
    except Exception as failure:
        return f"{type(failure).__name__}: {failure}".encode(errors="replace")
    return None
