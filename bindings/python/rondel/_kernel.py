"""Kernels that users write: a body that runs at each step of a grid, on references to memory."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import numpy as np

from rondel import _native, _ops
from rondel._arguments import choice_code
from rondel._control import check_callable, record_region
from rondel._creation import asarray
from rondel._dim import Dim
from rondel._errors import InvalidTypeError, InvalidValueError
from rondel._scope import current_scope, run_located
from rondel._spec import Spec
from rondel._tensor import Tensor

if TYPE_CHECKING:
    from rondel._typing import Int, Ints, TensorLike

Grid: TypeAlias = "Int | Tensor | Sequence[Int | Tensor]"
Blocks: TypeAlias = "Block | Sequence[Block | None] | None"
Outputs: TypeAlias = "Spec | TensorLike | Sequence[Spec | TensorLike] | None"


@dataclass(frozen=True, init=False)
class Block:
    """The part of an array that a step sees. A size of None is 1, and drops its axis.

    `index_map` takes the step's index along each axis of the grid, and gives the block's index
    along each axis of the array. Without one, every step sees the first block.
    """

    shape: tuple[int | Dim | None, ...]
    index_map: Callable[..., Grid] | None

    def __init__(
        self, shape: Int | Sequence[Int | None], index_map: Callable[..., Grid] | None = None
    ) -> None:
        sizes = _as_tuple(shape)
        if not all(size is None or isinstance(size, (int, np.integer, Dim)) for size in sizes):
            raise InvalidTypeError(f"Block: sizes must be integers, dims or None, got {shape!r}")
        if index_map is not None:
            check_callable("Block", index_map)
        vars(self).update(shape=sizes, index_map=index_map)


@dataclass(frozen=True, init=False)
class Semaphore:
    """In a kernel's scratch, a semaphore for asynchronous copies, or an array of them."""

    shape: tuple[int | Dim, ...]

    def __init__(self, shape: Ints = ()) -> None:
        vars(self).update(shape=Spec(shape).shape)


@dataclass(frozen=True)
class Check:
    """Has the checker run a kernel, on the CPU. A finding is a KernelCheckError.

    Attributes:
        races: Whether two accesses that nothing orders, one of them a write, are a finding.
        copies: When an asynchronous copy moves its data.
        uninitialized: What a load gives from memory that nothing wrote. For integers, "nan" is the
            largest value.
        skip_floating_point: Runs no float arithmetic, and makes its results infinity.
        seed: Of the order in which parallel steps run.
    """

    races: bool = True
    copies: Literal["on_wait", "on_start"] = "on_wait"
    uninitialized: Literal["error", "nan", "zero"] = "error"
    skip_floating_point: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        self._to_native()

    def _to_native(self) -> tuple[bool, int, int, bool, int]:
        return (
            not self.races,
            choice_code("Check", "copies", self.copies, ("on_wait", "on_start")),
            choice_code("Check", "uninitialized", self.uninitialized, ("error", "nan", "zero")),
            bool(self.skip_floating_point),
            self.seed,
        )


@dataclass(frozen=True, eq=False)
class AsyncCopy:
    """A copy between two references. Until its wait, it may be using both."""

    source: Tensor
    destination: Tensor
    semaphore: Tensor

    def start(self) -> None:
        """Begins the copy."""
        _ops.start_copy(self.source, self.destination, self.semaphore)

    def wait(self) -> None:
        """Waits for the oldest unfinished copy of the semaphore."""
        _ops.wait_copy(self.semaphore)


def async_copy(source: Tensor, destination: Tensor, semaphore: Tensor, /) -> AsyncCopy:
    """Describes a copy inside a kernel. Nothing happens before its `start()`."""
    return AsyncCopy(source, destination, semaphore)


def ds(start: Int | Tensor, size: Int, /) -> slice:
    """The slice of `size` elements from `start`, which inside a kernel may be a tensor."""
    first: Any = start
    return slice(first, first + size)


@dataclass(frozen=True)
class _Kernel:
    body: Callable[..., object]
    outputs: tuple[Spec, ...]
    gives_tuple: bool
    grid: Grid | Callable[..., Grid]
    in_blocks: Block | tuple[Block | None, ...] | None
    out_blocks: Block | tuple[Block | None, ...] | None
    parallel: tuple[int, ...]
    scratch: tuple[Spec | Semaphore, ...]
    initial: dict[int, int]  # By output, the input that it starts as.
    writes: tuple[int, ...]
    constants: dict[str, object]
    check: Check | None


