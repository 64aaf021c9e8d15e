"""Writes files whole or not at all, and never over something that the command reads."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rondel._command.terminal import CommandError

_drafts: set[str] = set()


def check(path: Path, inputs: Iterable[Path], suffixes: Sequence[str] = ()) -> None:
    """Finds, before any long work, what would keep a file from being written."""
    if path.exists():
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise CommandError(f"{path} is an input, so it will not be overwritten")
        if not path.is_file():
            raise CommandError(f"{path} is not a regular file")
    if suffixes and path.suffix not in suffixes:
        raise CommandError(f"{path} must end in {' or '.join(suffixes)}")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise CommandError(f"cannot write {path}: there is no folder {folder}")
    if not os.access(folder, os.W_OK):
        raise CommandError(f"cannot write {path}: its folder is read-only")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives the path of a draft, which takes the file's place if the block succeeds."""
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".rondel-", dir=target.parent) as folder:
            _drafts.add(folder)
            draft = Path(folder, target.name)
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise CommandError(f"cannot write {path}: {error.strerror or error}") from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def discard_drafts() -> None:
    for folder in list(_drafts):
        shutil.rmtree(folder, ignore_errors=True)
