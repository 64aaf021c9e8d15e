"""What the command shows: tables, errors and progress."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence

import rondel as rd

_SECONDS_BEFORE_PROGRESS = 0.3
_BAR_WIDTH = 20


class CommandError(Exception):
    """A mistake of the user's, or a bad file."""


def printable(text: str) -> str:
    """Escapes what would steer a terminal, or reorder or break a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def print_lines(text: str) -> None:
    for line in text.rstrip("\n").split("\n"):
        print(printable(line))


def print_table(title: str, rows: Iterable[Sequence[object]]) -> None:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print(printable(title))
    for row in cells:
        print(f"  {'  '.join(map(str.ljust, row, widths))}".rstrip())


def bytes_text(count: int) -> str:
    for unit, size in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"


def seconds_text(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.2f} {unit}"
    return f"{seconds * 1e6:.2f} us"


def progress_line(label: str, seconds: float, before: rd.Counters, now: rd.Counters) -> str:
    done = now.kernels_compiled - before.kernels_compiled
    total = now.kernels_to_compile - before.kernels_to_compile
    line = f"{seconds:5.1f} s  {label}"
    if done >= total:
        return line
    return f"{line}  [{'#' * (_BAR_WIDTH * done // total):{_BAR_WIDTH}}] {done}/{total} kernels"


class _Progress:
    """One line on a terminal, which one thread draws while another works."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # A signal's handler may come while a line is drawn.
        self._task: tuple[str, float, rd.Counters] | None = None
        self._is_drawn = False

    @contextlib.contextmanager
    def showing(self, label: str) -> Iterator[None]:
        if os.isatty(2) and os.environ.get("TERM") != "dumb":
            self._task = printable(label), time.monotonic(), rd.counters()
        try:
            yield
        finally:
            self.stop()

    def draw(self) -> None:
        with self._lock:
            if self._task is None:
                return
            label, start, before = self._task
            seconds = time.monotonic() - start
            if seconds < _SECONDS_BEFORE_PROGRESS:
                return
            self._is_drawn = True
            self._write(progress_line(label, seconds, before, rd.counters()))

    def stop(self) -> None:
        with self._lock:
            self._task = None
            if self._is_drawn:
                self._is_drawn = False
                self._write("")

    @staticmethod
    def _write(line: str) -> None:
        with contextlib.suppress(OSError):  # The terminal may have gone.
            # A line that wrapped could not be erased.
            columns = os.get_terminal_size(2).columns or sys.maxsize
            os.write(2, f"\r{line[: columns - 1]}\x1b[K".encode())


progress = _Progress()
