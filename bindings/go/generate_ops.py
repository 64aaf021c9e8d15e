"""Writes the Go method of each op, and its options. Usage: generate_ops.py OUTPUT"""

import pathlib
import sys
import textwrap
from collections.abc import Iterator

from jit.ops import table
from jit.ops.table import Op, Parameter, ResultKind, Type

# Words that Go does not spell by a capital first letter alone.
_SPELLINGS = {
    word.lower(): word
    for word in (
        "ArgMax", "ArgMin", "ArgSort", "AsType", "Conv2D", "DType", "GetItem", "ID", "IsFinite",
        "IsInf", "IsNaN", "KeepDims", "MatMul", "MoveAxis", "NaN", "NegInf", "Pool2D", "PosInf",
        "RMS", "SearchSorted", "SetItem",
    )
}  # fmt: skip

# Each type's spelling in Go, and the method of `words` that passes it.
_TYPES = {
    Type.TENSOR: ("Tensor", "tensor"),
    Type.OPERAND: ("Operand", "operand"),
    Type.TENSORS: ("[]Tensor", "tensors"),
    Type.SCALAR: ("Scalar", "operand"),
    Type.INT: ("int", "int"),
    Type.FLOAT: ("float64", "float"),
    Type.BOOL: ("bool", "bool"),
    Type.DIM: ("Size", "operand"),
    Type.INTS: ("[]int", "ints"),
    Type.SHAPE: ("Shape", "shape"),
    Type.PAIRS: ("Shape", "pairs"),
    Type.DTYPE: ("DType", "dtype"),
    Type.DEVICE: ("Device", "device"),
    Type.CHOICE: ("string", "choice"),
    Type.INDEX: ("Index", "index"),
}
_VARIADIC = {Type.INTS: "...int", Type.SHAPE: "...Size", Type.PAIRS: "...Size"}


# Comes first in the ops that may read a value to size their result, which breaks a graph.
_IF_TENSOR = "if _, ok := {}.(Tensor); ok {{\n\t\t{}\n\t}}"
_LOCATE_READ = {
    "getitem": "s.locateMask(index)",
    "setitem": _IF_TENSOR.format("value", "s.locateMask(index)"),
    "repeat": _IF_TENSOR.format("repeats", "s.locateRead()"),
} | dict.fromkeys(
    ("nonzero", "unique_all", "unique_counts", "unique_inverse", "unique_values"), "s.locateRead()"
)


def exported(name: str) -> str:
    """Turns `rms_norm` into `RMSNorm`."""
    return "".join(_SPELLINGS.get(word, word.capitalize()) for word in name.split("_"))


def _local(name: str) -> str:
    first, _, rest = name.partition("_")
    return first + exported(rest)


def option_types(ops: list[Op]) -> dict[str, Type]:
    """Returns the one type of each option, which all ops with a parameter of its name share."""
    found: dict[str, set[Type]] = {}
    for op in ops:
        for parameter in _optional(op):
            found.setdefault(parameter.name, set()).add(parameter.type)
    for name, types in found.items():
        if Type.INTS in types:
            types.discard(Type.INT)
        if len(types) > 1:
            raise ValueError(f"the optional parameters named {name} differ in type")
    return {name: types.pop() for name, types in sorted(found.items())}


def _optional(op: Op) -> list[Parameter]:
    return [parameter for parameter in op.parameters if parameter.has_default]


def _comment(text: str) -> Iterator[str]:
    for number, paragraph in enumerate(text.split("\n\n")):
        if number:
            yield "//"
        yield from textwrap.wrap(paragraph, 100, initial_indent="// ", subsequent_indent="// ")


def _literal(value: table.Default) -> str:
    return f'"{value}"' if isinstance(value, str) else str(value).lower()


def _pass(parameter: Parameter, value: str, held_as: Type) -> str:
    method = _TYPES[parameter.type][1] if held_as is parameter.type else "oneInt"
    return f"w.{method}({', '.join([value, *map(_literal, parameter.choices)])})"


