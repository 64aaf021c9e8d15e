"""Writes CallTyped of apply_op.h, with a call of each function of rondel_ops.h."""

import pathlib
import sys

from jit.ops import table
from jit.ops.table import Op, ResultKind, Type

_FILE = """// Generated from jit/ops/table.pyi.
#include "rondel_ops.h"
#include "testsuite/adapters/c/apply_op.h"

namespace rondel::suite {{

Value CallTyped(const Evaluator& evaluator, std::string_view name, const List& arguments) {{
  using Call = Value (*)(const Evaluator& e, const List& a);
  static const std::map<std::string_view, Call> calls = {{
{entries}
  }};
  return calls.at(name)(evaluator, arguments);
}}

}}  // namespace rondel::suite
"""

_SINGLE = {
    Type.TENSOR: "ToTensor",
    Type.OPERAND: "ToTensor",
    Type.SCALAR: "ToWord",
    Type.FLOAT: "ToReal",
}
_LISTS = dict.fromkeys((Type.TENSORS, Type.INTS, Type.SHAPE, Type.PAIRS), "Numbers")
_LISTS[Type.INDEX] = "IndexWords"
_RESULTS = {
    ResultKind.NONE: "{}; return {{}};",
    ResultKind.TENSOR: "return Tensor{{{}}};",
    ResultKind.TUPLE: "{}; e.CheckScope(); return e.Results();",
    ResultKind.LIST: "{}; e.CheckScope(); return e.Results();",
}


def _call(op: Op, as_values: bool) -> str:
    lists, arguments = "", ["e.scope"]
    for i, parameter in enumerate(op.parameters):
        if parameter.type in _LISTS:
            lists += f"const auto list{i} = {_LISTS[parameter.type]}(a.at({i})); "
            arguments += [f"list{i}.data()", f"std::ssize(list{i})"]
        elif parameter.type is Type.OPERAND and as_values:
            arguments.append(f"ToWord(a.at({i}))")
        else:
            arguments.append(f"{_SINGLE.get(parameter.type, 'ToInteger')}(a.at({i}))")
    name = f"rd_{op.name}_values" if as_values else f"rd_{op.name}"
    return lists + _RESULTS[op.result.kind].format(f"{name}({', '.join(arguments)})")


def _entry(op: Op) -> str:
    body = _call(op, as_values=False)
    operands = [i for i, p in enumerate(op.parameters) if p.type is Type.OPERAND]
    if operands:
        all_tensors = " && ".join(f"a.at({i}).Is<Tensor>()" for i in operands)
        body = f"if ({all_tensors}) {{ {body} }} {_call(op, as_values=True)}"
    return f'      {{"{op.name}", [](const Evaluator& e, const List& a) -> Value {{ {body} }}}},'


def main(path: str) -> None:
    entries = "\n".join(map(_entry, table.load()))
    pathlib.Path(path).write_text(_FILE.format(entries=entries), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
