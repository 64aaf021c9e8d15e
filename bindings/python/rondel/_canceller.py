"""Deadlines, and stopping a call from another thread."""

import math
from collections import defaultdict
from contextvars import Token
from threading import get_ident
from typing import Self, final

from rondel import _native
from rondel._errors import InvalidValueError
from rondel._scope import canceller, current_scope

_LONGEST = 2**63 - 1


@final
class Canceller:
    """Stops what its `with` block computes, after `timeout` seconds or when it is cancelled.

    The call that is running then raises DeadlineError or CancelledError, while it waits, between
    steps, or before a loop's next trip. Ctrl-C does that too, with no canceller.
    """

    def __init__(self, timeout: float | None = None) -> None:
        self._handle = _native.interruptible_canceller()
        self._tokens: defaultdict[int, list[Token[_native.Handle]]] = defaultdict(
            list
        )  # By thread.
        self.reset(timeout)

    def cancel(self) -> None:
        """Any thread may call this."""
        _native.canceller_cancel(self._handle)

    def reset(self, timeout: float | None = None) -> None:
        """Takes back any cancel, and sets the deadline anew."""
        if timeout is not None and math.isnan(timeout):
            raise InvalidValueError("Canceller: the timeout is NaN")
        nanoseconds = -1 if timeout is None else int(min(max(timeout * 1e9, 0), _LONGEST))
        _native.canceller_reset(self._handle, nanoseconds)

    def __enter__(self) -> Self:
        self._tokens[get_ident()].append(canceller.set(self._handle))
        _native.scope_set_canceller(current_scope(), self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        canceller.reset(self._tokens[get_ident()].pop())
        _native.scope_set_canceller(current_scope(), canceller.get())
