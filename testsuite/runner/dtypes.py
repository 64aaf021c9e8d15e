"""Rondel's dtypes as NumPy's. NumPy has no bfloat16, so its bits travel in a one-field record."""

from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
DType = np.dtype[Any]

BFLOAT16: DType = np.dtype([("bfloat16", "<u2")])

_NUMPY_NAMES = ["bool", "float16", "float32", "float64"]
_NUMPY_NAMES += [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
BY_NAME: dict[str, DType] = {name: np.dtype(name) for name in _NUMPY_NAMES} | {"bfloat16": BFLOAT16}


def name_of(dtype: DType) -> str:
    return "bfloat16" if dtype == BFLOAT16 else str(dtype.name)


def is_float(dtype: DType) -> bool:
    return bool(dtype.kind == "f" or dtype == BFLOAT16)


def computable(array: Array) -> Array:
    """The same numbers in a dtype that NumPy can compute with."""
    if array.dtype != BFLOAT16:
        return array
    return np.asarray(array["bfloat16"].astype(np.uint32) << 16).view(np.float32)


def spacing(values: Array, dtype: DType) -> Array:
    """The distance between neighbouring floats of the dtype around each float64 value."""
    if dtype == BFLOAT16:
        fraction_bits, min_exponent = 7, -126
    else:
        fraction_bits, min_exponent = np.finfo(dtype).nmant, np.finfo(dtype).minexp
    exponents = np.where(values == 0, min_exponent, np.frexp(values)[1] - 1)
    return np.asarray(np.ldexp(1.0, np.maximum(exponents, min_exponent) - fraction_bits))


def convert(values: npt.ArrayLike, dtype: DType) -> Array:
    """A new array of the dtype. Floats round to the nearest, ties to even."""
    if dtype != BFLOAT16:
        return np.array(computable(values) if isinstance(values, np.ndarray) else values, dtype)
    wide = computable(np.asarray(values)).astype(np.float64)
    step = spacing(wide, dtype)
    bits = np.asarray(np.rint(wide / step) * step, np.float32).view(np.uint32)
    return np.asarray(bits >> 16, np.uint16).view(BFLOAT16)


def default_dtype(values: Any) -> DType:
    """An array's own dtype, or the one that Rondel gives to Python's numbers."""
    dtype = np.asarray(values).dtype
    is_literal = not isinstance(values, np.ndarray | np.generic)
    return BY_NAME["float32"] if is_literal and dtype == np.float64 else dtype
