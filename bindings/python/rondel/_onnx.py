"""Loading ONNX models."""

from __future__ import annotations

import operator
import os
from collections.abc import Mapping
from typing import NamedTuple

from rondel import _native
from rondel._errors import InvalidTypeError
from rondel._program import Program, _encode_path
from rondel._scope import current_scope
from rondel._tensor import Tensor


class Unsupported(NamedTuple):
    """An operator of a model that Rondel lacks."""

    name: str
    uses: int
    reason: str


class Operator(NamedTuple):
    """A row of the importer's table."""

    name: str
    since: int
    until: int
    note: str


def load_onnx(
    model: str | os.PathLike[str] | bytes | bytearray | memoryview,
    /,
    *,
    dims: Mapping[str, int | tuple[int, int]] | None = None,
    device: str = "cpu",
    threads: int | None = None,
    max_concurrency: int | None = None,
    memory_limit: int | None = None,
    max_target: str | None = None,
    copy_weights: bool = False,
    fresh_seed: bool = False,
) -> Program[tuple[Tensor, ...]]:
    """Compiles an ONNX model, from its path or its bytes, into a program that returns a tuple.

    The inputs, the outputs and the weights have their names from the file. The other options are
    those of `load`, but the program always has its own copy of the weights.

    Args:
        dims: For some of the dynamic axes, by name, a size or the least and the greatest size.
    """
    if not isinstance(dims, Mapping | None):
        raise InvalidTypeError(f"load_onnx: dims must be a dict, got {type(dims).__name__}")
    bounds = [bound for name, given in (dims or {}).items() for bound in _bounds(name, given)]
    names = "\n".join(dims or ())
    limits = threads or 0, max_concurrency or 0, memory_limit or 0
    options = (
        _native.device_parse(device),
        *limits,
        max_target,
        bool(copy_weights),
        bool(fresh_seed),
    )
    if isinstance(model, (bytes, bytearray, memoryview)):
        return Program(_native.program_load_onnx_bytes(model, options, names, bounds))
    if not isinstance(model, (str, os.PathLike)):
        raise InvalidTypeError(f"load_onnx: expected a path or bytes, got {type(model).__name__}")
    return Program(_native.program_load_onnx(os.fsencode(model), options, names, bounds))


def unsupported(path: str | os.PathLike[str]) -> list[Unsupported]:
    """The operators that keep a model from loading. Compiles nothing."""
    text = _native.onnx_unsupported(current_scope(), _encode_path("load_onnx", path))
    return [Unsupported(name, int(uses), reason) for name, uses, reason in _rows(text)]


def operators() -> list[Operator]:
    """The operators that the importer has, in order of name."""
    text = _native.onnx_operators(current_scope())
    return [
        Operator(name, int(since), int(until), note) for name, since, until, note in _rows(text)
    ]


def _rows(text: str) -> list[list[str]]:
    return [line.split("\t") for line in text.split("\n") if line]


def _bounds(name: object, given: int | tuple[int, int]) -> tuple[int, int]:
    if not isinstance(name, str):
        raise InvalidTypeError(f"load_onnx: a dim's name must be a string, got {name!r}")
    try:
        least, greatest = given if isinstance(given, (tuple, list)) else (given, given)
        return operator.index(least), operator.index(greatest)
    except (TypeError, ValueError):
        raise InvalidTypeError(
            f"load_onnx: dim '{name}' takes a size or a pair of bounds, got {given!r}"
        ) from None
