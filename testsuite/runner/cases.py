"""Reads case files."""

import ast
import pathlib
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from testsuite.runner import dtypes, expectations, lowering, proxies, samples, script, vocabulary

FOLDER = pathlib.Path(__file__).parent.parent / "cases"


@dataclass(frozen=True)
class Case:
    name: str  # Such as "aliasing/overlap".
    path: pathlib.Path
    body: list[ast.stmt]
    names: dict[str, Any]

    def lower(self, abilities: frozenset[str], folder: pathlib.Path) -> script.Script:
        lowered = script.Script(
            abilities, folder, np.random.default_rng(zlib.crc32(self.name.encode()))
        )
        token = script.CURRENT.set(lowered)
        try:
            with np.errstate(all="ignore"):
                body = lowering.lower(self.body, self.names, self.path.name)
        except Exception as error:
            error.add_note(f"while lowering {lowered.where}")
            raise
        finally:
            script.CURRENT.reset(token)
        lowered.form = ("do", ("set-threads", 0), body)
        return lowered


def _builtins() -> dict[str, Any]:
    names: dict[str, Any] = {"np": np, "rd": proxies.Ops(), "inf": np.inf, "nan": np.nan}
    for module in (expectations, samples, vocabulary):
        for name, value in vars(module).items():
            if getattr(value, "__module__", "") == module.__name__ and not name.startswith("_"):
                names[name] = value
    for name, dtype in dtypes.BY_NAME.items():
        names["bool_" if name == "bool" else name] = dtype
    names["FLOATS"] = tuple(names[name] for name in ("float32", "float64", "float16", "bfloat16"))
    names["INTEGERS"] = tuple(dtype for dtype in dtypes.BY_NAME.values() if dtype.kind in "iu")
    names["DTYPES"] = tuple(dtypes.BY_NAME.values())
    return names


def load(path: pathlib.Path) -> list[Case]:
    names = _builtins()
    found: dict[str, Case] = {}
    for node in ast.parse(path.read_text(encoding="utf-8"), path.name).body:
        if not isinstance(node, ast.FunctionDef) or node.name.startswith("_"):
            exec(compile(ast.Module([node], []), path.name, "exec"), names)
        elif node.name in found:
            raise ValueError(f"{path.name} has two cases named {node.name}")
        else:
            found[node.name] = Case(f"{path.stem}/{node.name}", path, node.body, names)
    return list(found.values())


def load_all() -> list[Case]:
    return [case for path in sorted(FOLDER.glob("*.case")) for case in load(path)]
