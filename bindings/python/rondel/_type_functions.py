"""Questions about dtypes, as the array API standard asks them."""

import itertools
from dataclasses import dataclass

from rondel import _dtypes, _native, _ops
from rondel._dtypes import DType, DTypeLike, as_dtype
from rondel._errors import InvalidTypeError, InvalidValueError
from rondel._tensor import Tensor

_KINDS: dict[str, tuple[DType, ...]] = {
    "bool": (_dtypes.bool,),
    "signed integer": _dtypes.SIGNED,
    "unsigned integer": _dtypes.UNSIGNED,
    "integral": _dtypes.INTEGERS,
    "real floating": _dtypes.FLOATS,
    "complex floating": (),
    "numeric": (*_dtypes.INTEGERS, *_dtypes.FLOATS),
}


@dataclass(frozen=True)
class FloatInfo:
    """The limits of a floating dtype."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclass(frozen=True)
class IntegerInfo:
    """The limits of an integer dtype."""

    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: DTypeLike | Tensor, /) -> FloatInfo:
    """The limits of a floating dtype, or of a tensor's."""
    dtype = _dtype_of(type)
    if dtype not in _dtypes.FLOATS:
        raise InvalidTypeError(f"finfo: expected a floating dtype, got {dtype}")
    _, _, largest, eps, smallest_normal = _native.dtype_get_limits(dtype._code)
    return FloatInfo(8 * dtype.itemsize, eps, largest, -largest, smallest_normal, dtype)


def iinfo(type: DTypeLike | Tensor, /) -> IntegerInfo:
    """The limits of an integer dtype, or of a tensor's."""
    dtype = _dtype_of(type)
    if dtype not in _dtypes.INTEGERS:
        raise InvalidTypeError(f"iinfo: expected an integer dtype, got {dtype}")
    smallest, largest, _, _, _ = _native.dtype_get_limits(dtype._code)
    return IntegerInfo(8 * dtype.itemsize, largest, smallest, dtype)


def result_type(*arrays_and_dtypes: Tensor | DTypeLike | float) -> DType:
    """The dtype in which an op on these tensors, dtypes and Python numbers computes."""
    dtypes = [_dtype_of(x) for x in arrays_and_dtypes if not isinstance(x, (int, float))]
    if not dtypes:
        raise InvalidValueError("result_type: expected at least one tensor or dtype")
    result = dtypes[0]
    for dtype in dtypes[1:]:
        result = _dtypes.BY_CODE[_native.dtype_promote(result._code, dtype._code)]
    for x in arrays_and_dtypes:
        if isinstance(x, (int, float)):  # The engine's rule, from an op that is never computed.
            condition = _ops.empty((), dtype=_dtypes.bool)
            result = _ops.where(condition, _ops.empty((), dtype=result), x).dtype
    return result


def can_cast(from_: DTypeLike | Tensor, to: DTypeLike, /) -> bool:
    """Whether promotion turns the one dtype into the other."""
    source, target = _dtype_of(from_), as_dtype(to)
    try:
        return result_type(source, target) is target
    except InvalidTypeError:
        return False


def isdtype(dtype: DTypeLike, kind: DType | str | tuple[DType | str, ...]) -> bool:
    """Whether a dtype is of a kind, such as "integral" or "real floating", or of any of several."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if not isinstance(kind, str):
        return as_dtype(dtype) is as_dtype(kind)
    if kind not in _KINDS:
        raise InvalidValueError(f"isdtype: kind must be one of {tuple(_KINDS)}, got {kind!r}")
    return as_dtype(dtype) in _KINDS[kind]


class NamespaceInfo:
    """What the array API's inspection functions say about Rondel."""

    def capabilities(self) -> dict[str, bool | int]:
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": _native.RD_MAX_RANK,
        }

    def default_device(self) -> str:
        return _native.device_name(0)

    def devices(self) -> list[str]:
        return list(itertools.takewhile(bool, map(_native.device_name, itertools.count())))

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        integer = _dtypes.int64
        return {"real floating": _dtypes.float32, "integral": integer, "indexing": integer}

    def dtypes(
        self, *, device: str | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        return {d.name: d for d in _dtypes.BY_CODE.values() if kind is None or isdtype(d, kind)}


def _dtype_of(x: object) -> DType:
    return as_dtype(x if isinstance(x, type) else getattr(x, "dtype", x))
