"""Compares what an adapter observed with what a case expects."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from testsuite.runner import dtypes
from testsuite.runner.dtypes import Array, DType


@dataclass(frozen=True)
class Closeness:
    """How far a float may be from the true value. With neither, it must be that value, rounded."""

    ulps: float | None = None
    tolerance: float | None = None

    @property
    def is_exact(self) -> bool:
        return self.ulps is None and self.tolerance is None


@dataclass(frozen=True)
class Elements:
    """An expected tensor. Its values may be more precise than its dtype."""

    values: Array
    dtype: DType
    closeness: Closeness = Closeness()


def difference(got: Any, expected: Any) -> str | None:
    """Says how the two differ, if they do. `expected` has Elements where `got` has arrays."""
    if isinstance(expected, Elements) and isinstance(got, np.ndarray):
        return _array_difference(got, expected)
    if isinstance(expected, list) and isinstance(got, list) and len(got) == len(expected):
        for index, pair in enumerate(zip(got, expected, strict=True)):
            if found := difference(*pair):
                return f"item {index}: {found}"
        return None
    # Unlike ==, repr tells 1 from 1.0 and True, and 0.0 from -0.0.
    if isinstance(got, list | np.ndarray) or repr(got) != repr(expected):
        return f"expected {describe(expected)}, got {describe(got)}"
    return None


def describe(value: Any) -> str:
    if isinstance(value, Elements):
        return _type_text(value.dtype, value.values)
    if isinstance(value, np.ndarray):
        elements = np.array2string(dtypes.computable(value).ravel(), threshold=8)
        return f"{_type_text(value.dtype, value)} {elements}"
    if isinstance(value, list):
        return f"[{', '.join(map(describe, value))}]"
    return repr(value)


def _type_text(dtype: DType, values: Array) -> str:
    return f"{dtypes.name_of(dtype)}{list(values.shape)}"


def _array_difference(got: Array, expected: Elements) -> str | None:
    if got.dtype != expected.dtype or got.shape != expected.values.shape:
        return f"expected {describe(expected)}, got {describe(got)}"
    got, true = dtypes.computable(got), dtypes.computable(expected.values)
    if dtypes.is_float(expected.dtype):
        right = _floats_match(got, true, expected)
    elif got.dtype.kind == "b":
        right = got.view(np.uint8) == true  # A byte other than 0 and 1 is wrong.
    else:
        right = got == true
    if np.all(right):
        return None
    wrong = np.argwhere(~np.asarray(right))
    at = tuple(wrong[0].tolist())
    return (
        f"{len(wrong)} of {describe(expected)} differ; "
        f"at {list(at)} expected {true[at].item()!r}, got {got[at].item()!r}"
    )


def _floats_match(got: Array, true: Array, expected: Elements) -> Any:
    rounded = dtypes.computable(dtypes.convert(true, expected.dtype))
    right = (got == rounded) & (np.signbit(got) == np.signbit(rounded))
    right |= np.isnan(got) & np.isnan(rounded)
    closeness = expected.closeness
    true = true.astype(np.float64)
    distance = np.abs(got - true)
    if closeness.tolerance is not None:
        near = distance <= closeness.tolerance * (1 + np.abs(true))
    elif closeness.ulps is not None:
        near = (distance / dtypes.spacing(true, expected.dtype) <= closeness.ulps) & (true != 0)
    else:
        return right
    return right | (near & np.isfinite(true))
