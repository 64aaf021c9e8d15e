"""Names the arguments of a call, and puts them in one order however they were passed."""

import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rondel import _tree
from rondel._tensor import Tensor

_BY_POSITION = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


class Parameters:
    """The parameters of a function. Its defaults may change, so each call reads them."""

    def __init__(self, function: Callable[..., object]) -> None:
        try:
            listed = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):  # Some built-in functions have no signature.
            rest = inspect.Parameter.VAR_POSITIONAL
            listed = [inspect.Parameter("args", rest)]
        self.positional = [p.name for p in listed if p.kind in _BY_POSITION]
        self.names = self.positional + [p.name for p in listed if p.kind is p.KEYWORD_ONLY]
        self.takes_any_keyword = any(p.kind is p.VAR_KEYWORD for p in listed)
        self._rest = next((p.name for p in listed if p.kind is p.VAR_POSITIONAL), "args")

    def arrange(
        self, function: object, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> dict[str, object]:
        """Each argument by name, defaults too. A call that does not fit is left to fail itself."""
        named = dict(zip(self.positional, args, strict=False))
        if len(args) < len(self.names):
            rest = {**_defaults(function), **kwargs}
            named.update((name, rest[name]) for name in self.names[len(named) :] if name in rest)
        if len(args) > len(self.positional):
            named[self._rest] = args[len(self.positional) :]
        for name in sorted(kwargs):
            named.setdefault(name, kwargs[name])
        return named


def named_tensors(arguments: Mapping[str, object]) -> tuple[list[str], list[Tensor]]:
    """The tensors in the arguments, and their names, such as `batch['ids']`."""
    names: list[str] = []
    tensors: list[Tensor] = []
    for name, value in arguments.items():
        shown = name if name.isidentifier() else repr(name)
        if type(value) is Tensor:
            names.append(shown)
            tensors.append(value)
        else:
            for place, tensor in _tree.find_places(value, Tensor):
                names.append(shown + place)
                tensors.append(tensor)
    return names, tensors


def _defaults(function: Any) -> dict[str, object]:
    function = inspect.unwrap(function.__func__ if type(function) is types.MethodType else function)
    if type(function) is not types.FunctionType:
        return {}
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    last_first = zip(reversed(names), reversed(function.__defaults__ or ()), strict=False)
    return dict(last_first) | (function.__kwdefaults__ or {})
