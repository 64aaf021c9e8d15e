"""Compiled programs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, final

import numpy as np
from numpy.typing import NDArray

from rondel import _native, _tree
from rondel._creation import asarray
from rondel._dim import Dim
from rondel._errors import Error, InvalidTypeError, InvalidValueError
from rondel._host import dense_bits, from_bits
from rondel._scope import current_scope
from rondel._spec import Spec
from rondel._tensor import Tensor

_R_co = TypeVar("_R_co", covariant=True)
_Item = TypeVar("_Item")


class Output:
    """Stands for one of a program's outputs in the structure of its result."""

    def __init__(self, index: int) -> None:
        self.index = index


@dataclass(frozen=True)
class Memory:
    """The bytes that a call of a program uses."""

    weights: int  # Captured tensors, and what is prepared from them.
    arena: int  # Intermediates, for each concurrent call.
    outputs: int


@final
class Program(Generic[_R_co]):
    """A compiled function, which `rd.compile` makes. Any number of threads may call it at once."""

    def __init__(self, handle: _native.Handle, structure: object) -> None:
        self._handle = handle
        self._structure = structure
        self._inputs = self._read_specs(_native.RD_PROGRAM_INPUTS)
        self._outputs = self._read_specs(_native.RD_PROGRAM_OUTPUTS)
        self._devices = [spec._to_native()[1] for spec in self._inputs.values()]
        self._unsized_outputs: list[_native._Array] = [((0, 0, ()), None)] * len(self._outputs)

    @property
    def inputs(self) -> dict[str, Spec]:
        """The inputs in order, by name."""
        return dict(self._inputs)

    @property
    def outputs(self) -> dict[str, Spec]:
        """The outputs in order, by name: the key in the result's dict, or else output0, ..."""
        return dict(self._outputs)

    @property
    def kernel_count(self) -> int:
        """How many kernels each call runs."""
        return _native.program_count(current_scope(), self._handle, _native.RD_PROGRAM_KERNELS)

    def __call__(self, /, *args: object, **kwargs: object) -> _R_co:
        """Runs on tensors or arrays, by position or name. Returns tensors, nested as `f` did."""
        if kwargs or len(args) != len(self._inputs):
            args = _arrange("input", self._inputs, args, kwargs)
        inputs = [x if type(x) is Tensor else self._input_tensor(i, x) for i, x in enumerate(args)]
        outputs = _native.program_call(current_scope(), self._handle, inputs)
        result: Any
        if type(self._structure) is Output:
            result = outputs[0]
        else:
            result = _tree.map_leaves(
                lambda _, leaf: outputs[leaf.index] if type(leaf) is Output else leaf,
                self._structure,
            )
        return result  # type: ignore[no-any-return]

    def run_into(
        self,
        outputs: NDArray[Any] | Sequence[NDArray[Any]] | Mapping[str, NDArray[Any]],
        /,
        *args: object,
        **kwargs: object,
    ) -> None:
        """Runs on arrays, and writes to the caller's. Dense inputs are not copied.

        Args:
            outputs: One array, a list in the order of `outputs`, or a dict by name. Each is dense,
                has its output's dtype and shape, and overlaps no other array. An array of uint16
                takes the bits of a bfloat16 output.
        """
        if kwargs or len(args) != len(self._inputs):
            args = _arrange("input", self._inputs, args, kwargs)
        inputs = [self._input_array(i, x) for i, x in enumerate(args)]
        if isinstance(outputs, Mapping):
            arrays = _arrange("output", self._outputs, (), outputs)
        else:
            listed: Any = outputs if isinstance(outputs, (list, tuple)) else (outputs,)
            arrays = _arrange("output", self._outputs, listed, {})
        specs = _native.program_size_outputs(self._handle, inputs, self._unsized_outputs)
        for (name, output), spec, array in zip(self._outputs.items(), specs, arrays, strict=True):
            _check_output(name, output, spec[2], array)
        _native.program_run(self._handle, inputs, list(zip(specs, arrays, strict=True)))

    def output_shapes(self, /, **sizes: int) -> dict[str, tuple[int, ...]]:
        """The shape of each output, given each symbolic dim's value by name. Runs nothing."""
        inputs = self._sized_inputs(sizes)
        specs = _native.program_size_outputs(self._handle, inputs, self._unsized_outputs)
        return {name: spec[2] for name, spec in zip(self._outputs, specs, strict=True)}

    def memory(self, /, **sizes: int) -> Memory:
        """The bytes that a call uses, given each symbolic dim's value by name. Runs nothing."""
        return Memory(*_native.program_memory(self._handle, self._sized_inputs(sizes)))

    def code(self, target: str | None = None) -> str:
        """The kernels' assembly for a target, which this machine need not be able to run."""
        return _native.program_code(current_scope(), self._handle, target)

    def __str__(self) -> str:
        return _native.program_text(current_scope(), self._handle)

    def __repr__(self) -> str:
        return f"<rondel.Program ({', '.join(self._inputs)}) -> ({', '.join(self._outputs)})>"

    def _read_specs(self, part: int) -> dict[str, Spec]:
        scope = current_scope()
        return {
            _native.program_name(scope, self._handle, part, i): Spec._from_native(
                _native.program_spec(scope, self._handle, part, i)
            )
            for i in range(_native.program_count(scope, self._handle, part))
        }

    def _input_tensor(self, index: int, value: object) -> Tensor:
        try:
            if type(value) is np.ndarray:
                return from_bits(*dense_bits(value), self._devices[index])
            return asarray(value, device=_native.device_name(self._devices[index]))
        except Error as error:
            raise self._naming_input(index, error) from None

    def _input_array(self, index: int, value: object) -> _native._Array:
        if not isinstance(value, np.ndarray):
            tensor = self._input_tensor(index, value)
            bits, dtype = tensor._read_bits()
        else:
            try:
                bits, dtype = dense_bits(value)
            except Error as error:
                raise self._naming_input(index, error) from None
        if not bits.flags.aligned:
            bits = bits.copy()
        return (dtype._code, self._devices[index], bits.shape), bits

    def _naming_input(self, index: int, error: Error) -> Error:
        return type(error)(f"input {list(self._inputs)[index]!r}: {error}")

    def _sized_inputs(self, sizes: Mapping[str, int]) -> list[_native._Array]:
        scope = current_scope()
        unused = set(sizes)

        def evaluate(dim: int | Dim) -> int:
            for name, value in sizes.items():
                text = str(dim)
                dim = _native.dim_substitute(scope, dim, name, value)
                if str(dim) != text:
                    unused.discard(name)
            if isinstance(dim, Dim):
                raise InvalidTypeError(f"the value of {dim} is missing; got {dict(sizes)}")
            return dim

        specs = [spec._to_native() for spec in self._inputs.values()]
        inputs: list[_native._Array] = [
            ((dtype, device, tuple(map(evaluate, shape))), None) for dtype, device, shape in specs
        ]
        if unused:
            raise InvalidTypeError(f"no input of the program has a dim named {min(unused)!r}")
        return inputs


