"""Tensors."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any, final

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rondel import _dtypes, _native, _ops, _tree
from rondel._dim import Dim
from rondel._dtypes import DType
from rondel._errors import ExportError, InvalidTypeError, InvalidValueError, JitError
from rondel._host import empty_array, from_bits
from rondel._methods import TensorMethods
from rondel._scope import current_scope, locate_read

if TYPE_CHECKING:
    from rondel._typing import Index, Ints, Operand

ARRAY_API_VERSION = "2024.12"
_DLPACK_CPU = (1, 0)
_DLPACK_CUDA = 2


def _parts_of(index: Index) -> Index:
    parts = index if isinstance(index, tuple) else (index,)
    if Tensor in map(type, parts):  # A mask decides a shape.
        locate_read()
    return parts


class _SubReferences:
    def __init__(self, ref: Tensor) -> None:
        self._ref = ref

    def __getitem__(self, index: Index) -> Tensor:
        return _ops.at(self._ref, index)

    def __setitem__(self, index: Index, value: Operand) -> None:
        self._ref[index] = value


@final
class Tensor(TensorMethods):
    """A lazy array, which is computed when it is read. `rd.asarray` makes one.

    Slices, reshapes and transposes are views, and a write is seen through all of them. `==`
    compares elements, while hashing goes by identity.
    """

    __slots__ = ("__weakref__",)
    __array_priority__ = 100.0  # `array + tensor` is a tensor.

    def __hash__(self) -> int:
        return object.__hash__(self)  # In Python, so that a guard sees when an address matters.

    @property
    def shape(self) -> tuple[int | Dim, ...]:
        """The size of each axis, which is a Dim where it is symbolic."""
        return _native.tensor_spec(current_scope(), self)[2]

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int | Dim:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return _dtypes.BY_CODE[_native.tensor_spec(current_scope(), self)[0]]

    @property
    def device(self) -> str:
        """The name of the tensor's device, such as "cpu"."""
        return _native.device_name(_native.tensor_spec(current_scope(), self)[1])

    @property
    def T(self) -> Tensor:
        """A view with the axes in reverse order."""
        return _ops.permute_dims(self, tuple(reversed(range(self.ndim))))

    @property
    def mT(self) -> Tensor:
        """A view with the last two axes swapped."""
        return _ops.matrix_transpose(self)

    @property
    def at(self) -> _SubReferences:
        """Inside a kernel, `ref.at[index]` is a reference to `ref[index]`, and loads nothing."""
        return _SubReferences(self)

    def reshape(self, *shape: Ints, copy: bool | None = None) -> Tensor:
        """A view with another shape, as `reshape(2, -1)` or `reshape((2, -1))`."""
        sizes: Any = shape[0] if len(shape) == 1 else shape
        return _ops.reshape(self, sizes, copy=copy)

    def to_device(self, device: str, /, *, stream: None = None) -> Tensor:
        """The array API's name for `to`."""
        return self.to(device)

    def __getitem__(self, index: Index) -> Tensor:
        return _ops.getitem(self, _parts_of(index))

    def __setitem__(self, index: Index, value: Operand | list[Any]) -> None:
        if isinstance(value, (list, tuple)):
            from rondel._creation import asarray  # That module needs this one.

            value = asarray(value, dtype=self.dtype, device=self.device)
        _ops.setitem(self, _parts_of(index), value)

    def __len__(self) -> int:
        shape = self.shape
        if not shape:
            raise InvalidTypeError("a tensor with no axes has no length")
        return int(shape[0])

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: Operand) -> bool:
        return bool(_ops.equal(self, value).any())

    # Reading.

    def numpy(self) -> NDArray[Any]:
        """Computes the tensor, and copies it to a new array. bfloat16 becomes float32."""
        array = _native.read_if_ready(self)
        if array is not None:
            return array
        bits, dtype = self._read_bits()
        if dtype is not _dtypes.bfloat16:
            return bits
        bits = bits.astype(np.uint32)
        bits <<= 16
        return bits.view(np.float32)

    def _read_bits(self) -> tuple[NDArray[Any], DType]:
        scope = current_scope()
        code, _, shape = _native.tensor_spec(scope, self)
        dtype = _dtypes.BY_CODE[code]
        locate_read()
        bits = empty_array(shape, dtype._storage)
        _native.tensor_read(scope, self, bits)
        return bits, dtype

    def tolist(self) -> Any:
        """The elements, as nested lists of Python numbers."""
        return self.numpy().tolist()

    def item(self) -> Any:
        """The only element, as a Python number."""
        return self._only_element("item", InvalidValueError)

    def _only_element(self, caller: str, error: type[Exception]) -> Any:
        if int(self.size) != 1:
            raise error(f"{caller}: expected one element, got shape {self.shape}")
        return self.numpy().item()

    def __bool__(self) -> bool:
        return bool(self._only_element("bool", InvalidValueError))

    def __float__(self) -> float:
        return float(self._only_element("float", InvalidTypeError))

    def __int__(self) -> int:
        return int(self._only_element("int", InvalidTypeError))

    def __index__(self) -> int:
        if self.shape or self.dtype not in _dtypes.INTEGERS:
            got = f"{self.dtype} of shape {self.shape}"
            raise InvalidTypeError(f"only an integer tensor with no axes is an index, got {got}")
        return int(self)

    def __repr__(self) -> str:
        details = f"dtype={self.dtype}"
        if self.device != "cpu":
            details += f", device={self.device!r}"
        try:
            array = self.numpy()
        except JitError:  # It is being traced, and has no value.
            return f"Tensor(shape={self.shape}, {details})"
        if array.size == 0:
            details = f"shape={array.shape}, {details}"
        return f"Tensor({np.array2string(array, separator=', ', prefix='Tensor(')}, {details})"

    def __format__(self, spec: str) -> str:
        return format(self._only_element("format", InvalidTypeError), spec) if spec else repr(self)

    def __copy__(self) -> Tensor:
        return self.clone()

    def __deepcopy__(self, memo: object) -> Tensor:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return from_bits, (*self._read_bits(), _native.device_parse(self.device))

    # Other array libraries.

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is not False:
            return np.asarray(self.numpy(), dtype)
        if self.dtype is _dtypes.bfloat16:
            raise InvalidValueError("NumPy has no bfloat16, so the tensor must be copied")
        if self.__dlpack_device__() != _DLPACK_CPU:
            raise InvalidValueError(f"NumPy cannot share a tensor on {self.device}")
        return np.asarray(np.from_dlpack(self), dtype, copy=False)

    def __array_function__(
        self, function: Callable[..., Any], types: object, args: object, kwargs: object
    ) -> Any:
        """Gives NumPy's functions arrays, which are read-only so that no write is quietly lost."""

        def read(path: _tree.Path, leaf: object) -> object:
            if not isinstance(leaf, Tensor):
                return leaf
            array = leaf.numpy()
            array.flags.writeable = False
            return array

        positional, named = _tree.map_leaves(read, (args, kwargs))
        return function(*positional, **named)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version not in (None, "2021.12", "2022.12", "2023.12", ARRAY_API_VERSION):
            raise InvalidValueError(f"version {api_version!r} of the array API is not supported")
        return sys.modules["rondel"]

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, _, number = self.device.partition(":")
        return (_DLPACK_CUDA, int(number or 0)) if kind == "cuda" else _DLPACK_CPU

    def __dlpack__(
        self,
        /,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Shares the current value, read-only. A consumer from before DLPack 1.0 gets a copy."""
        place = self.__dlpack_device__()
        if dl_device == _DLPACK_CPU != place and copy is not False:
            return self.to("cpu").__dlpack__(stream=stream, max_version=max_version, copy=copy)
        # A GPU's value is complete once it is computed, and so ready for every stream.
        if dl_device not in (None, place) or (stream is not None and place == _DLPACK_CPU):
            raise ExportError(
                f"a tensor on {self.device} can be shared only there, or copied to the CPU, "
                "which has no streams"
            )
        knows_read_only = max_version is not None and max_version[0] >= 1
        if copy is False and not knows_read_only:
            raise ExportError("sharing a tensor's memory needs DLPack 1.0, and copy is False")
        locate_read()
        scope = current_scope()
        shared = _native.tensor_to_dlpack(scope, self)
        if knows_read_only and not copy:
            return shared
        private = _native.tensor_to_dlpack(scope, _native.tensor_from_dlpack(scope, shared))
        return _native.dlpack_as_copy(private, int(knows_read_only))
