"""How a program's result nests its outputs, and how the engine records that."""

import collections
import dataclasses
import struct
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from rondel import _native, _tree
from rondel._errors import InvalidTypeError, InvalidValueError
from rondel._tensor import Tensor

# A container that appears in several places is recorded in each.
_MAX_NODES = 1 << 20

# A kind, a value and a text, as rd_compile_node takes them.
Node: TypeAlias = tuple[int, int, str]


class Output:
    """Stands for one of a program's outputs in the structure of its result."""

    def __init__(self, index: int) -> None:
        self.index = index


def nester(structure: object, output_count: int) -> Callable[[tuple[Tensor, ...]], object] | None:
    """Makes the function from the outputs to the result; or None, if that is the first output."""
    if type(structure) is Output and structure.index == 0:
        return None
    if type(structure) in (tuple, list, dict):
        flat: Any = structure
        items = list(flat.values() if type(flat) is dict else flat)
        if all(type(item) is Output and item.index == i for i, item in enumerate(items)):
            kind, count = type(flat), len(items)
            if kind is dict:
                return lambda outputs: dict(zip(flat, outputs, strict=False))
            if count == output_count:
                return tuple if kind is tuple else list
            return lambda outputs: kind(outputs[:count])
    return lambda outputs: _tree.map_leaves(
        lambda _, leaf: outputs[leaf.index] if type(leaf) is Output else leaf, structure
    )


def to_nodes(structure: object) -> list[Node]:
    """Raises an error for a structure that a file cannot hold."""
    nodes: list[Node] = []

    def add(value: Any) -> None:
        if len(nodes) > _MAX_NODES:
            raise InvalidValueError(f"the result has more than {_MAX_NODES} parts")
        children = _tree.children(value)
        if children is None:
            nodes.append(_leaf_node(value.item() if isinstance(value, np.generic) else value))
            return
        pairs = list(children)
        is_record = hasattr(value, "_fields") or dataclasses.is_dataclass(value)
        if is_record:
            nodes.append((_native.RD_NODE_RECORD, len(pairs), type(value).__name__))
        elif isinstance(value, dict):
            nodes.append((_native.RD_NODE_MAP, len(pairs), ""))
        else:
            kind = _native.RD_NODE_TUPLE if isinstance(value, tuple) else _native.RD_NODE_LIST
            nodes.append((kind, len(pairs), ""))
        for key, child in pairs:
            if is_record or isinstance(value, dict):
                add(key)
            add(child)

    add(structure)
    return nodes


def from_nodes(nodes: Iterator[Node]) -> object:
    """The structure, in which a record is a named tuple."""
    kind, value, text = next(nodes)
    if kind in (_native.RD_NODE_TUPLE, _native.RD_NODE_LIST):
        items = [from_nodes(nodes) for _ in range(value)]
        return items if kind == _native.RD_NODE_LIST else tuple(items)
    if kind in (_native.RD_NODE_MAP, _native.RD_NODE_RECORD):
        pairs: Any = [(from_nodes(nodes), from_nodes(nodes)) for _ in range(value)]
        if kind == _native.RD_NODE_MAP:
            return dict(pairs)
        try:
            record: Any = collections.namedtuple(text, [key for key, _ in pairs])  # type: ignore[misc]
        except ValueError:  # Another language's names.
            return dict(pairs)
        return record(*(item for _, item in pairs))
    leaves = {
        _native.RD_NODE_OUTPUT: Output(value),
        _native.RD_NODE_BOOL: value != 0,
        _native.RD_NODE_INT: value,
        _native.RD_NODE_FLOAT: float_of_bits(value),
        _native.RD_NODE_TEXT: text,
    }
    return leaves.get(kind)


def float_of_bits(bits: int) -> float:
    return float(struct.unpack("d", struct.pack("q", bits))[0])


def _leaf_node(value: object) -> Node:
    if type(value) is Output:
        return _native.RD_NODE_OUTPUT, value.index, ""
    if value is None:
        return _native.RD_NODE_NONE, 0, ""
    if isinstance(value, bool):
        return _native.RD_NODE_BOOL, int(value), ""
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return _native.RD_NODE_INT, int(value), ""
    if isinstance(value, float):
        return _native.RD_NODE_FLOAT, struct.unpack("q", struct.pack("d", value))[0], ""
    if (
        isinstance(value, str)
        and "\0" not in value
        and value.encode(errors="ignore").decode() == value
    ):
        return _native.RD_NODE_TEXT, 0, value
    raise InvalidTypeError(f"the result holds a {type(value).__name__} that a file cannot")