@overload
def kernel(
    body: Callable[..., object],
    /,
    out: Outputs = None,
    *,
    grid: Grid | Callable[..., Grid] = (),
    in_blocks: Blocks = None,
    out_blocks: Blocks = None,
    parallel: int | Iterable[int] = (),
    scratch: Sequence[Spec | Semaphore] = (),
    aliases: Mapping[int, int] | None = None,
    writes: int | Iterable[int] = (),
    constants: Mapping[str, object] | None = None,
    check: Check | None = None,
) -> Callable[..., Any]: ...
@overload
def kernel(**options: Any) -> Callable[[Callable[..., object]], Callable[..., Any]]: ...
def kernel(
    body: Callable[..., object] | None = None, /, out: Outputs = None, **options: Any
) -> Any:
    """Makes a function of tensors, which runs `body` at each step of a grid.

    The body takes a reference to each input, then to each output, then to each item of `scratch`.
    Indexing a reference loads, and assigning to it stores. Without `body`, this is a decorator.

    Args:
        out: A Spec or an example for the result, a list of them for a tuple, or None.
        grid: The number of steps along each axis: integers, dims or tensors of one integer. Or a
            function that gives them, and takes constants by their names or all in one dict.
        in_blocks: A Block for each input, or one for all. None stands for the whole array.
        out_blocks: The same, for the outputs.
        parallel: The axes whose steps may run in any order, or at once.
        scratch: Uninitialised memory and semaphores, which last from step to step.
        aliases: {i: j} starts output j as input i, in its memory if nothing needs the old values.
        writes: The inputs that the body may change.
        constants: Keyword arguments for the body. Other values make another kernel.
        check: Has the checker run the kernel.
    """
    if body is None:
        return functools.partial(kernel, out=out, **options)
    check_callable("kernel", body)
    # A guard can see into a partial and a record, but not into a closure of Rondel's.
    call = functools.partial(_call, _describe(body, out, **options))
    vars(call).update(__name__=_name_of(body), __doc__=getattr(body, "__doc__", None))
    return call


def _describe(
    body: Callable[..., object],
    out: Outputs,
    *,
    grid: Grid | Callable[..., Grid] = (),
    in_blocks: Blocks = None,
    out_blocks: Blocks = None,
    parallel: int | Iterable[int] = (),
    scratch: Sequence[Spec | Semaphore] = (),
    aliases: Mapping[int, int] | None = None,
    writes: int | Iterable[int] = (),
    constants: Mapping[str, object] | None = None,
    check: Check | None = None,
    **unknown: object,
) -> _Kernel:
    if unknown:
        raise InvalidTypeError(f"kernel: there is no option {next(iter(unknown))!r}")
    for name, value, kind in (
        ("check", check, Check),
        ("aliases", aliases, Mapping),
        ("constants", constants, Mapping),
    ):
        if value is not None and not isinstance(value, kind):
            raise InvalidTypeError(f"kernel: {name} must be a {kind.__name__}, got {value!r}")
    aliases = aliases or {}
    sources, targets = _positions("aliases", aliases), _positions("aliases", aliases.values())
    if len(set(targets)) < len(targets):
        raise InvalidValueError("kernel: aliases gives one output two inputs")
    return _Kernel(
        body=body,
        outputs=() if out is None else tuple(_as_spec("out", item) for item in _as_tuple(out)),
        gives_tuple=isinstance(out, (tuple, list)),
        grid=grid if callable(grid) else _as_tuple(grid),
        in_blocks=_as_blocks("in_blocks", in_blocks),
        out_blocks=_as_blocks("out_blocks", out_blocks),
        parallel=_positions("parallel", parallel),
        scratch=tuple(
            item if isinstance(item, Semaphore) else _as_spec("scratch", item)
            for item in _as_tuple(scratch)
        ),
        initial=dict(zip(targets, sources, strict=True)),
        writes=_positions("writes", writes),
        constants=dict(constants or {}),
        check=check,
    )


def _call(call: _Kernel, /, *arguments: object) -> Tensor | tuple[Tensor, ...] | None:
    scope, inputs, grid = current_scope(), _as_inputs(arguments), _grid_of(call)
    _check_range("parallel", call.parallel, len(grid), "axes in the grid")
    _check_range("writes", call.writes, len(inputs), "inputs")
    _check_range("aliases", call.initial.values(), len(inputs), "inputs")
    _check_range("aliases", call.initial, len(call.outputs), "outputs")
    blocks = (
        *_one_each("in_blocks", call.in_blocks, len(inputs), "inputs"),
        *_one_each("out_blocks", call.out_blocks, len(call.outputs), "outputs"),
    )
    names = iter(_reference_names(call, len(blocks) + len(call.scratch)))

    def record() -> None:
        for axis, size in enumerate(grid):
            _native.kernel_axis(scope, size, axis in call.parallel)
        refs = [
            _native.kernel_input(scope, next(names), tensor, i in call.writes)
            for i, tensor in enumerate(inputs)
        ]
        for j, spec in enumerate(call.outputs):
            initial = inputs[call.initial[j]] if j in call.initial else None
            refs.append(_native.kernel_output(scope, next(names), spec._to_native(), initial))
        for item in call.scratch:
            add = _native.kernel_scratch if isinstance(item, Spec) else _native.kernel_semaphores
            spec = item if isinstance(item, Spec) else Spec(item.shape)
            refs.append(add(scope, next(names), spec._to_native()))
        step = [_ops.program_id(axis) for axis in range(len(grid))]
        for i, block in enumerate(blocks):
            if block is not None:
                refs[i] = _block_at(step, block, refs[i])
        result = call.body(*refs, **call.constants)
        # `assign` gives its tensor, so a lambda that stores may return a reference.
        if result is not None and not any(result is ref for ref in refs):
            raise InvalidTypeError("kernel: the body must store its results, and return nothing")

    name, check = _name_of(call.body), call.check._to_native() if call.check else None
    record_region(
        scope, lambda: _native.kernel_begin(scope, name, check), lambda _: run_located(record)
    )
    results = _native.kernel_end(scope)
    return results if call.gives_tuple else next(iter(results), None)


