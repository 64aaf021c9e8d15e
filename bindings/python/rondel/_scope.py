"""The scope in which the calling code records its ops."""

import os
import sys
from contextvars import ContextVar
from threading import get_ident, main_thread

from rondel import _native
from rondel._errors import OutOfMemoryError

# A context can be copied to another thread, which must not share the scope, so it names its thread.
_scope: ContextVar[tuple[int, _native.Handle] | None] = ContextVar("rondel.scope", default=None)

# Whether the body of a `compile` is running.
compiling: ContextVar[bool] = ContextVar("rondel.compiling", default=False)
# Whether the body of a `jit` is running.
jitting: ContextVar[bool] = ContextVar("rondel.jitting", default=False)

# What can stop a call. The default lasts as long as the process, and only signals set it off.
canceller = ContextVar("rondel.canceller", default=_native.interruptible_canceller())  # noqa: B039
_native.configure_interrupts(_scope, canceller, main_thread().ident or 0)
# The thread that forks is the child's main one.
os.register_at_fork(
    after_in_child=lambda: _native.configure_interrupts(_scope, canceller, get_ident())
)

peek_scope = _scope.get


def current_scope() -> _native.Handle:
    entry = _scope.get()
    if entry is not None and entry[0] == get_ident():
        return entry[1]
    scope = _native.scope_create(_native.RD_SCOPE_KEEP_ALL)
    if scope is None:
        raise OutOfMemoryError("there is no memory for a scope")
    _native.scope_set_canceller(scope, canceller.get())
    _scope.set((get_ident(), scope))
    return scope


def locate_read() -> None:
    """Tells a jitted body's `explain` which of the user's lines is about to read a value."""
    if not jitting.get():
        return
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == "rondel":
        frame = frame.f_back
    place = os.fsencode(f"{frame.f_code.co_filename}:{frame.f_lineno}").decode(errors="replace")
    _native.jit_locate_read(current_scope(), place)
