"""The types of elements."""

import builtins
from typing import Any, TypeAlias, final

import numpy as np

from rondel import _native
from rondel._errors import InvalidTypeError


@final
class DType:
    """The type of a tensor's elements, such as `rd.float32`. There is one object for each."""

    __slots__ = ("_code", "_storage")

    def __init__(self, code: int, storage: type[np.generic]) -> None:
        self._code = code
        self._storage = np.dtype(storage)  # Holds the same bits on the host.

    @property
    def name(self) -> str:
        """Such as "float32"."""
        return _native.dtype_name(self._code)

    @property
    def itemsize(self) -> int:
        """The bytes in one element."""
        return _native.dtype_size(self._code)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"rondel.{self.name}"

    def __reduce__(self) -> str:
        return self.name


DTypeLike: TypeAlias = DType | np.dtype[Any] | type[np.generic] | type[float] | str

bool = DType(_native.RD_BOOL, np.bool_)
int8 = DType(_native.RD_INT8, np.int8)
int16 = DType(_native.RD_INT16, np.int16)
int32 = DType(_native.RD_INT32, np.int32)
int64 = DType(_native.RD_INT64, np.int64)
uint8 = DType(_native.RD_UINT8, np.uint8)
uint16 = DType(_native.RD_UINT16, np.uint16)
uint32 = DType(_native.RD_UINT32, np.uint32)
uint64 = DType(_native.RD_UINT64, np.uint64)
float16 = DType(_native.RD_FLOAT16, np.float16)
bfloat16 = DType(_native.RD_BFLOAT16, np.uint16)
float32 = DType(_native.RD_FLOAT32, np.float32)
float64 = DType(_native.RD_FLOAT64, np.float64)

SIGNED = (int8, int16, int32, int64)
UNSIGNED = (uint8, uint16, uint32, uint64)
INTEGERS = (*SIGNED, *UNSIGNED)
FLOATS = (float16, bfloat16, float32, float64)

BY_CODE = {dtype._code: dtype for dtype in (bool, *INTEGERS, *FLOATS)}
BY_NUMPY = {dtype._storage: dtype for dtype in BY_CODE.values() if dtype is not bfloat16}
BY_PYTHON_TYPE: dict[type, DType] = {builtins.bool: bool, int: int64, float: float32}
_BY_NAME = {dtype.name: dtype for dtype in BY_CODE.values()}


def as_dtype(dtype: object) -> DType:
    """Takes a dtype, its name, NumPy's like of it, or `bool`, `int` or `float`."""
    if isinstance(dtype, DType):
        return dtype
    found = None
    if isinstance(dtype, str):
        found = _BY_NAME.get(dtype)
    elif isinstance(dtype, np.dtype):
        found = _BY_NAME.get(dtype.name)
    elif isinstance(dtype, type):
        is_numpy = issubclass(dtype, np.generic)
        found = _BY_NAME.get(dtype.__name__) if is_numpy else BY_PYTHON_TYPE.get(dtype)
    if found is None:
        raise InvalidTypeError(f"expected a dtype among {', '.join(_BY_NAME)}; got {dtype!r}")
    return found
