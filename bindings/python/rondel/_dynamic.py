"""Shows a jitted body its arguments' dynamic axes as bound dims."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from rondel import _native, _tree
from rondel._dim import Dim
from rondel._errors import InvalidTypeError, InvalidValueError
from rondel._parameters import Parameters
from rondel._tensor import Tensor

# For each parameter that has any, the names of its dynamic axes.
Dynamic: TypeAlias = Mapping[str, Mapping[int, str]]

_SYMBOL = re.compile(r"[^\W\d]\w*\b(?!\()")  # In the text of a dim, where `min(` is none.


def check_dynamic(dynamic: object, parameters: Parameters) -> Dynamic:
    """A copy of jit's option `dynamic`, which must name parameters."""
    expected = 'jit: expected dynamic to be like {"x": {0: "batch"}}'
    if not isinstance(dynamic, Mapping):
        raise InvalidTypeError(f"{expected}, got {dynamic!r}")
    for name, axes in dynamic.items():
        if not isinstance(axes, Mapping) or not all(
            isinstance(axis, int) and isinstance(dim, str) for axis, dim in axes.items()
        ):
            raise InvalidTypeError(f"{expected}, got {axes!r} for {name!r}")
        if name not in parameters.names and not parameters.takes_any_keyword:
            names = ", ".join(parameters.names)
            raise InvalidValueError(
                f"jit: dynamic names {name!r}, but the parameters are ({names})"
            )
    return {name: dict(axes) for name, axes in dynamic.items()}


def call_on_views(
    scope: _native.Handle,
    dynamic: Dynamic,
    function: Callable[..., object],
    positional_names: Sequence[str],
    args: Sequence[object],
    kwargs: Mapping[str, object],
) -> object:
    """A tensor passed twice has one view, and a returned view or size is as plain code's."""
    given = dict(zip(positional_names, args, strict=False)) | dict(kwargs)
    views: dict[int, Tensor] = {}
    for name, axes in dynamic.items():
        x = given.get(name)
        if isinstance(x, Tensor):
            views[id(x)] = _view(scope, name, views.get(id(x), x), axes)
        elif x is not None:
            got = type(x).__name__
            raise InvalidTypeError(f"jit: {name!r} is dynamic, so expected a tensor, got {got}")
    result = function(
        *(views.get(id(x), x) for x in args), **{k: views.get(id(x), x) for k, x in kwargs.items()}
    )
    originals: dict[int, object] = {id(views[id(x)]): x for x in given.values() if id(x) in views}
    # Plain code would have had integers where the views brought in dims.
    made = {
        dim
        for name, axes in dynamic.items()
        for axis, dim in axes.items()
        if isinstance(x := given.get(name), Tensor) and isinstance(x.shape[axis], int)
    }
    for size in _tree.find_leaves(result, Dim):
        if made.issuperset(_SYMBOL.findall(repr(size))):
            originals[id(size)] = int(size)
    return _with_originals(result, originals)


def _with_originals(result: object, originals: Mapping[int, object]) -> object:
    """Copies only the containers in which something is replaced."""

    def holds_any(container: object) -> bool:
        leaves = (*_tree.find_leaves(container, Tensor), *_tree.find_leaves(container, Dim))
        return any(id(leaf) in originals for leaf in leaves)

    return _tree.map_leaves(lambda _, leaf: originals.get(id(leaf), leaf), result, holds_any)


def _view(scope: _native.Handle, name: str, x: Tensor, axes: Mapping[int, str]) -> Tensor:
    for axis, dim in axes.items():
        shape = x.shape
        if not -len(shape) <= axis < len(shape):
            raise InvalidValueError(f"jit: {name!r} of shape {shape} has no axis {axis}")
        if isinstance(shape[axis], int):
            x = _native.jit_dynamic_axis(scope, x, axis % len(shape), dim)
    return x
