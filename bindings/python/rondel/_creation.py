"""Makes tensors from the host's data."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rondel import _dtypes, _native, _ops
from rondel._dim import Dim
from rondel._dtypes import DType, DTypeLike, as_dtype
from rondel._errors import Error, InvalidTypeError, InvalidValueError
from rondel._host import dense_bits, empty_array, from_bits
from rondel._scope import current_scope
from rondel._tensor import Tensor
from rondel._tree import find_leaves

_LISTS = (list, tuple, range)


def asarray(
    obj: object,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    copy: bool | None = None,
) -> Tensor:
    """A tensor from a number, nested lists, an array or another tensor.

    The host's data is always copied. Python's floats give float32 and its ints int64, and an array
    keeps its dtype. A tensor is returned as it is, unless it must be converted or `copy` is set.
    """
    wanted = None if dtype is None else as_dtype(dtype)
    if isinstance(obj, Tensor):
        return _convert(obj, wanted, device, copy)
    if copy is False:
        raise InvalidValueError("asarray: the host's data is always copied, yet copy is False")
    if isinstance(obj, Dim):
        return _ops.full((), obj, dtype=wanted, device=device)
    if isinstance(obj, (np.ndarray, np.generic)):
        array = np.asarray(obj)
    elif isinstance(obj, (*_LISTS, int, float)):
        types = _leaf_types(obj)
        if isinstance(obj, _LISTS) and not types.isdisjoint((Tensor, Dim)):
            return _ops.stack([asarray(item, dtype=wanted, device=device) for item in obj])
        array = _from_numbers(obj, types, wanted)
    elif hasattr(obj, "__dlpack__"):
        return _convert(from_dlpack(obj), wanted, device, None)
    else:
        array = _from_foreign(obj)
    bits, found = dense_bits(array)
    tensor = from_bits(bits, found, 0 if device is None else _native.device_parse(device))
    return tensor if wanted in (None, found) else _convert(tensor, wanted, None, None)


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Tensor:
    """Copies any object that has `__dlpack__`, with any strides, into a new tensor."""
    if not hasattr(x, "__dlpack__"):
        raise InvalidTypeError(f"from_dlpack: {type(x).__name__} has no __dlpack__")
    if copy is False:
        raise InvalidValueError("from_dlpack: the data is always copied, yet copy is False")
    try:
        capsule = x.__dlpack__(max_version=(1, 0))
    except TypeError:  # The protocol's way to find a producer from before DLPack 1.0.
        capsule = x.__dlpack__()
    return _convert(_native.tensor_from_dlpack(current_scope(), capsule), None, device, None)


def load_safetensors(path: str | os.PathLike[str]) -> dict[str, Tensor]:
    """Reads every tensor of a safetensors file, by name."""
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise InvalidTypeError(f"load_safetensors: expected a path, got {type(path).__name__}")
    scope = current_scope()
    tensors = _native.load_safetensors(scope, os.fsencode(path))
    return {_native.result_name(scope, i): tensor for i, tensor in enumerate(tensors)}


def convert_argument(value: object) -> object:
    """Turns an op's argument that the native layer does not know into one that it does."""
    if isinstance(value, np.ndarray):
        return asarray(value)
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        return float(value.item()) if value.dtype.kind == "f" else value.item()
    if isinstance(value, Sequence) and not isinstance(value, (str, bytes)):
        return tuple(value)
    raise InvalidTypeError(
        f"an op takes tensors, arrays, numbers, dims and lists of them, not {type(value).__name__}"
    )


def convert_array(array: NDArray[Any]) -> object:
    """Copies an argument of a jitted function into a tensor, if a tensor can hold it."""
    try:
        as_dtype(array.dtype)
    except InvalidTypeError:
        return array
    return asarray(array)


def _convert(x: Tensor, dtype: DType | None, device: str | None, copy: bool | None) -> Tensor:
    moves = device is not None and _native.device_parse(device) != _native.device_parse(x.device)
    if not (copy or moves) and dtype in (None, x.dtype):
        return x
    if copy is False:
        raise InvalidValueError("asarray: another dtype or device needs a copy, yet copy is False")
    return _ops.astype(x, dtype or x.dtype, device=device)


def _leaf_types(data: object) -> set[type]:
    """The types in nested lists. Refuses, in linear time, lists that NumPy would never finish."""
    types: set[type] = set()
    shape: list[int] = []
    level: list[Sequence[object]] = [[data]]
    while True:
        inner: dict[int, Sequence[object]] = {}
        for items in level:
            found = set(map(type, items[:1] if isinstance(items, range) else items))
            types |= found
            if any(issubclass(kind, _LISTS) for kind in found):
                inner.update((id(item), item) for item in items if isinstance(item, _LISTS))
        if not inner:
            break
        if len(shape) == _native.RD_MAX_RANK:
            raise InvalidValueError(
                f"asarray: a list holds itself, or lists nest over {len(shape)} deep"
            )
        level = list(inner.values())
        lengths = sorted(set(map(len, level)))
        if len(lengths) > 1:
            find_leaves(data, Tensor)  # Names the cause, if it is a list that holds itself.
            raise InvalidValueError(
                f"asarray: the lists on axis {len(shape)} have different lengths, "
                f"such as {lengths[0]} and {lengths[1]}"
            )
        shape += lengths
    empty_array(tuple(shape), np.float64)  # A few lists, repeated, can claim any size.
    return {kind for kind in types if not issubclass(kind, _LISTS)}


def _from_numbers(data: object, types: set[type], wanted: DType | None) -> NDArray[Any]:
    """Reads Python's numbers in the dtype that they will end up in, where NumPy can do that."""
    for kind in types:
        if not issubclass(kind, (int, float)) and not hasattr(kind, "__array__"):
            raise InvalidTypeError(f"asarray: expected numbers, got {kind.__name__}")
    if not types <= _dtypes.BY_PYTHON_TYPE.keys():
        return _to_numpy(data, None)
    natural = next(kind for kind in (float, int, bool) if kind in types) if types else float
    dtype = wanted or _dtypes.BY_PYTHON_TYPE[natural]
    # These conversions are the engine's: NumPy has no bfloat16, and its floats do not saturate.
    if dtype is _dtypes.bfloat16 or (natural is float and dtype in _dtypes.INTEGERS):
        dtype = _dtypes.float64
    return _to_numpy(data, dtype._storage)


def _from_foreign(obj: object) -> NDArray[Any]:
    array = _to_numpy(obj, None)
    if array.dtype.kind in "OSU":
        raise InvalidTypeError(f"asarray: cannot make a tensor from {type(obj).__name__}")
    return array


def _to_numpy(data: object, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    try:
        with np.errstate(over="ignore"):
            return np.asarray(data, dtype)
    except Error:
        raise
    except OverflowError:
        raise InvalidValueError(f"asarray: an integer does not fit in {dtype}") from None
    except ValueError as error:
        raise InvalidValueError(f"asarray: {error}") from None
