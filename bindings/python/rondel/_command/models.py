"""Opens the model that a subcommand is given."""

import argparse
import re
from pathlib import Path
from typing import Any

import rondel as rd
from rondel._command import arrays
from rondel._command.terminal import CommandError, progress

_SAVED_MAGIC = b"\x89RONDEL\n"


def _dim(text: str) -> tuple[str, int | tuple[int, int]]:
    match = re.fullmatch(r"(.+)=(\d{1,18})(?::(\d{1,18}))?", text, re.DOTALL)
    if not match:
        raise argparse.ArgumentTypeError(f"expected NAME=SIZE or NAME=MIN:MAX, not '{text}'")
    name, least, most = match.groups()
    return name, int(least) if most is None else (int(least), int(most))


def positive(text: str) -> int:
    if not re.fullmatch(r"[1-9]\d{0,8}", text):
        raise argparse.ArgumentTypeError(f"expected a positive integer, not '{text}'")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser, *, runs: bool) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="ONNX, or a saved program")
    arrays.add_arguments(parser)
    parser.add_argument(
        "--dim",
        type=_dim,
        action="append",
        default=[],
        metavar="NAME=MIN[:MAX]",
        help="fix a dynamic axis of an ONNX model, or bound it",
    )
    parser.set_defaults(device="cpu", threads=None)
    if runs:
        parser.add_argument("--device", default="cpu", help="such as cuda")
        parser.add_argument("--threads", type=positive, metavar="N", help="the most for a call")


def files(options: argparse.Namespace) -> list[Path]:
    return [options.model, *arrays.files(options.inputs)]


def is_saved(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SAVED_MAGIC)) == _SAVED_MAGIC


def _open(options: argparse.Namespace) -> rd.Program[Any]:
    path: Path = options.model
    settings = {"device": options.device, "threads": options.threads}
    if not is_saved(path) and path.suffix != ".rondel":
        with progress.showing(f"Compiling {path.name}"):
            return rd.load_onnx(path, dims=dict(options.dim), **settings)
    # Whoever names an ONNX file has not agreed to run native code from it.
    if path.suffix.lower() == ".onnx":
        raise CommandError(
            f"{path} is not ONNX but a saved program, which holds native code; "
            "rename it if you trust it"
        )
    if options.dim:
        raise CommandError("--dim is for ONNX models: a saved program's dims are settled")
    with progress.showing(f"Loading {path.name}"):
        return rd.load(path, **settings)


def load(options: argparse.Namespace) -> tuple[rd.Program[Any], dict[str, Any]]:
    """The program, which is specialised if it needs that and has inputs; and its inputs by name."""
    given = arrays.read(options.inputs)
    program = _open(options)
    inputs = arrays.by_name(program, *given)
    if not (program.specializes and inputs):
        return program, inputs
    with progress.showing(f"Compiling {options.model.name}"):
        program = program.specialize(**inputs)
    return program, {name: inputs[name] for name in program.inputs}


def require_one_graph(program: rd.Program[Any]) -> None:
    if program.specializes:
        raise CommandError("the values of this model's inputs decide its shapes, so give it inputs")
