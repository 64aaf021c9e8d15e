"""Writes the typed functions and methods of the op table.

Usage: generate_ops OPS_PY NN_PY METHODS_PY
"""

import dataclasses
import pathlib
import sys
import textwrap

from jit.ops import table
from jit.ops.table import Op, Parameter, Passing, ResultKind, Type

_ANNOTATIONS = {
    Type.TENSOR: "TensorLike",
    Type.OPERAND: "Operand",
    Type.TENSORS: "Sequence[TensorLike]",
    Type.SCALAR: "Scalar",
    Type.INT: "Int",
    Type.FLOAT: "float",
    Type.BOOL: "bool",
    Type.DIM: "Int",
    Type.INTS: "Ints",
    Type.SHAPE: "Ints",
    Type.PAIRS: "Pairs",
    Type.DTYPE: "DTypeLike",
    Type.DEVICE: "str",
    Type.INDEX: "Index",
}

# Ops with at most one result that may compute, and so release the GIL. Those with several all do.
_WAITING = {"assign", "getitem", "realize", "repeat", "setitem", "unique_values"}
# Ops that may read a value to learn a shape, as do those whose names start with `unique`.
_READING = {"nonzero", "repeat"}
# Ops that Python spells with brackets.
_UNEXPORTED = {"getitem", "setitem"}
_HAND_WRITTEN_METHODS = {"reshape"}

_UNARY_OPERATORS = {"abs": "abs", "invert": "bitwise_invert", "neg": "negative", "pos": "positive"}
_COMPARISONS = {
    "eq": "equal",
    "ge": "greater_equal",
    "gt": "greater",
    "le": "less_equal",
    "lt": "less",
    "ne": "not_equal",
}
_BINARY_OPERATORS = {
    "add": "add",
    "and": "bitwise_and",
    "floordiv": "floor_divide",
    "lshift": "bitwise_left_shift",
    "matmul": "matmul",
    "mod": "remainder",
    "mul": "multiply",
    "or": "bitwise_or",
    "pow": "pow",
    "rshift": "bitwise_right_shift",
    "sub": "subtract",
    "truediv": "divide",
    "xor": "bitwise_xor",
}

_HEADER = '''\
# Generated from jit/ops/table.pyi. Do not edit.
"""{doc}"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple, Self

from rondel._arguments import choice_code, device_code, dtype_code
from rondel._native import apply, apply_for_results, apply_waiting
from rondel._scope import current_scope, locate_read
{imports}
if TYPE_CHECKING:
    from collections.abc import Sequence

    from rondel._dtypes import DTypeLike
    from rondel._tensor import Tensor
    from rondel._typing import Index, Int, Ints, Operand, Pairs, Scalar, TensorLike
'''

_METHODS_IMPORTS = """\
from rondel._native import DimHandle, TensorHandle
from rondel._ops import {results}

import numpy as np

# Any other type gets its own turn at an operator. Lists are here to be refused with a clear error.
_OPERANDS = (TensorHandle, float, int, DimHandle, np.ndarray, np.generic, list, tuple)
"""


def _annotation(parameter: Parameter) -> str:
    if parameter.passing is Passing.VARIADIC:
        return _ANNOTATIONS[Type.TENSOR]
    if parameter.type is Type.CHOICE:
        return f"Literal{list(parameter.choices)}"
    return _ANNOTATIONS[parameter.type] + (" | None" if parameter.nullable else "")


def _signature(parameters: tuple[Parameter, ...]) -> str:
    groups: dict[Passing, list[str]] = {passing: [] for passing in Passing}
    for p in parameters:
        text = p.name if p.name == "self" else f"{p.name}: {_annotation(p)}"
        groups[p.passing].append(f"{text} = {p.default!r}" if p.has_default else text)
    parts = [*groups[Passing.POSITIONAL], "/"] if groups[Passing.POSITIONAL] else []
    parts += groups[Passing.EITHER]
    if groups[Passing.VARIADIC] or groups[Passing.KEYWORD]:
        parts.append("*" + "".join(groups[Passing.VARIADIC]))
    return ", ".join(parts + groups[Passing.KEYWORD])


def _argument(op: Op, parameter: Parameter) -> str:
    name = parameter.name
    if parameter.type is Type.CHOICE:
        return f"choice_code({op.name!r}, {name!r}, {name}, {parameter.choices})"
    if parameter.type is Type.INDEX and op.name not in _UNEXPORTED:  # A list is one array.
        return f"({name} if isinstance({name}, tuple) else ({name},))"
    coders = {Type.DTYPE: "dtype_code", Type.DEVICE: "device_code"}
    return f"{coders[parameter.type]}({name})" if parameter.type in coders else name


