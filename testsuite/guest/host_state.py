"""The settings of a process that a library must leave as it found them."""

import ctypes
import os
import signal
from typing import NamedTuple

_LIBC = ctypes.CDLL(None)
_LIBM = ctypes.CDLL("libm.so.6")
_EXCEPTION_FLAGS = 0x3F


class _Action(ctypes.Structure):
    _fields_ = (
        ("handler", ctypes.c_void_p),
        ("mask", ctypes.c_uint64 * 16),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    )


class _FloatEnvironment(ctypes.Structure):
    _fields_ = (
        ("control", ctypes.c_uint16),
        ("x87", ctypes.c_uint16 * 13),
        ("mxcsr", ctypes.c_uint32),
    )


class HostState(NamedTuple):
    handlers: dict[int, tuple[int | None, int]]
    blocked: set[int]
    float_mode: tuple[int, int]
    cpus: set[int]


def _handler(number: int) -> tuple[int | None, int]:
    action = _Action()
    _LIBC.sigaction(number, None, ctypes.byref(action))
    return action.handler, action.flags


def _float_environment() -> _FloatEnvironment:
    environment = _FloatEnvironment()
    _LIBM.fegetenv(ctypes.byref(environment))
    return environment


def read() -> HostState:
    floats = _float_environment()
    return HostState(
        {number: _handler(number) for number in signal.valid_signals()},
        set(signal.pthread_sigmask(signal.SIG_BLOCK, ())),
        (floats.control, floats.mxcsr & ~_EXCEPTION_FLAGS),
        os.sched_getaffinity(0),
    )


def set_mxcsr(bits: int) -> None:
    environment = _float_environment()
    environment.mxcsr = bits
    _LIBM.fesetenv(ctypes.byref(environment))
