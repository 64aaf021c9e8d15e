"""Descriptions of a program's inputs and outputs."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rondel import _dtypes, _native
from rondel._dim import Dim
from rondel._dtypes import DType, DTypeLike, as_dtype
from rondel._errors import InvalidTypeError

if TYPE_CHECKING:
    from rondel._typing import Ints


@dataclass(frozen=True, init=False)
class Spec:
    """A tensor's shape, dtype and device. A size may be a Dim, or an expression of dims."""

    shape: tuple[int | Dim, ...]
    dtype: DType
    device: str

    def __init__(
        self, shape: Ints, dtype: DTypeLike = _dtypes.float32, *, device: str = "cpu"
    ) -> None:
        sizes = shape if isinstance(shape, Iterable) else (shape,)
        try:
            dims = tuple(size if isinstance(size, Dim) else operator.index(size) for size in sizes)
        except TypeError:
            raise InvalidTypeError(f"Spec: sizes must be integers or dims, got {shape!r}") from None
        device = _native.device_name(_native.device_parse(device))
        vars(self).update(shape=dims, dtype=as_dtype(dtype), device=device)

    @staticmethod
    def _from_native(spec: _native._Spec) -> Spec:
        dtype, device, shape = spec
        return Spec(shape, _dtypes.BY_CODE[dtype], device=_native.device_name(device))

    def _to_native(self) -> _native._Spec:
        return self.dtype._code, _native.device_parse(self.device), self.shape
