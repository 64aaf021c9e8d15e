"""Fills in rondel_ops.h.in with the number and the C functions of each op."""

import pathlib
import sys
import textwrap

from jit.ops import table
from jit.ops.table import Op, Parameter, ResultKind, Type

_WIDTH = 100

# The C type of a parameter that is one word, and the function that makes that word.
_SINGLE = {
    Type.TENSOR: ("rd_tensor", "rd_value_of_tensor"),
    Type.OPERAND: ("rd_tensor", "rd_value_of_tensor"),
    Type.FLOAT: ("double", "rd_value_of_float"),
    Type.DIM: ("rd_dim", "rd_value_of_dim"),
    Type.DEVICE: ("rd_device", "rd_value_of_int"),
    Type.INT: ("int64_t", "rd_value_of_int"),
    Type.BOOL: ("int64_t", "rd_value_of_int"),
    Type.DTYPE: ("int64_t", "rd_value_of_int"),
    Type.CHOICE: ("int64_t", "rd_value_of_int"),
}

# The C type of a list's items, and their kind.
_LISTS = {
    Type.TENSORS: ("rd_tensor", "RD_VALUE_TENSOR"),
    Type.INTS: ("int64_t", "RD_VALUE_INT"),
    Type.SHAPE: ("rd_dim", "RD_VALUE_DIM"),
    Type.PAIRS: ("rd_dim", "RD_VALUE_DIM"),
}


def _parameter(p: Parameter, as_values: bool) -> tuple[list[str], str]:
    """Returns the C parameters that stand for `p`, and the rd_argument_ that they make."""
    name = p.name
    if p.type is Type.SCALAR or (p.type is Type.OPERAND and as_values):
        return [f"rd_value {name}"], f"rd_single_({name})"
    if p.type is Type.INDEX:
        declared = [f"const rd_value* {name}", f"int64_t {name}_words"]
        return declared, f"rd_index_({name}, {name}_words)"
    if p.type in _LISTS:
        item, kind = _LISTS[p.type]
        maker = "rd_numbers_or_none_" if p.has_default else "rd_numbers_"
        declared = [f"const {item}* {name}", f"int64_t {name}_count"]
        return declared, f"{maker}({kind}, {name}, {name}_count)"
    c_type, maker = _SINGLE[p.type]
    declared, word = [f"{c_type} {name}"], f"{maker}({name})"
    if p.type is Type.BOOL:
        word = f"rd_value_of_bool({name} != 0)"
    if not (p.nullable if p.type is Type.FLOAT else p.has_default):
        return declared, f"rd_single_({word})"
    is_none = {"rd_tensor": f"{name} == 0", "double": f"isnan({name})"}
    return declared, f"rd_unless_({is_none.get(c_type, f'{name} == RD_NONE')}, {word})"


def _choice(op: Op, choice: str) -> str:
    return f"RD_{op.name}_{choice}".upper()


def _comment(op: Op) -> str:
    def shown(p: Parameter) -> str:
        return _choice(op, str(p.default)) if p.choices else str(p.default)

    paragraphs = op.doc.split("\n\n")
    if defaults := [f"{p.name}={shown(p)}" for p in op.parameters if p.has_default]:
        paragraphs.append(f"Defaults: {', '.join(defaults)}.")
    if op.result.fields:
        paragraphs.append(f"Results: {', '.join(op.result.fields)}.")
    lines = [line for text in paragraphs for line in textwrap.wrap(text, _WIDTH - 6)]
    return "/* " + "\n * ".join(lines) + " */"


def _function(op: Op, as_values: bool) -> str:
    parts = [_parameter(p, as_values) for p in op.parameters]
    returns = op.result.kind is not ResultKind.NONE
    name = f"rd_{op.name}_values" if as_values else f"rd_{op.name}"
    lines = [f"static inline {'rd_tensor' if returns else 'void'} {name}(rd_scope scope"]
    for declaration in (d for declared, _ in parts for d in declared):
        lines[-1] += ","
        if len(f"{lines[-1]} {declaration}) {{") > _WIDTH:
            lines.append(" " * lines[0].index("("))
        lines[-1] += f" {declaration}"
    lines[-1] += ") {"
    lines += ["  const rd_argument_ arguments[] = {", *(f"      {a}," for _, a in parts), "  };"]
    call = f"rd_call_(scope, RD_OP_{op.name.upper()}, arguments, {len(parts)});"
    return "\n".join([*lines, f"  return {call}" if returns else f"  {call}", "}"])


def _section(op: Op) -> str:
    pieces = [
        "enum { " + ", ".join(f"{_choice(op, c)} = {i}" for i, c in enumerate(p.choices)) + " };"
        for p in op.parameters
        if p.choices
    ]
    pieces += [_comment(op), _function(op, as_values=False)]
    if any(p.type is Type.OPERAND for p in op.parameters):
        pieces.append(_function(op, as_values=True))
    return "\n".join(pieces)


def main(template_path: str, header_path: str) -> None:
    ops = table.load()
    numbers = ",\n".join(f"  RD_OP_{op.name.upper()} = {op.number}" for op in ops)
    body = "\n\n".join([f"typedef enum rd_op {{\n{numbers}\n}} rd_op;", *map(_section, ops)])
    template = pathlib.Path(template_path).read_text(encoding="utf-8")
    pathlib.Path(header_path).write_text(template.replace("@OPS@", body), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
