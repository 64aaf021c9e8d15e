"""Writes ops.h, which declares a C++ function for each op, and dispatch.cc, which calls them."""

import pathlib
import sys

from jit.ops import table
from jit.ops.table import Op, Parameter, ResultKind, Type, camel_case

_BY_VALUE = {
    Type.INT: "int64_t",
    Type.FLOAT: "double",
    Type.BOOL: "bool",
    Type.DTYPE: "DType",
    Type.DEVICE: "Device",
}

_RESULTS = {
    ResultKind.NONE: "absl::Status",
    ResultKind.TENSOR: "Result",
    ResultKind.TUPLE: "Results",
    ResultKind.LIST: "Results",
}

_FILE = """\
// Generated from jit/ops/table.pyi.
{preamble}

namespace rondel::ops {{

{body}

}}  // namespace rondel::ops
"""


def _base_type(op: Op, parameter: Parameter) -> str:
    if parameter.type is Type.CHOICE:
        return camel_case(f"{op.name}_{parameter.name}")
    return _BY_VALUE.get(parameter.type, str(parameter.type.value))


def _declared_type(op: Op, parameter: Parameter) -> str:
    name = _base_type(op, parameter)
    if parameter.nullable:
        name = f"std::optional<{name}>"
    by_value = parameter.type in _BY_VALUE or parameter.type is Type.CHOICE
    return name if by_value else f"const {name}&"


def _passed(op: Op) -> list[Parameter]:
    """A device goes to the context, which places the results, and not to the op."""
    return [p for p in op.parameters if p.type is not Type.DEVICE]


def _declaration(op: Op) -> str:
    lines = []
    for p in op.parameters:
        if p.choices:
            members = ", ".join("k" + camel_case(choice) for choice in p.choices)
            lines.append(f"enum class {_base_type(op, p)} {{ {members} }};")
    parameters = ["Context& c"] + [f"{_declared_type(op, p)} {p.name}" for p in _passed(op)]
    lines.append(f"{_RESULTS[op.result.kind]} {camel_case(op.name)}({', '.join(parameters)});")
    return "\n".join(lines)


def _decoding(op: Op, p: Parameter) -> str:
    name = _base_type(op, p)
    if p.choices:
        choices = ", ".join(f'"{choice}"' for choice in p.choices)
        fallback = p.choices.index(str(p.default))
        return f'static_cast<{name}>(d.Choice("{p.name}", {{{choices}}}, {fallback}))'
    arguments = f'"{p.name}"'
    if p.default is not None:
        literal = str(p.default).lower()
        if p.type in (Type.SCALAR, Type.PAIRS, Type.SHAPE) and type(p.default) is int:
            literal = f"{{Dim({literal})}}" if p.type is Type.PAIRS else f"Dim({literal})"
        arguments += f", {name}{{{literal}}}"
    method = "Nullable" if p.nullable else "Defaulted" if p.has_default else "Required"
    return f"d.{method}<{name}>({arguments})"


def _caller_body(op: Op) -> str:
    passed = _passed(op)
    lines = [
        (f"const auto a_{p.name} = " if p in passed else "") + _decoding(op, p) + ";"
        for p in op.parameters
    ]
    arguments = ", ".join(["c"] + [f"a_{p.name}" for p in passed])
    lines += ["RD_RETURN_IF_ERROR(d.Finish());", f"return Collect(op({arguments}));"]
    return "".join(f"  {line}\n" for line in lines)


def _dispatcher(ops: list[Op]) -> str:
    # Ops of one signature share the code that decodes it.
    callers: dict[tuple[str, ResultKind], str] = {}
    definitions = []
    entries = []
    for op in ops:
        function = camel_case(op.name)
        body = _caller_body(op)
        if (body, op.result.kind) not in callers:
            callers[body, op.result.kind] = f"CallLike{function}"
            definitions.append(
                f"[[gnu::noinline]] Results CallLike{function}("
                f"Context& c, Decoder& d, decltype(&{function}) op) {{\n{body}}}\n"
            )
        call = f"{callers[body, op.result.kind]}(c, d, {function})"
        entries.append(f'    {{"{op.name}", [](Context& c, Decoder& d) {{ return {call}; }}}},')
    return "\n".join(
        ["namespace {\n", *definitions, "constexpr Entry kEntries[] = {", *entries, "};\n"]
        + ["}  // namespace\n", "absl::Span<const Entry> Entries() { return kEntries; }"]
    )


def main(header_path: str, source_path: str) -> None:
    ops = table.load()
    header = _FILE.format(
        preamble='#pragma once\n\n#include "jit/ops/arguments.h"',
        body="\n".join(map(_declaration, ops)),
    )
    includes = ["jit/ops/dispatch.h", "jit/ops/ops.h", "runtime/errors.h"]
    source = _FILE.format(
        preamble="\n".join(f'#include "{path}"' for path in includes), body=_dispatcher(ops)
    )
    pathlib.Path(header_path).write_text(header, encoding="utf-8")
    pathlib.Path(source_path).write_text(source, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
