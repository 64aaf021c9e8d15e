"""Every error is an Error, and also the built-in exception that one would expect."""

from typing import Literal, NamedTuple, get_args

from rondel import _native

_FindingKind = Literal[
    "race", "uninitialized", "out_of_bounds", "unmatched_wait", "unfinished_copy"
]
_AccessKind = Literal["read", "write", "copy_read", "copy_write", "wait"]


class Error(Exception):
    """The base of all of Rondel's exceptions."""


class InvalidValueError(Error, ValueError):
    """A wrong shape, axis, number or file content."""


class InvalidTypeError(Error, TypeError):
    """A wrong dtype, or a wrong kind of argument."""


class OutOfRangeError(Error, IndexError):
    """An index out of range."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


class JitError(Error, RuntimeError):
    """A capture that cannot be made."""


class ClosedError(Error, ValueError):
    """An object that has been released."""


class FileError(Error, OSError):
    """A file that cannot be read."""


class UnsupportedError(Error, NotImplementedError):
    """A device or a CPU that this build cannot use."""


class InternalError(Error, RuntimeError):
    """A bug in Rondel."""


class CancelledError(Error, RuntimeError):
    """A call that its Canceller stopped."""


class DeadlineError(Error, TimeoutError):
    """A call that was still running at its deadline."""


class Access(NamedTuple):
    """One side of a finding. That of an asynchronous copy has the step and place of its start."""

    kind: _AccessKind
    step: tuple[int, ...]  # Its index along each axis of the grid.
    place: str  # Such as "model.py:12".


class KernelCheckError(Error, RuntimeError):
    """A finding of the kernel checker."""

    @property
    def kind(self) -> _FindingKind:
        """What is wrong."""
        kinds: tuple[_FindingKind, ...] = get_args(_FindingKind)
        return kinds[_native.finding_read(str(self))[0]]

    @property
    def kernel(self) -> str:
        """The name of the kernel's body."""
        return _native.finding_read(str(self))[1]

    @property
    def reference(self) -> str:
        """The name of the body's parameter."""
        return _native.finding_read(str(self))[2]

    @property
    def element(self) -> tuple[int, ...]:
        """The index in the whole array, not in a block."""
        return _native.finding_read(str(self))[3]

    @property
    def accesses(self) -> tuple[Access, ...]:
        """Two for a race, none for a result that was left unwritten, and otherwise one."""
        kinds, found = get_args(_AccessKind), _native.finding_read(str(self))[4]
        return tuple(Access(kinds[kind], step, place) for kind, step, place in found)


class ExportError(Error, BufferError):
    """A tensor that cannot be exported through DLPack in the way that was asked for."""


# Indexed by rd_code.
CLASSES: tuple[type[Error], ...] = (
    Error,
    InvalidValueError,
    InvalidTypeError,
    OutOfRangeError,
    OutOfMemoryError,
    JitError,
    ClosedError,
    FileError,
    UnsupportedError,
    InternalError,
    CancelledError,
    DeadlineError,
    KernelCheckError,
)
