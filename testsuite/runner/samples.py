"""Inputs with fresh values in each call. A case's name seeds them, so every run is the same."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from testsuite.runner import dtypes
from testsuite.runner.dtypes import Array, DType
from testsuite.runner.script import current

_Shape = int | tuple[int, ...]
_FLOAT32 = dtypes.BY_NAME["float32"]
_INT64 = dtypes.BY_NAME["int64"]


@dataclass(frozen=True)
class Sample:
    make: Callable[[np.random.Generator], Any]
    dtype: DType

    def draw(self) -> Array:
        return dtypes.convert(self.make(current().random), self.dtype)


def normal(shape: _Shape, dtype: DType = _FLOAT32, scale: float = 1.0) -> Sample:
    return Sample(lambda random: random.normal(0, scale, shape), dtype)


def uniform(shape: _Shape, low: float, high: float, dtype: DType = _FLOAT32) -> Sample:
    return Sample(lambda random: random.uniform(low, high, shape), dtype)


def integers(shape: _Shape, low: int, high: int, dtype: DType = _INT64) -> Sample:
    """Whole numbers below `high`, of any dtype. Their sums and products are exact in floats."""
    return Sample(lambda random: random.integers(low, high, shape), dtype)


def shuffled(values: Array) -> Sample:
    """The array's elements in a new order."""
    return Sample(
        lambda random: random.permutation(values.ravel()).reshape(values.shape), values.dtype
    )


def extremes(dtype: DType) -> Array:
    """The values of a dtype at which ops tend to go wrong."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtypes.is_float(dtype):
        return dtypes.convert([0.0, -0.0, 1, -1, 0.5, -2.5, np.inf, -np.inf, np.nan], dtype)
    limits = np.iinfo(dtype)
    negative = [-1, -7, limits.min] if limits.min else []
    return np.array([0, 1, 2, 7, limits.max - 1, limits.max, *negative], dtype)


def anything(shape: _Shape, dtype: DType = _FLOAT32) -> Sample:
    """Values from all over the dtype, a third of them its extremes."""

    def make(random: np.random.Generator) -> Any:
        rare = dtypes.computable(random.choice(extremes(dtype), shape))
        usual: Any = rare
        if dtypes.is_float(dtype):
            usual = random.normal(0, 4, shape)
        elif dtype.kind != "b":
            limits = np.iinfo(dtype)
            usual = random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        return np.where(random.random(shape) < 1 / 3, rare, usual)

    return Sample(make, dtype)
