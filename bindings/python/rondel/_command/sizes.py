"""A program's symbolic dims, and the sizes at which to look at it."""

import argparse
import re
from typing import Any

import rondel as rd
from rondel import _native
from rondel._command.terminal import CommandError
from rondel._scope import current_scope

_DECLARATION = re.compile(r'^dim ([^ ]+)(?: "(.*)")? from (-?\d+) to (-?\d+)$', re.MULTILINE)


def _size(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(.+)=(-?\d{1,18})", text, re.DOTALL)
    if not match:
        raise argparse.ArgumentTypeError(f"expected NAME=SIZE, not '{text}'")
    return match[1], int(match[2])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--at",
        type=_size,
        action="append",
        default=[],
        metavar="NAME=SIZE",
        help="the size of a dim; by default 1, or the nearest that it allows",
    )


def _unescaped(text: str) -> str:
    """C's escapes stand for bytes of UTF-8."""
    return text.encode().decode("unicode_escape").encode("latin-1").decode()


def bounds(program: rd.Program[Any]) -> dict[str, tuple[int, int]]:
    """The least and the greatest size of each dim."""
    return {
        _unescaped(quoted) if quoted else word: (int(least), int(most))
        for word, quoted, least, most in _DECLARATION.findall(str(program))
    }


class UnsuitableError(CommandError):
    """The sizes are within their bounds, but the program requires more of them."""


def choose(program: rd.Program[Any], given: list[tuple[str, int]]) -> dict[str, int]:
    dims = bounds(program)
    for name, size in given:
        if name not in dims:
            raise CommandError(f"there is no dim '{name}'; the dims are {list(dims)}")
        least, most = dims[name]
        if not least <= size <= most:
            raise CommandError(f"'{name}' must be from {least} to {most}, not {size}")
    sizes = {name: min(max(1, least), most) for name, (least, most) in dims.items()} | dict(given)
    try:
        program.output_shapes(**sizes)
    except (rd.InvalidValueError, rd.OutOfRangeError) as error:
        raise UnsuitableError(f"choose other sizes with --at: {error}") from None
    return sizes


def evaluate(size: int | rd.Dim, sizes: dict[str, int]) -> int:
    for name, value in sizes.items():
        size = _native.dim_substitute(current_scope(), size, name, value)
    return int(size)


def text(sizes: dict[str, int]) -> str:
    """To end a title with."""
    return " at " + ", ".join(f"{name} = {size}" for name, size in sizes.items()) if sizes else ""
