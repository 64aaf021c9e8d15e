"""Builds the steps that give a replay a result like that of its first call, and of its own."""

import functools
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from rondel import _native, _tree, _trust
from rondel._dim import Dim
from rondel._guard import ATOMS, GuardBuilder, Step, is_python_class, slots_of
from rondel._tensor import Tensor
from rondel._trust import NoGuardError


def result_steps(guard: GuardBuilder, result: object, tensors: Sequence[Tensor]) -> _native.Steps:
    """The steps run after the guard's, with a tuple of the replay's `tensors` as a last register.

    They leave the result in the last register. Raises NoGuardError if it cannot be made again.
    """
    builder = _ResultBuilder(guard, tensors)
    register = builder.build(result, 0)
    if register != builder.count - 1:
        builder.steps.append((_native.STEP_ITEMS, builder.add(_native.STEP_TUPLE, (register,)), 1))
    return _native.Steps(tuple(builder.steps))


def _make_instance(cls: type, slots: Sequence[Any], state: tuple[Any, ...]) -> object:
    instance: object = object.__new__(cls)
    attributes, *values = state
    if attributes:
        vars(instance).update(attributes)
    for slot, value in zip(slots, values, strict=True):
        slot.__set__(instance, value)
    return instance


class _ResultBuilder:
    def __init__(self, guard: GuardBuilder, tensors: Sequence[Tensor]) -> None:
        self._guard = guard
        results = len(guard.values)
        self.steps: list[Step] = [(_native.STEP_ITEMS, results, len(tensors))]
        self.count = results + 1 + len(tensors)
        # What came from outside is returned itself.
        self._registers = {id(x): results + 1 + i for i, x in enumerate(tensors)} | guard.objects
        self._built: list[object] = []  # Keeps the ids taken.

    def add(self, kind: int, operand: object, source: int = 0) -> int:
        self.steps.append((kind, source, operand))
        self.count += 1
        return self.count - 1

    def build(self, value: object, depth: int) -> int:
        if id(value) not in self._registers:
            if depth == _tree.MAX_DEPTH:
                raise NoGuardError("its result holds itself")
            self._built.append(value)
            self._registers[id(value)] = self._build_new(value, depth + 1)
        return self._registers[id(value)]

    def _tuple(self, items: Iterable[object], depth: int) -> int:
        return self.add(_native.STEP_TUPLE, tuple([self.build(item, depth) for item in items]))

    def _build_new(self, value: Any, depth: int) -> int:
        kind = type(value)
        is_number = issubclass(kind, (np.number, np.bool_)) and _trust.is_constant(kind)
        is_fixed = id(value) in self._guard.classes or _trust.is_constant(value)
        if kind in ATOMS or is_number or (is_fixed and kind is not Dim):
            return self.add(_native.STEP_CONSTANT, value)
        if kind is tuple:
            return self._tuple(value, depth)
        make, items = self._recipe(value)
        return self.add(_native.STEP_CALL, make, self._tuple(items, depth))

    def _recipe(self, value: Any) -> tuple[Callable[[Any], object], Iterable[object]]:
        """A function, and the items of the tuple from which it makes a copy of the value."""
        kind = type(value)
        if kind is list:
            return list, value
        if kind is deque:
            return functools.partial(deque, maxlen=value.maxlen), value
        if kind is dict or (kind is OrderedDict and not vars(value)):
            return kind, value.items()
        if kind is defaultdict and _trust.is_constant(value.default_factory):
            return functools.partial(defaultdict, value.default_factory), value.items()
        if id(kind) in self._guard.classes or _trust.is_ours(kind.__module__):
            native = [base for base in kind.__mro__ if not is_python_class(base)]
            native = [base for base in native if base.__module__ != "typing"]
            attributes = dict(vars(value)) if kind.__dictoffset__ else None
            slots = slots_of(kind)
            if native == [tuple, object] and not attributes:
                return functools.partial(tuple.__new__, kind), tuple.__iter__(value)
            if native == [object] and all(hasattr(value, name) for name, _ in slots):
                make = functools.partial(_make_instance, kind, [slot for _, slot in slots])
                return make, [attributes, *(slot.__get__(value) for _, slot in slots)]
        if kind is Tensor:
            raise NoGuardError("its result holds a tensor in an object that is not a dataclass")
        raise NoGuardError(f"its result holds a new {kind.__name__}, which only the body can make")
