"""The calls that a jitted function can repeat without its body."""

from collections.abc import Sequence
from typing import NamedTuple

from rondel import _native

_MAX_SHORTCUTS = 32
_CALLS_FOR_A_WATCH = 64
_MOST_CREDIT = 8 * _CALLS_FOR_A_WATCH


class Shortcut(NamedTuple):
    """A call that can be repeated without its body. The dispatcher reads the first three fields."""

    guard: _native.Steps
    replay: _native.Handle
    result: _native.Steps
    paths: Sequence[str]  # What each of the guard's registers holds.


class Shortcuts:
    """Keeps a function's shortcuts, and rations the watched runs that make them, as those are slow.

    Each run of the body earns a little credit, and a shortcut that gets used earns much.
    """

    def __init__(self) -> None:
        self.listed: list[Shortcut] = []  # The last used first.
        self.last_change = ""
        self._credit = _MOST_CREDIT
        self._unused: tuple[_native.Steps, ...] = ()  # The result steps of new shortcuts.

    def may_watch(self) -> bool:
        self._credit += 1
        if self._credit < _CALLS_FOR_A_WATCH and any(map(_native.Steps.has_held, self._unused)):
            before = self._unused
            self._unused = tuple(steps for steps in before if not steps.has_held())
            self._credit += 2 * _CALLS_FOR_A_WATCH * (len(before) - len(self._unused))
        if self._credit < _CALLS_FOR_A_WATCH:
            return False
        self._credit = min(self._credit, _MOST_CREDIT) - _CALLS_FOR_A_WATCH
        return True

    def add(self, shortcut: Shortcut) -> None:
        self._unused = (shortcut.result, *self._unused)[:_MAX_SHORTCUTS]
        self.listed.insert(0, shortcut)
        del self.listed[_MAX_SHORTCUTS:]

    def note_change(self, function: object, args: object, kwargs: object) -> None:
        """Finds why the first shortcut does not fit, if that is host state."""
        for shortcut in self.listed[:1]:
            outcome = shortcut.guard.run(function, args, kwargs)
            if isinstance(outcome, int):
                self.last_change = (
                    f"the body ran again because `{shortcut.paths[outcome]}` changed\n"
                )
