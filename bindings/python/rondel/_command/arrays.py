"""Reads a call's inputs from NumPy's files, and writes its outputs to them."""

import argparse
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import rondel as rd
from rondel._command import outputs
from rondel._command.terminal import CommandError

Array = NDArray[Any]


@dataclass(frozen=True)
class Source:
    name: str | None
    content: Path | bool | int | float


def _source(text: str) -> Source:
    name, equals, rest = text.rpartition("=")
    if not equals or Path(text).exists():
        return Source(None, Path(text))
    try:
        number = json.loads(rest)
    except ValueError:
        number = None
    if isinstance(number, (int, float)):
        return Source(name, number)
    name, _, rest = text.partition("=")
    return Source(name, Path(rest))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        type=_source,
        nargs="*",
        metavar="INPUT",
        help="FILE.npz with inputs by name, NAME=FILE.npy, NAME=NUMBER, or FILE.npy for the next",
    )


def files(sources: list[Source]) -> list[Path]:
    return [source.content for source in sources if isinstance(source.content, Path)]


def _read_file(path: Path) -> Array | dict[str, Array]:
    with path.open("rb") as file:
        start = file.peek(len(np.lib.format.MAGIC_PREFIX))
        if not start.startswith((np.lib.format.MAGIC_PREFIX, b"PK")):
            raise CommandError(f"{path} is not a .npy or .npz file")
        try:
            content = np.load(file, allow_pickle=False)
            if isinstance(content, np.ndarray):
                return content
            arrays = {name: content[name] for name in content.files}
        except Exception as error:  # Each layer of the format has errors of its own.
            reason = "it holds Python objects" if "allow_pickle" in str(error) else error
            raise CommandError(f"cannot read {path}: {reason}") from None
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray):
            raise CommandError(f"cannot read {path}: '{name}' is not an array")
    return arrays


def read(sources: list[Source]) -> tuple[list[Any], dict[str, Any]]:
    """The inputs that go by position, and those that go by name."""
    listed: list[Any] = []
    named: dict[str, Any] = {}
    for source in sources:
        content = _read_file(source.content) if isinstance(source.content, Path) else source.content
        if isinstance(content, dict):
            if source.name is not None:
                raise CommandError(f"{source.content} names its own arrays, so give it no name")
            found: dict[str, Any] = content
        elif source.name is None:
            listed.append(content)
            continue
        else:
            found = {source.name: content}
        for name in found.keys() & named.keys():
            raise CommandError(f"the input '{name}' is given twice")
        named |= found
    return listed, named


def by_name(program: rd.Program[Any], listed: list[Any], named: dict[str, Any]) -> dict[str, Any]:
    """Gives those of `listed` to the inputs that `named` leaves out, in order."""
    specs = program.inputs
    open_names = [name for name in specs if name not in named]
    if len(listed) > len(open_names):
        raise CommandError(f"there are too many inputs for {list(specs)}")
    inputs = named | dict(zip(open_names, listed, strict=False))
    for name, value in inputs.items():
        # NumPy has no bfloat16.
        if name in specs and specs[name].dtype is rd.bfloat16 and isinstance(value, np.ndarray):
            inputs[name] = rd.asarray(value, dtype=rd.bfloat16)
    return inputs


def write(path: Path, arrays: dict[str, Array]) -> None:
    with outputs.replacing(path) as draft, draft.open("wb") as file:
        if path.suffix == ".npy":
            np.lib.format.write_array(file, next(iter(arrays.values())))
            return
        # np.savez would take some names for its own arguments.
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array)