def _block_at(step: Sequence[Tensor], block: Block, whole: Tensor) -> Tensor:
    index = (0,) * len(block.shape)
    if block.index_map is not None:
        if not _accepts(block.index_map, *step):
            raise InvalidTypeError(
                f"kernel: an index map must take one index for each of the grid's {len(step)} axes"
            )
        index = _as_tuple(block.index_map(*step))
    parts = (part if isinstance(part, Tensor) else _ops.full((), part) for part in index)
    return _ops.block_of(whole, [-1 if size is None else size for size in block.shape], *parts)


def _as_inputs(arguments: Sequence[object]) -> list[Tensor]:
    """Host data goes where the tensors are. It is copied, so a write to it would be lost."""
    device = next((x.device for x in arguments if isinstance(x, Tensor) and x.shape), None)
    inputs = [x if isinstance(x, Tensor) else asarray(x, device=device) for x in arguments]
    for argument, tensor in zip(arguments, inputs, strict=True):
        if argument is not tensor:
            _native.tensor_make_read_only(current_scope(), tensor)
    return inputs


def _grid_of(call: _Kernel) -> tuple[Any, ...]:
    if not callable(call.grid):
        return _as_tuple(call.grid)
    parameters = inspect.signature(call.grid).parameters
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    named = {name: x for name, x in call.constants.items() if takes_all or name in parameters}
    if _accepts(call.grid, **named):
        return _as_tuple(call.grid(**named))
    if not _accepts(call.grid, call.constants):
        raise InvalidTypeError(
            f"kernel: the grid takes ({', '.join(parameters)}), "
            f"but the constants are ({', '.join(call.constants)})"
        )
    return _as_tuple(call.grid(dict(call.constants)))


def _reference_names(call: _Kernel, count: int) -> list[str | None]:
    try:
        bound = inspect.signature(call.body).bind(*range(count), **call.constants)
    except TypeError as error:
        raise InvalidTypeError(
            f"kernel: {_name_of(call.body)} is given {count} references, to its inputs, outputs "
            f"and scratch, and the constants ({', '.join(map(str, call.constants))}): {error}"
        ) from None
    named = (n for n in bound.arguments if bound.signature.parameters[n].kind in _BY_POSITION)
    return [*named, *[None] * count][:count]


_BY_POSITION = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def _accepts(function: Callable[..., object], /, *args: object, **kwargs: object) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _name_of(body: object) -> str:
    while isinstance(body, functools.partial):
        body = body.func
    return str(getattr(body, "__name__", type(body).__name__))


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, (tuple, list)) else (value,)


def _as_spec(option: str, value: object) -> Spec:
    if isinstance(value, Spec):
        return value
    if isinstance(value, Tensor):
        return Spec(value.shape, value.dtype, device=value.device)
    if isinstance(value, np.ndarray):
        return Spec(value.shape, value.dtype)
    raise InvalidTypeError(f"kernel: {option} takes specs or examples, not {type(value).__name__}")


def _as_blocks(option: str, blocks: Blocks) -> Block | tuple[Block | None, ...] | None:
    for block in _as_tuple(blocks):
        if block is not None and not isinstance(block, Block):
            raise InvalidTypeError(f"kernel: {option} takes Blocks, not {type(block).__name__}")
    return blocks if blocks is None or isinstance(blocks, Block) else tuple(blocks)


def _one_each(
    option: str, blocks: Block | tuple[Block | None, ...] | None, count: int, what: str
) -> tuple[Block | None, ...]:
    if not isinstance(blocks, tuple):
        return (blocks,) * count
    if len(blocks) != count:
        raise InvalidValueError(f"kernel: {len(blocks)} {option} for {count} {what}")
    return blocks


def _positions(option: str, given: int | Iterable[int]) -> tuple[int, ...]:
    items = tuple(given) if isinstance(given, Iterable) else (given,)
    for item in items:
        if isinstance(item, bool) or not isinstance(item, (int, np.integer)):
            raise InvalidTypeError(f"kernel: {option} takes positions, such as 0, not {item!r}")
    return tuple(map(operator.index, items))


def _check_range(option: str, positions: Iterable[int], count: int, what: str) -> None:
    for position in positions:
        if not 0 <= position < count:
            raise InvalidValueError(f"kernel: {option} names {position}, of {count} {what}")