def _describe_option(parameter: Parameter) -> str:
    notes = []
    if parameter.choices:
        notes.append("one of " + ", ".join(map(_literal, parameter.choices)))
    if parameter.default is not None:
        notes.append("by default " + _literal(parameter.default))
        if parameter.nullable:
            notes.append("with no argument, None")
    return f"//   - [With{exported(parameter.name)}]" + (": " if notes else "") + "; ".join(notes)


def _method(op: Op, options: dict[str, Type]) -> Iterator[str]:
    name = exported(op.name)
    optional = _optional(op)
    declared = [f"{_local(p.name)} {_TYPES[p.type][0]}" for p in op.parameters if not p.has_default]
    if optional:
        declared.append(f"options ...{name}Option")
        yield f"// {name}Option is an option of [Scope.{name}]."
        yield f"type {name}Option interface{{ for{name}() }}\n"
        yield from (f"func ({exported(p.name)}Parameter) for{name}() {{}}\n" for p in optional)

    yield from _comment(f"{name}: {op.doc}")
    for parameter in op.parameters:
        if parameter.type is Type.PAIRS and not parameter.has_default:
            yield f"//\n// {_local(parameter.name)} lists its pairs flat, one after another."
    if optional:
        yield "//\n// Options:"
        yield from map(_describe_option, optional)

    apply = f"s.apply({op.number})"
    results = ", ".join(f"s.result({i})" for i in range(1, len(op.result.fields)))
    returns, ending = {
        ResultKind.NONE: ("", apply),
        ResultKind.TENSOR: ("Tensor ", f"return {apply}"),
        ResultKind.LIST: ("([]Tensor, error) ", f"{apply}\n\treturn s.results()"),
        ResultKind.TUPLE: (
            f"({', '.join(map(_local, op.result.fields))} Tensor) ",
            f"return {apply}, {results}",
        ),
    }[op.result.kind]
    yield f"func (s *Scope) {name}({', '.join(declared)}) {returns}{{"
    if op.name in _LOCATE_READ:
        yield "\t" + _LOCATE_READ[op.name]
    yield f'\tw := s.begin("{op.name}")'
    for p in op.parameters:
        if not p.has_default:
            yield "\t" + _pass(p, _local(p.name), p.type)
            continue
        # NONE asks for the default, except where it is a value in its own right.
        explicit = p.nullable and p.default is not None
        yield f"\tif option, ok := lastOption[{exported(p.name)}Parameter](options); ok {{"
        yield "\t\t" + _pass(p, "option.value", options[p.name])
        yield "\t} else {"
        yield "\t\t" + (_pass(p, _literal(p.default), p.type) if explicit else "w.none()")
        yield "\t}"
    yield f"\t{ending}\n}}\n"


def _option(parameter: str, held_as: Type, ops: list[Op]) -> Iterator[str]:
    name = exported(parameter)
    users = [op for op in ops if any(p.name == parameter for p in _optional(op))]
    links = ", ".join(f"[Scope.{exported(op.name)}]" for op in users)
    spelling = _TYPES[held_as][0]
    yield f"// {name}Parameter is what [With{name}] returns."
    yield f"type {name}Parameter struct{{ value {spelling} }}\n"
    yield from _comment(f"With{name} sets the parameter {parameter} of {links}.")
    yield f"func With{name}(value {_VARIADIC.get(held_as, spelling)}) {name}Parameter {{"
    yield f"\treturn {name}Parameter{{value}}\n}}\n"


def main(output: str) -> None:
    ops = table.load()
    options = option_types(ops)
    lines = ["// Code generated by generate_ops.py. DO NOT EDIT.\n", "package rondel\n"]
    for op in ops:
        lines += _method(op, options)
    for name, held_as in options.items():
        lines += _option(name, held_as, ops)
    pathlib.Path(output).write_text("\n".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
