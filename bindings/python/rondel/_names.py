"""Reads from bytecode the names that each line of a function can read or write."""

import dis
import functools
import types
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rondel._trust import is_forbidden

_READS_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
_PUSHES_ONE = ("LOAD_CONST", "LOAD_DEREF", "LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_GLOBAL")


@dataclass
class Names:
    """Those of one line."""

    attributes: list[str] = field(default_factory=list)
    globals: list[list[str]] = field(default_factory=list)  # Each with its attributes: `np.pi`.
    getters: list[str] = field(default_factory=list)  # Globals called as `getattr(x, "name")`.
    refusal: str = ""  # How the line can reach state by another way than these names.


@functools.lru_cache(maxsize=1024)
def names_by_line(code: types.CodeType) -> Mapping[int, Names]:
    """Lines count from the code's first, which also has the instructions that are on none."""
    lines: dict[int, Names] = defaultdict(Names)
    instructions = list(dis.get_instructions(code))
    chain: list[str] = []
    # The generated `__init__` of a frozen dataclass sets the fields that its constants name.
    sets_fields = "__dataclass_builtins_object__" in code.co_freevars
    if sets_fields:
        lines[0].attributes += (name for name in code.co_consts if isinstance(name, str))
    for index, instruction in enumerate(instructions):
        op, name, place = instruction.opname, instruction.argval, instruction.positions
        line = lines[place.lineno - code.co_firstlineno if place and place.lineno else 0]
        is_getter = op == "LOAD_GLOBAL" and name in ("getattr", "hasattr")
        chain = chain if op in _READS_ATTRIBUTE else []
        if is_getter and (literal := _literal_name(instructions[index + 1 :])):
            line.getters.append(name)
            line.attributes.append(literal)
        elif op in ("LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL"):
            line.globals.append([name])
            chain = line.globals[-1] if op == "LOAD_GLOBAL" else []
        elif op.endswith("_ATTR") or op == "LOAD_METHOD":
            if is_forbidden(name) and not (sets_fields and name == "__setattr__"):
                line.refusal = f"uses `.{name}`"
            line.attributes.append(name)
            chain.append(name)
        elif instruction.opcode in dis.hasname or op in ("LOAD_BUILD_CLASS", "MATCH_CLASS"):
            is_import = op.startswith("IMPORT")
            line.refusal = "imports a module" if is_import else "defines or matches a class"
    return dict(lines)


def _literal_name(following: Sequence[dis.Instruction]) -> str | None:
    """The "name", if the instructions call what was just loaded with `(a.b, "name", default)`."""
    arguments: list[object] = []
    for instruction in following:
        op = instruction.opname
        if instruction.is_jump_target:
            break
        if op in _PUSHES_ONE and "NULL" not in instruction.argrepr:
            arguments.append(instruction.argval if op == "LOAD_CONST" else None)
        elif op == "LOAD_ATTR" and arguments and "NULL" not in instruction.argrepr:
            arguments[-1] = None
        elif op in ("PRECALL", "CALL") and instruction.arg == len(arguments) > 1:
            name = arguments[1]
            return name if type(name) is str and not is_forbidden(name) else None
        else:
            break
    return None
