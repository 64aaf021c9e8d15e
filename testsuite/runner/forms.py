"""The expressions of PROTOCOL.md: writing them for an adapter, and reading what it prints."""

import base64
import re
import struct
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from testsuite.runner import dtypes

# A str is a word or a quoted string, and a tuple is a list.
Form: TypeAlias = "int | str | tuple[Form, ...]"

_TOKEN = re.compile(r'[()]|"[^"]*"|[^\s()]+')
_CONSTANTS = {"none": None, "true": True, "false": False}


def string(text: str) -> str:
    if '"' in text or "\n" in text:
        raise ValueError(f"a string may hold no quote and no line break: {text!r}")
    return f'"{text}"'


def array(values: dtypes.Array) -> Form:
    data = base64.b64encode(values.tobytes()).decode()
    return ("array", dtypes.name_of(values.dtype), tuple(values.shape), f'"{data}"')


def number(value: bool | int | float) -> Form:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return ("float", *struct.unpack("q", struct.pack("d", value)))
    if not -(2**63) <= value < 2**64:
        raise ValueError(f"{value} does not fit in 64 bits")
    return value if value < 2**63 else ("uint", value - 2**64)


def _tokens(form: Form) -> Iterator[str]:
    if not isinstance(form, tuple):
        yield str(form)
        return
    yield "("
    for position, item in enumerate(form):
        if position:
            yield " "
        yield from _tokens(item)
    yield ")"


def render(form: Form) -> str:
    return "".join(_tokens(form))


def ops_in(form: Form) -> set[str]:
    """The names of the ops that a form calls."""
    if not isinstance(form, tuple):
        return set()
    own = {str(form[1])} if form[:1] == ("op",) else set()
    return own.union(*map(ops_in, form))


def read_value(text: str) -> Any:
    """Turns what `observe` printed into Python's values. Raises ValueError if it is malformed."""
    open_lists: list[list[Any]] = [[]]
    for token in _TOKEN.findall(text):
        if token == "(":
            open_lists.append([])
        elif token == ")" and len(open_lists) > 1:
            closed = open_lists.pop()
            open_lists[-1].append(closed)
        else:
            open_lists[-1].append(token)
    match open_lists:
        case [[tree]]:
            return _decode(tree)
    raise ValueError(f"not one expression: {text[:80]}")


def _decode(tree: Any) -> Any:
    match tree:
        case ["list", *items]:
            return [_decode(item) for item in items]
        case ["float", bits]:
            return struct.unpack("d", struct.pack("q", int(bits)))[0]
        case ["dtype", name] if name in dtypes.BY_NAME:
            return dtypes.BY_NAME[name]
        case ["array", name, shape, data] if name in dtypes.BY_NAME:
            flat = np.frombuffer(base64.b64decode(data[1:-1]), dtypes.BY_NAME[name])
            return flat.reshape([int(size) for size in shape])
        case str() if tree in _CONSTANTS:
            return _CONSTANTS[tree]
        case str():
            return tree[1:-1] if tree.startswith('"') else int(tree)
    raise ValueError(f"not a value: {str(tree)[:80]}")