def _call(op: Op, *arguments: str) -> str:
    if op.result.kind in (ResultKind.LIST, ResultKind.TUPLE):
        function = "apply_for_results"
    else:
        function = "apply_waiting" if op.name in _WAITING else "apply"
    return f"{function}(current_scope(), {op.number}, ({', '.join(arguments)},))"


def _function(op: Op) -> str:
    call = _call(op, *(_argument(op, parameter) for parameter in op.parameters))
    if op.result.kind is ResultKind.TENSOR:
        result, body = "Tensor", f"return {call}"
    elif op.result.kind is ResultKind.LIST:
        result, body = "tuple[Tensor, ...]", f"return {call}"
    elif op.result.kind is ResultKind.TUPLE:
        result, body = op.result.name, f"return {op.result.name}(*{call})"
    elif op.parameters[0].name == "self":  # So that `x.realize() + y` works.
        result, body = "Self", f"{call}\nreturn self"
    else:
        result, body = "None", call
    if op.name in _READING or op.name.startswith("unique"):
        body = f"locate_read()\n{body}"
    doc = f'"""{op.doc}\n"""' if "\n" in op.doc else f'"""{op.doc}"""'
    body = textwrap.indent(f"{doc}\n{body}", "    ")
    return f"def {op.name}({_signature(op.parameters)}) -> {result}:\n{body}\n"


def _method(op: Op) -> str:
    first, *rest = op.parameters
    if rest and rest[0].passing is Passing.KEYWORD and rest[0].name == "axis":
        rest[0] = dataclasses.replace(rest[0], passing=Passing.EITHER)  # As in `x.sum(1)`.
    parameters = (dataclasses.replace(first, name="self"), *rest)
    return _function(dataclasses.replace(op, parameters=parameters))


def _operator(name: str, result: str, *lines: str) -> str:
    # Type checkers expect a comparison to give a bool.
    finding = "override" if name in ("eq", "ne") else "misc"
    ignore = f"  # type: ignore[{finding}]" if name in _COMPARISONS else ""
    check = ("if not isinstance(other, _OPERANDS):", "    return NotImplemented")
    body = textwrap.indent("\n".join(check + lines), "    ")
    return f"def __{name}__(self, other: Operand, /) -> {result}:{ignore}\n{body}\n"


def _operators(ops: dict[str, Op]) -> list[str]:
    methods = [
        f"def __{name}__(self) -> Tensor:\n    return {_call(ops[op], 'self')}\n"
        for name, op in _UNARY_OPERATORS.items()
    ]
    for name, op in (_COMPARISONS | _BINARY_OPERATORS).items():
        call = _call(ops[op], "self", "other")
        methods.append(_operator(name, "Tensor", f"return {call}"))
        if name in _BINARY_OPERATORS:
            reflected = _call(ops[op], "other", "self")
            methods.append(_operator(f"r{name}", "Tensor", f"return {reflected}"))
            assign = _call(ops["assign"], "self", call)
            methods.append(_operator(f"i{name}", "Self", assign, "return self"))
    return methods


def _result_classes(ops: list[Op]) -> dict[str, str]:
    return {
        op.result.name: f"class {op.result.name}(NamedTuple):\n"
        + "".join(f"    {field}: Tensor\n" for field in op.result.fields)
        for op in ops
        if op.result.kind is ResultKind.TUPLE
    }


def _functions_module(doc: str, ops: list[Op]) -> str:
    classes = _result_classes(ops)
    names = [*classes, *(op.name for op in ops if op.name not in _UNEXPORTED)]
    header = _HEADER.format(doc=doc, imports="")
    return "\n\n".join([header, f"__all__ = {names}\n", *classes.values(), *map(_function, ops)])


def _methods_module(ops: list[Op]) -> str:
    imports = _METHODS_IMPORTS.format(results=", ".join(_result_classes(ops)))
    header = _HEADER.format(doc="The ops that are methods or operators.", imports=imports)
    methods = [_method(op) for op in ops if op.is_method and op.name not in _HAND_WRITTEN_METHODS]
    members = ["__slots__ = ()\n", *methods, *_operators({op.name: op for op in ops})]
    body = textwrap.indent("\n".join(members), "    ")
    return f"{header}\n\nclass TensorMethods(TensorHandle):\n{body}"


def main() -> None:
    ops = table.load()
    modules = (
        _functions_module("The ops, as functions.", [op for op in ops if not op.is_nn]),
        _functions_module("The layers of neural networks.", [op for op in ops if op.is_nn]),
        _methods_module(ops),
    )
    for path, source in zip(sys.argv[1:], modules, strict=True):
        pathlib.Path(path).write_text(source, encoding="utf-8")


if __name__ == "__main__":
    main()
