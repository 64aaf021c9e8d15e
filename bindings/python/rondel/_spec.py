"""Descriptions of a program's inputs and outputs."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

from rondel import _dtypes, _native
from rondel._dim import Dim
from rondel._dtypes import DType, DTypeLike, as_dtype
from rondel._errors import InvalidTypeError
from rondel._nesting import float_of_bits
from rondel._scope import current_scope

if TYPE_CHECKING:
    from rondel._typing import Ints


@dataclass(frozen=True, init=False)
class Spec:
    """A tensor's shape, dtype and device. A size may be a Dim, or an expression of dims.

    A program updates a `writable` argument in place, in the caller's tensor or array.
    """

    shape: tuple[int | Dim, ...]
    dtype: DType
    device: str
    writable: bool

    def __init__(
        self,
        shape: Ints,
        dtype: DTypeLike = _dtypes.float32,
        *,
        device: str = "cpu",
        writable: bool = False,
    ) -> None:
        sizes = shape if isinstance(shape, Iterable) else (shape,)
        try:
            dims = tuple(size if isinstance(size, Dim) else operator.index(size) for size in sizes)
        except TypeError:
            raise InvalidTypeError(f"Spec: sizes must be integers or dims, got {shape!r}") from None
        device = _native.device_name(_native.device_parse(device))
        vars(self).update(shape=dims, dtype=as_dtype(dtype), device=device, writable=bool(writable))

    def _to_native(self) -> _native._Spec:
        return self.dtype._code, _native.device_parse(self.device), self.shape


@dataclass(frozen=True, init=False)
class Scalar(Spec):
    """An argument that callers give as a number, and may leave out if it has a default.

    With a dtype, the body sees a tensor of rank zero. With a Dim, it sees that dim, which can be a
    size or the bound of a slice.
    """

    dim: Dim | None
    default: bool | int | float | None

    def __init__(
        self,
        kind: DTypeLike | Dim = _dtypes.float32,
        /,
        default: bool | int | float | None = None,
        *,
        device: str = "cpu",
    ) -> None:
        if default is not None and not isinstance(default, (int, float)):
            raise InvalidTypeError(f"Scalar: expected a number, got {type(default).__name__}")
        dim = kind if isinstance(kind, Dim) else None
        super().__init__((), _dtypes.int64 if isinstance(kind, Dim) else kind, device=device)
        vars(self).update(dim=dim, default=default)


class VaryingSpec(Spec):
    """An output of a program that specialises. Each call has its own shape."""

    def __init__(self, dtype: DType, device: str) -> None:
        vars(self).update(dtype=dtype, device=device, writable=False)

    def __getattr__(self, name: str) -> NoReturn:
        why = ": it depends on the inputs' values; see Program.specialize" * (name == "shape")
        raise AttributeError(f"the spec has no {name}{why}")

    def __eq__(self, other: object) -> bool:
        return type(other) is VaryingSpec and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __repr__(self) -> str:
        return f"VaryingSpec(dtype={self.dtype!r}, device={self.device!r})"


def read_specs(program: _native.Handle, part: int) -> dict[str, Spec]:
    """The inputs, outputs or weights of a program, by name."""
    scope = current_scope()
    return {
        _native.program_name(scope, program, part, i): _read_spec(scope, program, part, i)
        for i in range(_native.program_count(scope, program, part))
    }


def _read_spec(scope: _native.Handle, program: _native.Handle, part: int, index: int) -> Spec:
    def read(attribute: int) -> int:
        return _native.program_attribute(scope, program, attribute, index)

    code, number, shape = _native.program_spec(scope, program, part, index)
    dtype, device = _dtypes.BY_CODE[code], _native.device_name(number)
    if shape is None:
        return VaryingSpec(dtype, device)
    if part != _native.RD_PROGRAM_INPUTS:
        is_state = part == _native.RD_PROGRAM_WEIGHTS and read(_native.RD_ATTRIBUTE_WEIGHT_IS_STATE)
        return Spec(shape, dtype, device=device, writable=bool(is_state))
    kind = read(_native.RD_ATTRIBUTE_INPUT_KIND)
    if kind in (_native.RD_INPUT_TENSOR, _native.RD_INPUT_WRITABLE):
        return Spec(shape, dtype, device=device, writable=kind == _native.RD_INPUT_WRITABLE)
    bits = read(_native.RD_ATTRIBUTE_INPUT_DEFAULT_BITS)
    defaults = {
        _native.RD_VALUE_BOOL: bits != 0,
        _native.RD_VALUE_INT: bits,
        _native.RD_VALUE_UINT: bits % 2**64,
        _native.RD_VALUE_FLOAT: float_of_bits(bits),
    }
    default = defaults.get(read(_native.RD_ATTRIBUTE_INPUT_DEFAULT_KIND))
    dim = _native.program_input_dim(scope, program, index)
    return Scalar(dim if isinstance(dim, Dim) else dtype, default, device=device)