def _arrange(
    role: str, names: Mapping[str, Spec], listed: Sequence[_Item], named: Mapping[str, _Item]
) -> tuple[_Item, ...]:
    """Puts values that came by position or by name in the order of `names`."""
    if len(listed) == len(names) and not named:
        return tuple(listed)
    expected = f"the program's {role}s are ({', '.join(names)})"
    if len(listed) > len(names):
        raise InvalidTypeError(f"got {len(listed)} {role}s, but {expected}")
    values = dict(zip(names, listed, strict=False))
    for name, value in named.items():
        if name not in names:
            raise InvalidTypeError(f"got an unknown {role} {name!r}; {expected}")
        if name in values:
            raise InvalidTypeError(f"got the {role} {name!r} twice")
        values[name] = value
    for name in names:
        if name not in values:
            raise InvalidTypeError(f"the {role} {name!r} is missing; {expected}")
    return tuple(values[name] for name in names)


def _check_output(name: str, spec: Spec, shape: tuple[int, ...], array: object) -> None:
    if not isinstance(array, np.ndarray):
        raise InvalidTypeError(f"output {name!r}: expected an array, got {type(array).__name__}")
    if array.dtype != spec.dtype._storage:
        raise InvalidTypeError(
            f"output {name!r}: expected {spec.dtype._storage}, got {array.dtype}"
        )
    if array.shape != shape:
        raise InvalidValueError(f"output {name!r}: expected shape {shape}, got {array.shape}")
    if not array.flags.carray:
        raise InvalidValueError(f"output {name!r}: expected a writable, aligned, row-major array")
