"""Records a function once, into a Program."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rondel import _native, _tree
from rondel._creation import asarray
from rondel._dim import Dim
from rondel._errors import InvalidTypeError
from rondel._program import Output, Program
from rondel._scope import compiling, current_scope
from rondel._spec import Spec
from rondel._tensor import Tensor

_R = TypeVar("_R")


def compile(
    function: Callable[..., _R],
    /,
    *specs: Spec | Tensor | NDArray[Any],
    target: str | None = None,
    interpret: bool = False,
) -> Program[_R]:
    """Runs the function once, on tensors with no values, and compiles what it records.

    The program's inputs are named after the function's parameters. Host values that the body reads
    are frozen. Tensors that it reads or writes are read or written by each call.

    Args:
        specs: A Spec, or an example tensor or array, for each positional argument.
        target: "x86-64-v3" or "x86-64-v4". By default, the best that this CPU runs.
        interpret: Makes the program run on the slow reference interpreter.
    """
    if not callable(function):
        raise InvalidTypeError(f"compile: expected a function, got {type(function).__name__}")
    inputs = list(zip(_input_names(function, len(specs)), map(_as_spec, specs), strict=True))
    scope = current_scope()
    token = compiling.set(True)
    try:
        _native.compile_begin(scope, (target, bool(interpret)))
        try:
            structure = _record(scope, function, inputs)
        except BaseException:
            _native.capture_abort(scope)
            raise
    finally:
        compiling.reset(token)
    return Program(_native.compile_end(scope), structure)


def _record(
    scope: _native.Handle,
    function: Callable[..., object],
    inputs: Sequence[tuple[str | None, Spec]],
) -> object:
    """Returns the function's result, with an Output in place of each tensor."""
    count = 0

    def declare(path: _tree.Path, leaf: object) -> object:
        nonlocal count
        if not isinstance(leaf, (Tensor, Dim)):
            return leaf
        _native.compile_output(scope, _output_name(path), asarray(leaf))
        count += 1
        return Output(count - 1)

    arguments = [_native.compile_input(scope, name, spec._to_native()) for name, spec in inputs]
    return _tree.map_leaves(declare, function(*arguments))


def _as_spec(example: object) -> Spec:
    if isinstance(example, Spec):
        return example
    if isinstance(example, Tensor):
        return Spec(example.shape, example.dtype, device=example.device)
    if isinstance(example, (np.ndarray, np.generic)):
        return Spec(example.shape, example.dtype)
    got = type(example).__name__
    raise InvalidTypeError(f"compile: expected a Spec, a tensor or an array, got {got}")


def _input_names(function: Callable[..., object], count: int) -> list[str | None]:
    """None leaves the name to the engine."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # Some built-in functions have none.
        return [None] * count
    try:
        bound = signature.bind(*range(count))
    except TypeError as error:
        raise InvalidTypeError(
            f"compile: the function cannot take {count} specs: {error}"
        ) from None
    names = {index: name for name, index in bound.arguments.items()}
    return [names.get(index) for index in range(count)]


def _output_name(path: _tree.Path) -> str | None:
    """A tensor in a dict is named by its key, or if it lies deeper, by keys and indices: `a.0`."""
    if not any(isinstance(container, dict) for container, _ in path):
        return None
    return ".".join(str(key) for _, key in path)
