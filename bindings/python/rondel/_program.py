"""Compiled programs."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, TypeVar, cast, final

import numpy as np
from numpy.typing import NDArray

from rondel import _dtypes, _native, _nesting
from rondel._conversion import (
    arrange,
    as_array,
    as_input,
    as_word,
    check_output,
    check_writable,
    naming,
)
from rondel._creation import asarray
from rondel._errors import InvalidTypeError, JitError
from rondel._host import dense_bits, empty_array, from_bits
from rondel._profile import Profile, read_profile
from rondel._scope import canceller, compiling, current_scope, jitting
from rondel._spec import Spec, read_specs
from rondel._tensor import Tensor

_R_co = TypeVar("_R_co", covariant=True)
_Path: TypeAlias = "str | os.PathLike[str]"
_Keywords: TypeAlias = "dict[str, object] | None"

_RECORDED: Any = object()


@dataclass(frozen=True)
class Memory:
    """The bytes that a call of a program uses."""

    weights: int  # Captured tensors, and what is prepared from them.
    arena: int  # Intermediates, for each concurrent call.
    outputs: int


@final
class Program(_native.Caller, Generic[_R_co]):
    """A compiled function, from `rd.compile` or `rd.load`. Any number of threads may call it.

    A call takes tensors, arrays and numbers, by position or name, and returns tensors nested as the
    function did.
    """

    _inputs: dict[str, Spec]
    _outputs: dict[str, Spec]
    _structure: object
    _why_unsavable: str | None

    def __new__(
        cls, handle: _native.Handle, structure: object = _RECORDED, why_unsavable: str | None = None
    ) -> Self:
        inputs = read_specs(handle, _native.RD_PROGRAM_INPUTS)
        outputs = read_specs(handle, _native.RD_PROGRAM_OUTPUTS)
        given = structure
        if structure is _RECORDED:
            structure = _nesting.from_nodes(iter(_read_nodes(handle)))
        described = [(name, spec.writable, spec.device == "cpu") for name, spec in inputs.items()]
        nest = _nesting.nester(structure, len(outputs))
        self = super().__new__(cls, handle, described, tuple(outputs), nest)
        self._inputs, self._outputs, self._why_unsavable = inputs, outputs, why_unsavable
        self._structure = given
        return self

    if TYPE_CHECKING:

        def __call__(self, /, *args: object, **kwargs: object) -> _R_co: ...

    @property
    def inputs(self) -> dict[str, Spec]:
        """The inputs in order, by name. Those that take a number are Scalars."""
        return dict(self._inputs)

    @property
    def outputs(self) -> dict[str, Spec]:
        """The outputs in order, by name: the key in the result's dict, or else output0, ..."""
        return dict(self._outputs)

    @property
    def weights(self) -> dict[str, Spec]:
        """The captured tensors, by name. Those that calls write, the state, are `writable`."""
        return read_specs(self._handle, _native.RD_PROGRAM_WEIGHTS)

    @property
    def kernel_count(self) -> int:
        """How many kernels each call runs."""
        return _native.program_count(current_scope(), self._handle, _native.RD_PROGRAM_KERNELS)

    @property
    def batches(self) -> list[int]:
        """How many steps there are in each submission to the thread pool or to a GPU."""
        scope, steps = current_scope(), _native.RD_ATTRIBUTE_BATCH_STEPS
        count = _native.program_count(scope, self._handle, _native.RD_PROGRAM_BATCHES)
        return [_native.program_attribute(scope, self._handle, steps, i) for i in range(count)]

    @property
    def target(self) -> str:
        """What the code was made for, such as "x86-64-v4" or "sm_90"."""
        return _native.program_target(current_scope(), self._handle)

    @property
    def specializes(self) -> bool:
        """Whether it is an ONNX model that is compiled for each value that decides a shape."""
        return bool(_native.program_specializes(self._handle))

    def specialize(self, /, *args: object, **kwargs: object) -> Program[_R_co]:
        """The ordinary program that serves these arguments, which can be saved and inspected.

        It does not take the inputs whose values it has built in.
        """
        if not self.specializes:
            return self
        inputs = self._host_inputs(arrange("input", self._inputs, args, kwargs))
        return Program(_native.program_specialize(self._handle, inputs))

    def output_shapes(self, /, **sizes: int) -> dict[str, tuple[int, ...]]:
        """The shape of each output, given each symbolic dim's value by name. Runs nothing."""
        specs = _native.program_size_outputs_for(
            self._handle, "\n".join(sizes), list(sizes.values()), [None] * len(self._outputs)
        )
        return {name: spec[2] for name, spec in zip(self._outputs, specs, strict=True)}

    def memory(self, /, **sizes: int) -> Memory:
        """The bytes that a call uses, given each symbolic dim's value by name. Runs nothing.

        A dim that is itself an input may be left out, and then counts as its upper bound.
        """
        names, values = "\n".join(sizes), list(sizes.values())
        return Memory(*_native.program_memory_for(self._handle, names, values))

    def free_intermediates(self) -> None:
        """Frees the arenas that no call is using. The next call makes one again."""
        _native.program_free_intermediates(self._handle)

    def weight_tensors(self) -> dict[str, Tensor]:
        """The tensors that `weights` describes. Calls see writes to them."""
        tensors = _native.program_weights(current_scope(), self._handle)
        return dict(zip(self.weights, tensors, strict=True))

    def replace_weights(self, weights: Mapping[str, Tensor | NDArray[Any]], /) -> None:
        """Gives some of `weights` new values, all at once, and compiles nothing.

        Each call sees either all the old values or all the new. The tensors that a compiled program
        captured get the values too.
        """
        if not isinstance(weights, Mapping):
            raise InvalidTypeError(
                f"replace_weights: expected a dict, got {type(weights).__name__}"
            )
        _refuse_in_capture("replace_weights")
        part = _native.RD_PROGRAM_WEIGHTS
        indices = [_native.program_find(self._handle, part, name) for name in weights]
        arrays: list[_native._Array] = []
        for name, value in weights.items():
            with naming("weight", name):
                arrays.append(as_array(value if isinstance(value, np.ndarray) else asarray(value)))
        _native.program_replace_weights(self._handle, (indices, arrays))

    def manual_seed(self, seed: int, /) -> None:
        """Restarts the program's random sequence.

        A loaded program has a generator of its own. A compiled one shares the process's.
        """
        _refuse_in_capture("a program's manual_seed")
        _native.program_manual_seed(self._handle, operator.index(seed))

    def save(self, path: _Path, /, *, targets: str | Iterable[str] | None = None) -> None:
        """Writes the program, with its weights and its current state, for `rd.load`.

        Args:
            targets: Names such as "x86-64-v3" and "sm_90". By default both CPU levels, and the GPU
                of a program whose tensors are on one.
        """
        if self._why_unsavable is not None:
            raise InvalidTypeError(f"save: {self._why_unsavable}")
        if isinstance(targets, Iterable) and not isinstance(targets, str):
            targets = ",".join(map(str, targets))
        _native.program_save(current_scope(), self._handle, _encode_path("save", path), targets)

    def profile(self, /, *args: object, runs: int = 0, **kwargs: object) -> Profile:
        """Times each step of a call. It works on copies of the state and of writable arguments.

        Args:
            runs: How many calls to time. By default, as many as fit in a fifth of a second. An
                input that is itself named `runs` goes by position.
        """
        inputs = self._host_inputs(arrange("input", self._inputs, args, kwargs))
        return read_profile(_native.program_profile(self._handle, inputs, runs))

    def draw_graph(self) -> str:
        """The graph, in Graphviz's DOT."""
        return _native.program_draw_graph(current_scope(), self._handle)

    def draw_memory(self, /, **sizes: int) -> str:
        """The memory plan in SVG, with the dims given as for `memory`."""
        names, values = "\n".join(sizes), list(sizes.values())
        return _native.program_draw_memory(current_scope(), self._handle, names, values)

    def code(self, target: str | None = None) -> str:
        """The kernels' assembly for a target, which this machine need not be able to run."""
        return _native.program_code(current_scope(), self._handle, target)

    def close(self) -> None:
        """Frees the program once the calls in progress finish, whatever still refers to it.

        Later uses raise ClosedError. Closing it again does nothing.
        """
        _native.program_close(self._handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __str__(self) -> str:
        return _native.program_text(current_scope(), self._handle)

    def __repr__(self) -> str:
        return f"<rondel.Program ({', '.join(self._inputs)}) -> ({', '.join(self._outputs)})>"

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds what `save` writes, the load options, and the types of the result."""
        nesting = () if self._structure is _RECORDED else (self._structure, self._why_unsavable)
        return _unpickle, (_native.program_pickle(self._handle), *nesting)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    # The native calls leave to these whatever needs converting, and mistakes.

    def _convert_and_call(self, args: Sequence[object], kwargs: _Keywords) -> tuple[Tensor, ...]:
        values = arrange("input", self._inputs, args, kwargs or {})
        if self._writes(values, Tensor) or not self._writes(values, np.ndarray):
            return self._call_on_tensors(values)
        _refuse_in_capture("a write to an array")
        inputs = self._host_inputs(values)
        sized = self._size_outputs(inputs)
        arrays = [empty_array(shape, _dtypes.BY_CODE[code]._storage) for code, _, shape in sized]
        outputs: list[_native._Array] = list(zip(sized, arrays, strict=True))
        _native.program_run_until(self._handle, canceller.get(), inputs, outputs)
        return tuple(
            from_bits(array, _dtypes.BY_CODE[code], device)
            for (code, device, _), array in zip(sized, arrays, strict=True)
        )

    def _read_each(self, tensors: Sequence[Tensor]) -> tuple[NDArray[Any], ...]:
        return tuple(tensor.numpy() for tensor in tensors)

    def _convert_and_run(self, args: Sequence[Any], kwargs: _Keywords) -> None:
        outputs, *listed = args
        values = arrange("input", self._inputs, listed, kwargs or {})
        if isinstance(outputs, Mapping):
            arrays = arrange("output", self._outputs, (), outputs)
        else:
            outputs = outputs if isinstance(outputs, (list, tuple)) else (outputs,)
            arrays = arrange("output", self._outputs, outputs, {})
        on_tensors = self._writes(values, Tensor)
        inputs = self._host_inputs(values, read=not on_tensors)
        sized = self._size_outputs(inputs)
        for (name, spec), (*_, shape), array in zip(
            self._outputs.items(), sized, arrays, strict=True
        ):
            with naming("output", name):
                check_output(array, spec, shape)
        if not on_tensors:
            outputs = list(zip(sized, arrays, strict=True))
            _native.program_run_until(self._handle, canceller.get(), inputs, outputs)
            return
        for tensor, array in zip(self._call_on_tensors(values), arrays, strict=True):
            _native.tensor_read(current_scope(), tensor, cast("Any", array))

    def _writes(self, values: Sequence[object], kind: type) -> bool:
        pairs = zip(self._inputs.values(), values, strict=True)
        return any(spec.writable and isinstance(value, kind) for spec, value in pairs)

    def _call_on_tensors(self, values: Sequence[Any]) -> tuple[Tensor, ...]:
        """A writable array is copied to a tensor and back, since no tensor can be host memory."""
        words: list[Any] = []
        written = []
        for index, ((name, spec), value) in enumerate(
            zip(self._inputs.items(), values, strict=True)
        ):
            with naming("input", name):
                if spec.writable and isinstance(value, np.ndarray):
                    _refuse_in_capture("a write to an array")
                    check_writable(value, [*values[:index], *values[index + 1 :]])
                    written.append(index)
                words.append(as_word(value, spec))
        results = _native.program_call_words(current_scope(), self._handle, tuple(words))
        for index in written:
            _native.tensor_read(current_scope(), words[index], dense_bits(values[index])[0])
        return results

    def _host_inputs(self, values: Sequence[object], read: bool = True) -> list[_native._Input]:
        inputs = []
        for (name, spec), value in zip(self._inputs.items(), values, strict=True):
            with naming("input", name):
                inputs.append(as_input(value, spec, read))
        return inputs

    def _size_outputs(self, inputs: list[_native._Input]) -> tuple[_native._LiteralSpec, ...]:
        return _native.program_size_outputs(self._handle, inputs, [None] * len(self._outputs))


def load(
    path: _Path,
    /,
    *,
    device: str = "cpu",
    threads: int | None = None,
    max_concurrency: int | None = None,
    memory_limit: int | None = None,
    max_target: str | None = None,
    copy_weights: bool = False,
    fresh_seed: bool = False,
) -> Program[Any]:
    """Loads a saved program. The file holds native code, so trust it as you would a library.

    The program has its own copy of the saved state. That includes the random generator, which
    `rd.manual_seed` does not reach: see `fresh_seed` and `Program.manual_seed`.

    Args:
        device: A GPU to run on. By default the program stays on the devices that it had.
        threads: The most that one call uses.
        max_concurrency: Calls beyond this many wait.
        memory_limit: A call whose `memory` adds up to more bytes fails before it does any work.
        max_target: Uses no code above this CPU level.
        copy_weights: Reads the file rather than mapping it. A mapped file may be deleted or saved
            over while the program lives, but not changed in place.
        fresh_seed: Gives each load, unpickled copy and forked child random numbers of its own.
    """
    limits = threads or 0, max_concurrency or 0, memory_limit or 0
    options = (
        _native.device_parse(device),
        *limits,
        max_target,
        bool(copy_weights),
        bool(fresh_seed),
    )
    return Program(_native.program_load(_encode_path("load", path), options))


def _unpickle(data: bytes, *nesting: Any) -> Program[Any]:
    return Program(_native.program_unpickle(data), *nesting)


def _encode_path(function: str, path: object) -> bytes:
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise InvalidTypeError(f"{function}: expected a path, got {type(path).__name__}")
    return os.fsencode(path)


def _refuse_in_capture(what: str) -> None:
    if compiling.get() or jitting.get():
        raise JitError(f"{what} cannot be recorded by jit or compile; write to a tensor instead")


def _read_nodes(handle: _native.Handle) -> list[_nesting.Node]:
    scope, part = current_scope(), _native.RD_PROGRAM_NODES
    return [
        (
            _native.program_attribute(scope, handle, _native.RD_ATTRIBUTE_NODE_KIND, i),
            _native.program_attribute(scope, handle, _native.RD_ATTRIBUTE_NODE_VALUE, i),
            _native.program_name(scope, handle, part, i),
        )
        for i in range(_native.program_count(scope, handle, part))
    ]
