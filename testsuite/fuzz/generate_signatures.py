"""Writes kSignatures of arguments.h from the op table. Usage: generate_signatures.py FILE"""

import pathlib
import sys

from jit.ops import table

_FILE = """// Generated from jit/ops/table.pyi.
#include "testsuite/fuzz/arguments.h"

namespace rondel::fuzz {{

using enum Type;

const std::vector<std::vector<Type>> kSignatures = {{
{rows}
}};

}}  // namespace rondel::fuzz
"""


def _row(op: table.Op) -> str:
    types = [f"k{table.camel_case(parameter.type.name.lower())}" for parameter in op.parameters]
    return f"    {{{', '.join(types)}}},"


if __name__ == "__main__":
    rows = "\n".join(map(_row, table.load()))
    pathlib.Path(sys.argv[1]).write_text(_FILE.format(rows=rows), encoding="utf-8")
