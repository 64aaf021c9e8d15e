"""Moves elements between NumPy's memory and the engine's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rondel import _dtypes, _native
from rondel._dtypes import DType
from rondel._errors import OutOfMemoryError
from rondel._scope import current_scope

if TYPE_CHECKING:
    from rondel._tensor import Tensor


def empty_array(shape: tuple[SupportsIndex, ...], dtype: DTypeLike) -> NDArray[Any]:
    try:
        return np.empty(shape, dtype)
    except (MemoryError, ValueError):  # NumPy refuses a size that overflows with the latter.
        raise OutOfMemoryError(f"there is no memory for an array of shape {shape}") from None


def dense_bits(array: NDArray[Any]) -> tuple[NDArray[Any], DType]:
    """The array in row-major order and native byte order, copied only if need be, and its dtype."""
    dtype = _dtypes.BY_NUMPY.get(array.dtype)
    if dtype is None:
        dtype = _dtypes.as_dtype(array.dtype)
        if dtype is _dtypes.bfloat16:  # From the package ml_dtypes.
            array = array.view(np.uint16)
    return np.asarray(array, dtype._storage, order="C"), dtype


def from_bits(bits: NDArray[Any], dtype: DType, device: int) -> Tensor:
    """Copies a dense array into a new tensor."""
    return _native.tensor_from_array(current_scope(), ((dtype._code, device, bits.shape), bits))
