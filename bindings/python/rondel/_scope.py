"""The scope in which the calling code records its ops."""

import os
import sys
from collections.abc import Callable
from contextvars import ContextVar
from threading import get_ident, main_thread

from rondel import _native
from rondel._errors import OutOfMemoryError

# A context can be copied to another thread, which must not share the scope, so it names its thread.
_scope: ContextVar[tuple[int, _native.Handle] | None] = ContextVar("rondel.scope", default=None)

# Holds that entry instead while a kernel's body runs, so that only its ops pay for being located.
_located: ContextVar[tuple[int, _native.Handle] | None] = ContextVar("rondel.located", default=None)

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
    entry = _located.get()
    if entry is not None and entry[0] == get_ident():
        # The place is part of the program, which must not depend on where its source lies.
        _native.kernel_locate(entry[1], os.path.basename(_place_of_user()))
        return entry[1]
    scope = _native.scope_create(_native.RD_SCOPE_KEEP_ALL)
    if scope is None:
        raise OutOfMemoryError("there is no memory for a scope")
    _native.scope_set_canceller(scope, canceller.get())
    _scope.set((get_ident(), scope))
    return scope


def locate_read() -> None:
    """Tells a jitted body's `explain` which of the user's lines is about to read a value."""
    if jitting.get():
        _native.jit_locate_read(current_scope(), _place_of_user())


def run_located(function: Callable[[], None]) -> None:
    """Calls the function, and tells the open kernel which of the user's lines each op is on."""
    located = _located.set((get_ident(), current_scope()))
    plain = _scope.set(None)
    try:
        function()
    finally:
        _scope.reset(plain)
        _located.reset(located)


def _place_of_user() -> str:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == "rondel":
        frame = frame.f_back
    return os.fsencode(f"{frame.f_code.co_filename}:{frame.f_lineno}").decode(errors="replace")
