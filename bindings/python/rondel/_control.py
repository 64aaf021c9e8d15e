"""Branches, loops and vmap, which record a function as a region of the graph."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar, overload

import numpy as np

from rondel import _native, _ops, _tree
from rondel._creation import asarray
from rondel._dim import Dim
from rondel._errors import Error, InvalidTypeError, InvalidValueError
from rondel._scope import current_scope
from rondel._tensor import Tensor

_R = TypeVar("_R")
_S = TypeVar("_S")
# The keys, indices and fields that lead to a leaf.
_Place: TypeAlias = tuple[Any, ...]
Axes: TypeAlias = "int | None | Sequence[Axes] | Mapping[Any, Axes]"


def cond(
    pred: Tensor | bool, if_true: Callable[..., _R], if_false: Callable[..., _R], /, *operands: Any
) -> _R:
    """Gives `if_true(*operands)` if `pred` holds, and else `if_false(*operands)`.

    Both are called once, to record them, and only the one that is taken runs. They may read and
    write any tensors, and give tensors or numbers, nested alike. The results are new tensors.
    """
    check_callable("cond", if_true, if_false)
    scope, flag = current_scope(), asarray(pred)

    def branches(_: object) -> tuple[_R, list[Tensor]]:
        result = if_true(*operands)
        first = _flatten("cond", result, flag.device)
        _native.cond_else(scope, list(first.values()))
        second = _flatten("cond", if_false(*operands), flag.device)
        return result, _in_order_of(first, second, "cond: the true branch", "the false one")

    result, tensors = record_region(scope, lambda: _native.cond_begin(scope, flag), branches)
    return _unflatten(result, _native.cond_end(scope, tensors))


def while_loop(test: Callable[[_S], Tensor | bool], body: Callable[[_S], _S], state: _S, /) -> _S:
    """Does `while test(state): state = body(state)`, and gives the last state.

    The state is nested tensors and numbers, which keep their dtypes and shapes. The body gets
    copies of them, which it may write in place, and it may read and write any other tensor. To
    record the loop, `body` is called once and `test` twice.
    """
    check_callable("while_loop", test, body)
    scope, tensors = current_scope(), _tree.find_leaves(state, Tensor)
    device = tensors[0].device if tensors else "cpu"
    first = _flatten("while_loop", state, device)
    enters = asarray(test(_unflatten(state, list(first.values()))))

    def trip(copies: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        given = _flatten("while_loop", body(_unflatten(state, copies)), device)
        following = _in_order_of(first, given, "while_loop: the state", "the body's result")
        return asarray(test(_unflatten(state, following))), following

    ending = record_region(
        scope, lambda: _native.while_begin(scope, enters, list(first.values())), trip
    )
    return _unflatten(state, _native.while_end(scope, *ending))


@overload
def when(pred: Tensor | bool, /) -> Callable[[Callable[[], object]], None]: ...
@overload
def when(pred: Tensor | bool, body: Callable[[], object], /) -> None: ...
def when(pred: Tensor | bool, body: Callable[[], object] | None = None, /) -> object:
    """Does `if pred: body()`, for the body's writes. Without `body`, this is a decorator."""
    if body is None:
        return functools.partial(when, pred)
    check_callable("when", body)

    def run() -> None:
        body()

    if not isinstance(pred, (bool, np.bool_)):
        cond(pred, run, lambda: None)
    elif pred:
        run()
    return None


def fori_loop(
    lower: int | Dim | Tensor,
    upper: int | Dim | Tensor,
    body: Callable[[Tensor, _S], _S],
    init: _S,
    /,
) -> _S:
    """Does `for i in range(lower, upper): init = body(i, init)`, as a `while_loop`.

    The body is called once, with a tensor as `i`. Pass None as `init` if there is no state.
    """
    check_callable("fori_loop", body)
    tensors = _tree.find_leaves((init, lower, upper), Tensor)
    device = tensors[0].device if tensors else None
    first = lower if isinstance(lower, Tensor) else _ops.full((), lower, device=device)

    def trip(state: tuple[_S, Tensor]) -> tuple[_S, Tensor]:
        following = state[1] + 1  # First, as the body may write to its copy of `i`.
        return body(state[1], state[0]), following

    return while_loop(lambda state: state[1] < upper, trip, (init, first))[0]


def vmap(
    function: Callable[..., _R], /, in_axes: Axes = 0, out_axes: Axes = 0
) -> Callable[..., _R]:
    """Makes a function for one example do what a loop over many would, writes and draws included.

    Args:
        in_axes: The axis along which each positional argument holds its examples, or None for one
            that they share. A tuple has an item for each argument, and may nest as that does.
            Keyword arguments are shared.
        out_axes: The axis along which the results are stacked, given in the same way.
    """
    check_callable("vmap", function)
    # A guard can see into a partial, but not into a closure of Rondel's.
    mapped = functools.partial(_call_mapped, function, in_axes, out_axes)
    return functools.update_wrapper(mapped, function, updated=())


