"""Reads case files."""

import ast
import fnmatch
import os
import pathlib
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from testsuite.runner import (
    dtypes,
    expectations,
    kernels,
    lowering,
    proxies,
    regions,
    samples,
    script,
    vocabulary,
)

FOLDER = pathlib.Path(__file__).parent.parent / "cases"


@dataclass(frozen=True)
class Case:
    name: str  # Such as "aliasing/overlap".
    path: pathlib.Path
    body: list[ast.stmt]
    names: dict[str, Any]

    def lower(
        self, abilities: frozenset[str], folder: pathlib.Path, device: str = "cpu"
    ) -> script.Script:
        random = np.random.default_rng(zlib.crc32(self.name.encode()))
        lowered = script.Script(abilities, folder, random, device)
        devices = {"DEVICE": device, "OTHER_DEVICE": "cpu:1" if device == "cpu" else "cpu"}
        token = script.CURRENT.set(lowered)
        try:
            with np.errstate(all="ignore"):
                body = lowering.lower(self.body, self.names | devices, self.path.name)
        except Exception as error:
            error.add_note(f"while lowering {lowered.where}")
            raise
        finally:
            script.CURRENT.reset(token)
        lowered.form = ("do", ("set-threads", 0), body)
        return lowered


def _builtins() -> dict[str, Any]:
    names: dict[str, Any] = {"np": np, "rd": proxies.Ops(), "inf": np.inf, "nan": np.nan}
    for module in (expectations, kernels, regions, samples, vocabulary):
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
    for node in ast.parse(path.read_bytes(), path.name).body:
        if not isinstance(node, ast.FunctionDef) or node.name.startswith("_"):
            exec(compile(ast.Module([node], []), path.name, "exec"), names)
        elif node.name in found:
            raise ValueError(f"{path.name} has two cases named {node.name}")
        elif node.decorator_list or ast.unparse(node.args):
            raise ValueError(
                f"{path.name}:{node.lineno}: a case takes no parameters or decorators; "
                f"if {node.name} is a helper, start its name with _"
            )
        else:
            found[node.name] = Case(f"{path.stem}/{node.name}", path, node.body, names)
    if not found:
        raise ValueError(f"{path.name} holds no case")
    return list(found.values())


def select(pattern: str) -> list[Case]:
    """The cases that a file's stem, a glob for file/case or the path of a `.case` file names."""
    if pattern.lower().endswith(".case"):
        return load(pathlib.Path(os.environ.get("BUILD_WORKING_DIRECTORY", ""), pattern))
    glob = pattern if "/" in pattern else pattern + "/*"
    paths = sorted(FOLDER.glob(glob.partition("/")[0] + ".case"))
    if chosen := [
        case for path in paths for case in load(path) if fnmatch.fnmatch(case.name, glob)
    ]:
        return chosen
    raise ValueError(f"no case matches {glob}")
