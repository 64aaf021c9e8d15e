"""Functions that record on each call, and replay the compiled program that matches."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from rondel import _native
from rondel._errors import Error, InvalidTypeError, InvalidValueError
from rondel._scope import current_scope
from rondel._tensor import Tensor
from rondel._tree import find_leaves

_P = ParamSpec("_P")
_Rest = ParamSpec("_Rest")
_R = TypeVar("_R")


@dataclass(frozen=True)
class JitStats:
    """How the calls of a jitted function have gone."""

    captures: int  # Calls that compiled a program.
    replays: int  # Calls that found one.
    body_runs: int


class Jit(Generic[_P, _R]):
    """A function that `rd.jit` has wrapped. Any number of threads may call it at once."""

    __wrapped__: Callable[_P, _R]

    def __init__(self, function: Callable[_P, _R], fullgraph: bool, max_captures: int) -> None:
        if not callable(function):
            raise InvalidTypeError(f"jit: expected a function, got {type(function).__name__}")
        if isinstance(max_captures, int) and max_captures < 1:
            raise InvalidValueError(f"jit: max_captures must be at least 1, got {max_captures}")
        functools.update_wrapper(self, function, updated=())
        self._handle = _native.jit_create((max_captures, bool(fullgraph)))

    @property
    def stats(self) -> JitStats:
        """The counts as of now. Those of a method cover all of its objects."""
        stats = _native.RD_JIT_CAPTURES, _native.RD_JIT_REPLAYS, _native.RD_JIT_BODY_RUNS
        return JitStats(*(_native.jit_get_stat(self._handle, stat) for stat in stats))

    def __call__(self, /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        scope = current_scope()
        given = (args, [kwargs[name] for name in sorted(kwargs)]) if kwargs else args
        arguments = find_leaves(given, Tensor)
        # Ctrl-C can surface just as the begin or the end returns, so both are inside the `try`.
        is_open = True
        try:
            try:
                _native.jit_begin(scope, self._handle, arguments)
            except Error:
                is_open = False
                raise
            result = self.__wrapped__(*args, **kwargs)
            results = find_leaves(result, Tensor)
            is_open = False
            _native.jit_end(scope, results)
        finally:
            if is_open:
                _native.capture_abort(scope)
        return result

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: Jit[Concatenate[Any, _Rest], _R], instance: object, owner: type | None = None
    ) -> Jit[_Rest, _R]: ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """Binds a method. Its object is no argument, so the tensors in it count as weights."""
        bind = getattr(self.__wrapped__, "__get__", None)
        if instance is None or bind is None:
            return self
        bound = object.__new__(Jit)
        bound.__dict__ = {**self.__dict__, "__wrapped__": bind(instance, owner)}
        return bound

    def __repr__(self) -> str:
        return f"rondel.jit({self.__wrapped__!r})"


@overload
def jit(
    function: Callable[_P, _R], /, *, fullgraph: bool = False, max_captures: int = 64
) -> Jit[_P, _R]: ...
@overload
def jit(
    *, fullgraph: bool = False, max_captures: int = 64
) -> Callable[[Callable[_P, _R]], Jit[_P, _R]]: ...
def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    fullgraph: bool = False,
    max_captures: int = 64,
) -> Any:
    """Makes a function run as one compiled program, and give what it would give without this.

    The body runs on each call, but only records. Tensors may be nested in tuples, lists, dicts and
    dataclasses, as arguments and as results. Any other tensor that the body reads is a weight.

    Args:
        fullgraph: Makes reading a value in the body a JitError, instead of a break in the graph.
        max_captures: How many programs to keep. The least recently used goes first.
    """
    if function is None:
        return functools.partial(Jit, fullgraph=fullgraph, max_captures=max_captures)
    return Jit(function, fullgraph, max_captures)