def _call_mapped(
    function: Callable[..., _R], in_axes: Axes, out_axes: Axes, /, *args: Any, **kwargs: Any
) -> _R:
    if isinstance(in_axes, (tuple, list)) and len(in_axes) != len(args):
        raise InvalidValueError(f"vmap: {len(in_axes)} in_axes for {len(args)} arguments")
    scope = current_scope()

    def example(index: int, path: _tree.Path, leaf: object) -> object:
        axis = _axis_at("in_axes", in_axes, (index, *_place(path)))
        if axis is None or not isinstance(leaf, (Tensor, np.ndarray)):
            return leaf
        mapped = _native.vmap_input(scope, asarray(leaf), axis)
        if not isinstance(leaf, Tensor):
            _native.tensor_make_read_only(scope, mapped)
        return mapped

    def examples(index: int) -> object:
        if isinstance(in_axes, (tuple, list)) and in_axes[index] is None:
            return args[index]
        return _tree.map_places(functools.partial(example, index), args[index])

    def body(_: object) -> _R:
        result = function(*map(examples, range(len(args))), **kwargs)
        for place, tensor in _flatten("vmap", result, "cpu").items():
            axis = _axis_at("out_axes", out_axes, place)
            if axis is None:
                raise InvalidValueError("vmap: each result needs an axis, but out_axes has None")
            _native.vmap_output(scope, tensor, axis)
        return result

    result = record_region(scope, lambda: _native.vmap_begin(scope), body)
    return _unflatten(result, _native.vmap_end(scope))


def _axis_at(name: str, axes: Any, place: _Place) -> int | None:
    for key in place:
        if not isinstance(axes, (tuple, list, dict)):
            break
        try:
            axes = (
                getattr(axes, key)
                if isinstance(key, str) and isinstance(axes, tuple)
                else axes[key]
            )
        except (LookupError, AttributeError, TypeError):
            raise InvalidValueError(f"vmap: {name} has no axis for {_spell(place)}") from None
    if axes is None or isinstance(axes, (int, np.integer)):
        return None if axes is None else int(axes)
    raise InvalidTypeError(f"vmap: {name} must have an integer for {_spell(place)}, not {axes!r}")


def record_region(scope: _native.Handle, begin: Callable[[], _S], body: Callable[[_S], _R]) -> _R:
    """Leaves the capture open for its end, unless something fails."""
    # Ctrl-C can surface just as the begin returns, so that is inside the `try`.
    must_abort = True
    try:
        try:
            begun = begin()
        except Error:
            must_abort = False
            raise
        result = body(begun)
        must_abort = False
    finally:
        if must_abort:
            _native.capture_abort(scope)
    return result


def check_callable(name: str, *functions: object) -> None:
    for function in functions:
        if not callable(function):
            raise InvalidTypeError(f"{name}: expected a function, got {type(function).__name__}")


def _place(path: _tree.Path) -> _Place:
    return tuple(key for _, key in path)


def _spell(place: _Place) -> str:
    return "".join(f"[{key!r}]" for key in place) or "the top"


def _flatten(name: str, value: object, device: str) -> dict[_Place, Tensor]:
    """The leaves but for None, as tensors. Those made here are on `device`."""
    tensors = {}

    def note(path: _tree.Path, leaf: Any) -> None:
        # No guard watches a number in a field that the body never names.
        is_field = bool(path) and not isinstance(path[-1][0], (tuple, list, dict))
        if isinstance(leaf, (int, float, Dim, np.ndarray, np.generic)) and not is_field:
            leaf = asarray(leaf, device=device)
        if isinstance(leaf, Tensor):
            tensors[_place(path)] = leaf
        elif leaf is not None:
            got, where = type(leaf).__name__, _spell(_place(path))
            raise InvalidTypeError(f"{name}: expected a tensor at {where}, got {got}")

    _tree.map_places(note, value)
    return tensors


def _unflatten(model: _R, tensors: Sequence[Tensor]) -> _R:
    waiting = iter(tensors)
    nested: _R = _tree.map_places(lambda _, leaf: None if leaf is None else next(waiting), model)
    return nested


def _in_order_of(
    model: Mapping[_Place, Tensor], other: Mapping[_Place, Tensor], name: str, other_name: str
) -> list[Tensor]:
    for place in (*model, *other):
        if place not in model or place not in other:
            has, lacks = ("a", "none") if place in model else ("no", "one")
            raise InvalidTypeError(
                f"{name} has {has} tensor at {_spell(place)}, but {other_name} has {lacks}"
            )
    return [other[place] for place in model]


def call_op(name: str, /, *tensors: Tensor) -> None:
    """Records a call of a registered custom op, which writes to some of the tensors."""
    _native.custom_call(current_scope(), name, list(tensors))
