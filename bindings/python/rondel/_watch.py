"""Watches one run of a body, to learn whether later calls may skip it."""

import sys
import threading
import time
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rondel import _native, _trust
from rondel._guard import GuardBuilder
from rondel._names import Names, names_by_line
from rondel._result import result_steps
from rondel._tensor import Tensor
from rondel._trust import NoGuardError

_HASH_OF_TENSOR = Tensor.__hash__.__code__


class Lesson(NamedTuple):
    """All of a shortcut but its replay, which takes the tensors that the guard reached."""

    guard: _native.Steps
    result: _native.Steps
    paths: Sequence[str]
    reached: list[Tensor]


def _progress_of_other_threads() -> object:
    """Gives equal values only if no other Python thread has run in between."""
    native_ids = {t.ident: t.native_id for t in threading.enumerate() if t.native_id}
    try:
        # Linux's id for a thread's CPU clock, which unlike pthread's is safe once it has ended.
        return {
            ident: time.clock_gettime_ns(~native_ids[ident] << 3 | 6)
            for ident in sys._current_frames().keys() - {threading.get_ident()}
        }
    except (KeyError, OSError):
        return object()


class Watch:
    """Runs a body as it is, and builds its guard on the way."""

    def __init__(
        self,
        function: Callable[..., object],
        args: tuple[object, ...],
        kwargs: dict[str, object] | None,
        positional_names: Sequence[str],
    ) -> None:
        self._call = function, args, kwargs
        self._refusal = ""
        # By the ids of code that has run and of its globals, the lines that have not.
        self._lines_left: dict[tuple[int, int], dict[int, Names]] = {}
        self._sees_calls = False
        self._sees_lines = False
        self._progress = _progress_of_other_threads()
        try:
            self._builder = GuardBuilder(function, args, kwargs, positional_names)
        except Exception as error:
            self._refuse(error)

    def run(self, /, *args: object, **kwargs: object) -> object:
        function = self._call[0]
        if not self._refusal and sys.getprofile() is not None:
            self._refusal = "a profiler is running"
        if self._refusal:
            return function(*args, **kwargs)
        self._sees_lines = sys.gettrace() is None
        try:
            sys.setprofile(self._observe)
            if self._sees_lines:
                sys.settrace(self._trace)
            return function(*args, **kwargs)
        finally:
            if not self._unhook():
                self._sees_calls = False

    def conclude(self, result: object, tensors: Sequence[Tensor]) -> Lesson:
        """Takes the body's result and the tensors in it. Raises NoGuardError."""
        if self._refusal or not self._sees_calls:
            raise NoGuardError(self._refusal or "a debugger or a profiler is running")
        builder = self._builder
        guard = builder.finish()
        # A write that leaves all as it was would do so again, from a state that passes the guard.
        now = guard.run(*self._call)
        if isinstance(now, int):
            raise NoGuardError(f"it changes `{builder.paths[now]}`")
        for register in builder.objects.values():
            if now[register] is not builder.values[register]:
                raise NoGuardError(f"it replaces `{builder.paths[register]}`")
        # Such a thread might have changed something, and changed it back.
        if _progress_of_other_threads() != self._progress:
            raise NoGuardError("another thread ran while it was being watched")
        return Lesson(guard, result_steps(builder, result, tensors), builder.paths, builder.tensors)

    def _refuse(self, error: Exception) -> None:
        self._refusal = str(error) if type(error) is NoGuardError else f"no guard: {error!r}"

    def _unhook(self) -> bool:
        """Leaves alone the hooks of others, and says whether its own were still in place."""
        has_profile, has_trace = sys.getprofile() == self._observe, sys.gettrace() == self._trace
        if has_profile:
            sys.setprofile(None)
        if has_trace:
            sys.settrace(None)
        return has_profile and has_trace == self._sees_lines

    def _observe(self, frame: types.FrameType, event: str, _: Any) -> None:
        self._sees_calls = True
        if event != "call":
            return
        try:
            self._on_call(frame)
        except Exception as error:  # The body must not notice.
            self._refuse(error)
            self._unhook()

    def _trace(self, frame: types.FrameType, event: str, _: Any) -> Any:
        if event == "call":
            return self._trace if self._builder.knows(frame.f_code) else None
        try:
            if event == "line" and frame.f_lineno:
                self._follow(frame, frame.f_lineno - frame.f_code.co_firstlineno)
        except Exception as error:
            self._refuse(error)
            self._unhook()
        return self._trace

    def _on_call(self, frame: types.FrameType) -> None:
        code, module = frame.f_code, frame.f_globals.get("__name__")
        if self._builder.knows(code):
            key = id(code), id(frame.f_globals)
            if key not in self._lines_left:
                self._lines_left[key] = dict(names_by_line(code))
                self._builder.enter(code)
                # Under a debugger, any line may run unseen.
                for line in [0] if self._sees_lines else list(self._lines_left[key]):
                    self._follow(frame, line)
        elif code is _HASH_OF_TENSOR:
            self._builder.pin_tensors()
        elif not (_trust.is_ours(module) or _trust.is_library(module)):
            raise NoGuardError(f"`{code.co_qualname}` ran, by a way that no guard follows")

    def _follow(self, frame: types.FrameType, line: int) -> None:
        if names := self._lines_left[id(frame.f_code), id(frame.f_globals)].pop(line, None):
            self._builder.follow(frame, names)
