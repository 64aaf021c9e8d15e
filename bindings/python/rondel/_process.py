"""The state that the whole process shares."""

from dataclasses import dataclass, fields

from rondel import _native
from rondel._errors import InvalidTypeError
from rondel._scope import current_scope


@dataclass(frozen=True)
class Counters:
    """What the process has done so far, and what it holds now."""

    compiles: int  # Graphs compiled.
    kernels: int  # Kernels run.
    ops: int  # Arithmetic operations of those kernels.
    bytes_moved: int  # Bytes of the buffers that they read and wrote.
    bytes_live: int  # Bytes in buffers and arenas.
    handles_live: int  # Tensors, programs and the like.
    fallback_copies: int  # Partial writes that had to copy their destination first.
    kernels_to_compile: int = 0  # Kernels whose code was asked for and in no cache.
    kernels_compiled: int = 0  # Those of them that are done with.

    def __getitem__(self, name: str) -> int:
        value: int = vars(self)[name]
        return value


def counters() -> Counters:
    """The counters as of now, by attribute or by name."""
    codes = (getattr(_native, f"RD_COUNTER_{field.name.upper()}") for field in fields(Counters))
    return Counters(*map(_native.counter_value, codes))


def manual_seed(seed: int) -> None:
    """Restarts the random sequence from the seed's low 64 bits. In a capture, each call does."""
    if not hasattr(seed, "__index__"):
        raise InvalidTypeError(f"manual_seed: expected an integer, got {type(seed).__name__}")
    _native.manual_seed(current_scope(), seed)


def set_threads(count: int) -> None:
    """Sets how many threads run a kernel, the caller included. 0 is one for each usable core."""
    _native.set_threads(count)


def get_threads() -> int:
    """How many threads run a kernel."""
    return _native.get_threads()
