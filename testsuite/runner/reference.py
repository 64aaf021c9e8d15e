"""The ops for expected values: NumPy's own, but for those that it lacks or defines otherwise."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from testsuite.runner import dtypes
from testsuite.runner.dtypes import Array, DType

_Pair = int | tuple[int, ...]


class _Ops:
    def __getattr__(self, name: str) -> Any:
        return globals().get(name) or getattr(np, name)


OPS = _Ops()

# Conversions and writes


def astype(x: Array, dtype: DType, copy: bool = True) -> Array:
    if x.dtype.kind == "f" and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        finite = np.clip(np.nan_to_num(x.astype(np.float64)), -1e30, 1e30)
        whole = [min(max(int(value), limits.min), limits.max) for value in finite.flat]
        return np.array(whole, dtype).reshape(x.shape)
    return x if x.dtype == dtype and not copy else dtypes.computable(dtypes.convert(x, dtype))


def bitcast(x: Array, dtype: DType) -> Array:
    return dtypes.computable(x.copy().view(dtype))


def clone(x: Array) -> Array:
    return x.copy()


def realize(x: Array) -> None:
    """NumPy has computed it already."""


def assign(x: Array, value: Any) -> None:
    x[...] = np.copy(value)


# Element by element


def erf(x: Array) -> Array:
    return _each(math.erf, x)


def rsqrt(x: Array) -> Any:
    return 1 / np.sqrt(x)


def _each(function: Callable[[float], float], x: Array) -> Array:
    return np.array([function(value) for value in x.flat], np.float64).reshape(x.shape)


# Manipulation and sorting


def pad(x: Array, pad_width: Any, value: Any = 0) -> Any:
    return np.pad(x, pad_width, constant_values=value)


def argsort(x: Array, axis: int = -1, descending: bool = False) -> Any:
    if not descending:
        return np.argsort(x, axis, stable=True)
    backward = np.argsort(np.flip(x, axis), axis, stable=True)
    return x.shape[axis] - 1 - np.flip(backward, axis)


def sort(x: Array, axis: int = -1, descending: bool = False) -> Array:
    return np.take_along_axis(x, argsort(x, axis, descending), axis)


def top_k(x: Array, k: int, axis: int = -1, largest: bool = True) -> tuple[Array, Array]:
    indices = np.take(argsort(x, axis, largest), np.arange(k), axis)
    return np.take_along_axis(x, indices, axis), indices


# Neural networks


def relu(x: Array) -> Any:
    return np.maximum(x, 0)


def sigmoid(x: Array) -> Any:
    return np.exp(-np.logaddexp(0, -x))


def silu(x: Array) -> Any:
    return x * sigmoid(x)


def gelu(x: Array, approximate: str = "none") -> Any:
    if approximate == "tanh":
        return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    return x * _each(math.erfc, -x / math.sqrt(2)) / 2


def softplus(x: Array) -> Any:
    return np.logaddexp(0, x)


def log_softmax(x: Array, axis: int = -1) -> Any:
    shifted = x - x.max(axis, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def softmax(x: Array, axis: int = -1) -> Any:
    return np.exp(log_softmax(x, axis))


def rms_norm(x: Array, weight: Array | None = None, eps: float = 1e-6, axis: _Pair = -1) -> Any:
    normed = x / np.sqrt(np.mean(x * x, axis, keepdims=True) + eps)
    return normed if weight is None else normed * _along(weight, axis, x.ndim)


def layer_norm(
    x: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    eps: float = 1e-5,
    axis: _Pair = -1,
) -> Any:
    normed = rms_norm(x - np.mean(x, axis, keepdims=True), weight, eps, axis)
    return normed if bias is None else normed + _along(bias, axis, x.ndim)


def _along(values: Array, axis: _Pair, rank: int) -> Array:
    own = np.atleast_1d(axis) % rank
    return np.expand_dims(values, tuple(a for a in range(rank) if a not in own))


def linear(x: Array, weight: Array, bias: Array | None = None) -> Any:
    return x @ weight.T if bias is None else x @ weight.T + bias


def embedding(table: Array, ids: Array) -> Any:
    return table[ids]


def embedding_bag(table: Array, ids: Array, offsets: Array, mode: str = "sum") -> Array:
    bags = np.zeros((len(offsets) - 1, *table.shape[1:]), table.dtype)
    for bag, (start, stop) in enumerate(zip(offsets, offsets[1:], strict=False)):
        if start < stop:
            bags[bag] = getattr(np, mode)(table[ids[start:stop]], axis=0)
    return bags


def attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None = None,
    causal: bool = False,
    scale: float | None = None,
) -> Any:
    if q.ndim > 2 and k.ndim > 2 and q.shape[-3] > k.shape[-3]:
        k, v = (np.repeat(x, q.shape[-3] // k.shape[-3], axis=-3) for x in (k, v))
    scores = q @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype.kind == "b" else scores + mask
    if causal:
        queries, keys = scores.shape[-2:]
        scores = np.where(np.tri(queries, keys, keys - queries, bool), scores, -np.inf)
    is_blind = np.all(scores == -np.inf, -1, keepdims=True)
    return np.where(is_blind, 0, softmax(scores)) @ v


def _windows(
    x: Array,
    size: _Pair,
    stride: _Pair,
    padding: _Pair,
    dilation: _Pair,
    fill: Any,
    ceil_mode: bool,
) -> Array:
    """[..., rows, columns, window rows, window columns]. What ceil_mode adds is masked."""
    sizes, strides, dilations = (np.broadcast_to(a, 2) for a in (size, stride, dilation))
    pads = np.reshape(
        padding if np.size(padding) == 4 else np.repeat(np.broadcast_to(padding, 2), 2), (2, 2)
    )
    padded = np.pad(x, [(0, 0)] * (x.ndim - 2) + pads.tolist(), constant_values=fill)
    positions = []
    for axis in range(2):
        room = padded.shape[axis - 2] - (sizes[axis] - 1) * dilations[axis] - 1
        starts = np.arange(0, room + (strides[axis] if ceil_mode else 1), strides[axis])
        if ceil_mode:  # No window starts in the padding at the end.
            starts = starts[starts < x.shape[axis - 2] + pads[axis, 0]]
        positions.append(starts[:, None] + np.arange(sizes[axis]) * dilations[axis])
    rows, columns = positions[0][:, None, :, None], positions[1][None, :, None, :]
    height, width = padded.shape[-2:]
    windows = padded[..., np.minimum(rows, height - 1), np.minimum(columns, width - 1)]
    is_outside = np.broadcast_to((rows >= height) | (columns >= width), windows.shape)
    return np.ma.array(windows, mask=is_outside)


def conv2d(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    stride: _Pair = 1,
    padding: _Pair = 0,
    dilation: _Pair = 1,
    groups: int = 1,
) -> Any:
    windows = np.asarray(_windows(x, weight.shape[2:], stride, padding, dilation, 0, False))
    pairs = zip(np.split(windows, groups, axis=1), np.split(weight, groups), strict=True)
    result = np.concat([np.einsum("nchwij,ocij->nohw", *pair) for pair in pairs], axis=1)
    return result if bias is None else result + bias[:, None, None]


def max_pool2d(
    x: Array,
    kernel_size: _Pair,
    stride: _Pair | None = None,
    padding: _Pair = 0,
    dilation: _Pair = 1,
    ceil_mode: bool = False,
) -> Array:
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    windows = _windows(x, kernel_size, stride or kernel_size, padding, dilation, lowest, ceil_mode)
    return np.asarray(np.ma.filled(windows, lowest).max((-2, -1)))


def avg_pool2d(
    x: Array,
    kernel_size: _Pair,
    stride: _Pair | None = None,
    padding: _Pair = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Any:
    def sums(values: Array, fill: int) -> Any:
        windows = _windows(values, kernel_size, stride or kernel_size, padding, 1, fill, ceil_mode)
        return np.ma.filled(windows, 0).sum((-2, -1))

    return sums(x, 0) / sums(np.ones_like(x), int(count_include_pad))
