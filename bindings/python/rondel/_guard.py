"""Builds a guard: steps that hold only while all that a body can reach is as it was.

Containers are followed whole. An attribute or a global is followed once a line that names it starts
to run, which is before anything can have read or written it. From the same state a body runs the
same lines, so the rest cannot matter.
"""

import abc
import functools
import gc
import math
import operator
import types
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from rondel import _native, _trust
from rondel._names import Names
from rondel._native import MISSING
from rondel._tensor import Tensor
from rondel._trust import NoGuardError

Step: TypeAlias = tuple[int, int, object]

MAX_REGISTERS = 50_000
ATOMS = (int, float, str, bytes)

# The native classes whose whole state is known: their items, and the fields named here.
_NATIVE_FIELDS: dict[type, tuple[str, ...]] = {
    **dict.fromkeys((object, tuple, list, dict, set, frozenset, complex, *ATOMS), ()),
    OrderedDict: (),
    types.SimpleNamespace: (),
    defaultdict: ("default_factory",),
    deque: ("maxlen",),
    range: ("start", "stop", "step"),
    slice: ("start", "stop", "step"),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset", "fdel"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    types.MethodType: ("__func__", "__self__"),
    types.CellType: ("cell_contents",),
}
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
_SLOT_BYTES = 8
_DESCRIPTORS = (types.GetSetDescriptorType, types.MemberDescriptorType)


def is_python_class(cls: type) -> bool:
    if cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) != _HEAP_TYPE:
        return False
    # An extension's class may have the same flags, but its own state takes room that no slot does.
    added = cls.__basicsize__ - (cls.__base__ or object).__basicsize__
    return added == 0 or added <= _SLOT_BYTES * sum(_is_storage(*x) for x in vars(cls).items())


def _is_storage(name: str, member: object) -> bool:
    return type(member) is types.MemberDescriptorType or name in ("__dict__", "__weakref__")


def slots_of(cls: type) -> list[tuple[str, Any]]:
    """The descriptors that `__slots__` has made in the class and its bases."""
    return [
        (name, descriptor)
        for base in filter(is_python_class, cls.__mro__)
        for name, descriptor in vars(base).items()
        if type(descriptor) is types.MemberDescriptorType
    ]


def _refuse(path: str, kind: str) -> None:
    raise NoGuardError(f"it reaches `{path}` ({kind}), which no guard can vouch for")


class GuardBuilder:
    """Any method raises NoGuardError on meeting what no guard can vouch for."""

    def __init__(
        self,
        function: object,
        args: tuple[object, ...],
        kwargs: dict[str, object] | None,
        positional_names: Sequence[str],
    ) -> None:
        self.steps: list[Step] = []
        self.values: list[Any] = [function, args, kwargs]  # Of the registers.
        self.paths = ["function", "arguments", "keywords"]
        self.tensors: list[Tensor] = []
        self.objects: dict[int, int] = {}  # By id, the register of each object with an identity.
        self.classes: dict[int, type] = {}
        self._queue: deque[int] = deque()
        self._names = set(_trust.IMPLICIT_NAMES)
        self._waiting_for_name: dict[str, list[Callable[[], object]]] = defaultdict(list)
        self._waiting_for_call: dict[int, list[int]] = {}  # By the id of their code, functions.
        self._called: set[int] = set()
        self._modules: list[tuple[dict[str, Any], str]] = []
        self._constants: dict[int, int] = {}
        self._looked_up: dict[tuple[int, str], int] = {}
        self._visited: set[int] = set()
        self._pins_tensors = False

        # Arguments change most often, so they are checked first.
        for index, register in enumerate(self._items(1)):
            if index < len(positional_names):
                self.paths[register] = positional_names[index]
            self._queue.append(register)
        self._check(_native.STEP_TYPE, 2, type(kwargs))
        if kwargs is not None:
            self._queue.extend(self._entries(2, "{1}").values())
        self._queue.append(0)
        self._drain()

    def knows(self, code: types.CodeType) -> bool:
        """Whether the code is that of a function that the body can reach or has defined."""
        return id(code) in self._waiting_for_call

    def enter(self, code: types.CodeType) -> None:
        """Follows the defaults and cells of the code's functions. None of it may have run yet."""
        self._called.add(id(code))
        for constant in code.co_consts:
            if type(constant) is types.CodeType:
                self._waiting_for_call.setdefault(id(constant), [])
        while self._waiting_for_call[id(code)]:
            self._open_function(self._waiting_for_call[id(code)].pop())
        self._drain()

    def follow(self, frame: types.FrameType, names: Names) -> None:
        """Follows the names of a line of the frame's code, which may not have run yet."""
        if names.refusal:
            where = frame.f_code.co_qualname
            raise NoGuardError(f"`{where}` {names.refusal}, which no guard follows")
        for name in names.getters:
            register = self._look_up_global(frame, name)
            if self.values[register] is getattr or self.values[register] is hasattr:
                self._check(_native.STEP_SAME, register, self.values[register])
            else:
                self._queue.append(register)
        for chain in names.globals:
            self._follow_global(frame, *chain)
        for name in names.attributes:
            if name not in self._names:
                self._names.add(name)
                for action in self._waiting_for_name.pop(name, ()):
                    action()
                for namespace, module in self._modules:
                    self._queue.append(self._look_up(namespace, name, f"{module}.{name}"))
        self._drain()

    def pin_tensors(self) -> None:
        """Lets no tensor stand in for another, as their addresses decide the order of a set."""
        self._pins_tensors = True

    def finish(self) -> _native.Steps:
        if self._pins_tensors:
            for tensor in self.tensors:
                self._check(_native.STEP_ADDRESS, self.objects[id(tensor)], id(tensor))
        return _native.Steps(tuple(self.steps))

    # Steps.

    def _check(self, kind: int, register: int, operand: object = None) -> None:
        self.steps.append((kind, register, operand))

    def _load(self, kind: int, source: int, operand: object, value: object, path: str) -> int:
        self.steps.append((kind, source, operand))
        return self._add_register(value, path)

    def _add_register(self, value: object, path: str) -> int:
        if len(self.values) == MAX_REGISTERS:
            raise NoGuardError(f"it reaches over {MAX_REGISTERS} values, such as `{path}`")
        self.values.append(value)
        self.paths.append(path)
        return len(self.values) - 1

    def _constant(self, value: object, path: str) -> int:
        if id(value) not in self._constants:
            self._constants[id(value)] = self._load(_native.STEP_CONSTANT, 0, value, value, path)
        return self._constants[id(value)]

    def _read(self, register: int, descriptor: Any, path: str | None = None) -> int:
        try:
            value = descriptor.__get__(self.values[register])
        except (AttributeError, ValueError):
            value = MISSING
        path = path or f"{self.paths[register]}.{descriptor.__name__}"
        return self._load(_native.STEP_READ, register, descriptor, value, path)

    def _call(self, register: int, function: Callable[[Any], object]) -> int:
        value = function(self.values[register])
        return self._load(_native.STEP_CALL, register, function, value, self.paths[register])

    def _items(self, register: int) -> list[int]:
        value, path = self.values[register], self.paths[register]
        base: Any = tuple if issubclass(type(value), tuple) else list
        items = list(base.__iter__(value))
        self._check(_native.STEP_ITEMS, register, len(items))
        return [self._add_register(item, f"{path}[{i}]") for i, item in enumerate(items)]

    def _iterate(self, register: int, iterator: Callable[[Any], object]) -> list[int]:
        return self._items(self._call(self._call(register, iterator), tuple))

    def _entries(self, register: int, pattern: str) -> dict[str, int]:
        entries, path = list(dict.items(self.values[register])), self.paths[register]
        if not all(type(key) is str for key, _ in entries):
            raise NoGuardError(f"`{path}` has a name that is no plain string")
        self._check(_native.STEP_ENTRIES, register, tuple(key for key, _ in entries))
        return {key: self._add_register(item, pattern.format(path, key)) for key, item in entries}

    def _look_up(self, namespace: dict[str, Any], name: str, path: str) -> int:
        if type(namespace) is not dict:
            raise NoGuardError(f"`{path}` is looked up in something other than a dict")
        key = id(namespace), name
        if key not in self._looked_up:
            source, value = self._constant(namespace, path), namespace.get(name, MISSING)
            self._looked_up[key] = self._load(_native.STEP_LOOKUP, source, name, value, path)
        return self._looked_up[key]

    # Objects.

    def _drain(self) -> None:
        while self._queue:
            register = self._queue.popleft()
            if register not in self._visited:
                self._visited.add(register)
                self._visit(register)

    def _look_up_global(self, frame: types.FrameType, name: str) -> int:
        register = self._look_up(frame.f_globals, name, name)
        if self.values[register] is MISSING:
            self._queue.append(register)
            register = self._look_up(frame.f_builtins, name, name)
        return register

    def _follow_global(self, frame: types.FrameType, name: str, *attributes: str) -> None:
        """In `np.pi`, the rest of the module stays out of reach."""
        register = self._look_up_global(frame, name)
        for attribute in attributes:
            module = self.values[register]
            if type(module) is not types.ModuleType or attribute not in vars(module):
                break
            self._check(_native.STEP_SAME, register, module)
            register = self._look_up(vars(module), attribute, f"{self.paths[register]}.{attribute}")
        self._queue.append(register)

    def _when_named(self, name: str, action: Callable[[], object]) -> None:
        if name in self._names:
            action()
        else:
            self._waiting_for_name[name].append(action)

    def _follow_when_named(self, name: str, register: int) -> None:
        self._when_named(name, functools.partial(self._queue.append, register))

    def _follow_fields(self, owner: int, fields: Iterable[tuple[str, int]]) -> None:
        """The tensors of a dataclass are arguments or results of the call, even if unnamed."""
        bases = type(self.values[owner]).__mro__
        dataclasses = [base for base in bases if "__dataclass_fields__" in vars(base)]
        # Rondel's own code reads its records, and no watch sees which fields it names.
        is_record = any(_trust.is_ours(vars(base).get("__module__")) for base in dataclasses)
        for name, register in fields:
            if name in ("__array_interface__", "__array_struct__"):  # NumPy reads through these.
                self._refuse(owner)
            if is_record or (dataclasses and type(self.values[register]) is Tensor):
                self._queue.append(register)
            else:
                self._follow_when_named(name, register)

    def _refuse(self, register: int) -> None:
        _refuse(self.paths[register], type(self.values[register]).__name__)

    def _visit(self, register: int) -> None:
        value = self.values[register]
        kind = type(value)
        # A container finds a NaN by its identity.
        if kind in ATOMS and not (kind is float and math.isnan(value)):
            self._check(_native.STEP_EQUAL, register, value)
        elif kind is float or value is MISSING or _trust.is_constant(value):
            self._check(_native.STEP_SAME, register, value)
        elif kind is types.BuiltinFunctionType and value in _trust.ABSTRACT_CLASS_CHECKS:
            self._check(_native.STEP_SAME, register, value)
            get_token = self._constant(abc.get_cache_token, "abc.get_cache_token()")
            self._queue.append(self._call(get_token, operator.call))
        elif issubclass(kind, type):
            # The finalizer of an object that the body makes can run after the watch has ended.
            if not is_python_class(value) or any("__del__" in vars(x) for x in value.__mro__):
                self._refuse(register)
            self._check(_native.STEP_SAME, register, value)
            self._visit_class(value)
        elif kind is types.ModuleType:
            self._check(_native.STEP_SAME, register, value)
            self._visit_module(register)
        elif self._is_new(register):
            self._visit_object(register)

    def _is_new(self, register: int) -> bool:
        first = self.objects.setdefault(id(self.values[register]), register)
        if first == register:
            self._check(_native.STEP_DISTINCT, register)
        else:
            self._check(_native.STEP_ALIAS, register, first)
        return first == register

    def _visit_object(self, register: int) -> None:
        value = self.values[register]
        kind: Any = type(value)
        if kind is Tensor:
            self._check(_native.STEP_TENSOR, register)
            self.tensors.append(value)
            return
        self._check(_native.STEP_TYPE, register, kind)
        if issubclass(kind, np.generic) and _trust.is_constant(kind):
            self._queue.append(self._call(register, kind.tobytes))
            return
        # An address shows in the order of a set, and in the default `repr`.
        shows_address = kind.__hash__ is object.__hash__ or kind.__repr__ is object.__repr__
        if shows_address and not issubclass(kind, _native.Dispatcher):
            self._check(_native.STEP_ADDRESS, register, id(value))
        if kind is types.FunctionType:
            self._visit_function(register)
        elif issubclass(kind, _native.Dispatcher):
            self._visit_jitted(register)
        else:
            self._visit_instance(register)
        self._visit_attributes(register)

    def _visit_instance(self, register: int) -> None:
        kind = type(self.values[register])
        if _trust.is_ours(kind.__module__) and not hasattr(kind, "__match_args__"):
            self._refuse(register)  # Of Rondel's objects, only records hold no native state.
        for base in kind.__mro__:
            if base in _NATIVE_FIELDS:
                self._queue.extend(self._native_items(register, base))
                fields = (vars(base)[name] for name in _NATIVE_FIELDS[base])
                self._queue.extend(self._read(register, field) for field in fields)
            elif not is_python_class(base) and (base is kind or base.__module__ != "typing"):
                self._refuse(register)
        if is_python_class(kind):
            self._visit_class(kind)
        slots = [(name, self._read(register, slot)) for name, slot in slots_of(kind)]
        self._follow_fields(register, slots)

    def _native_items(self, register: int, base: Any) -> Iterable[int]:
        value = self.values[register]
        if base is tuple or base is list:
            return self._items(register)
        if base is complex or base in ATOMS:
            return self._items(self._call(register, base.__getnewargs__))
        if base is dict and all(type(key) is str for key in dict.keys(value)):
            return self._entries(register, "{}[{!r}]").values()
        if base is deque:
            return self._iterate(register, deque.__iter__)
        if base not in (dict, OrderedDict, set, frozenset):
            return ()
        keys = self._iterate(register, base.__iter__)
        if any(type(self.values[key]) not in ATOMS for key in keys):
            self.pin_tensors()
        return keys + self._iterate(register, dict.values) if base is dict else keys

    def _visit_attributes(self, register: int) -> None:
        kind = type(self.values[register])
        if kind.__dictoffset__ == 0:
            return
        found = (vars(base).get("__dict__") for base in kind.__mro__)
        descriptor = next((x for x in found if type(x) in _DESCRIPTORS), None)
        if descriptor is None:
            self._refuse(register)
        namespace = self._read(register, descriptor, self.paths[register])
        self._is_new(namespace)
        attributes = self._entries(namespace, "{}.{}")
        if issubclass(kind, types.SimpleNamespace):  # Its `==` and `repr` read them all.
            self._queue.extend(attributes.values())
        else:
            self._follow_fields(register, attributes.items())

    def _visit_class(self, cls: type) -> None:
        if id(cls) in self.classes or _trust.is_constant(cls):
            return
        self.classes[id(cls)] = cls
        register = self._constant(cls, cls.__name__)
        if not is_python_class(cls):
            if cls not in _NATIVE_FIELDS:
                self._refuse(register)
            return
        self._check(_native.STEP_TYPE, register, type(cls))
        self._check(_native.STEP_SAME, self._read(register, vars(type)["__mro__"]), cls.__mro__)
        (namespace,) = gc.get_referents(vars(cls))  # The dict behind the read-only proxy.
        for name, member in self._entries(self._constant(namespace, cls.__name__), "{}.{}").items():
            value = self.values[member]
            if _is_storage(name, value) and type(value) in _DESCRIPTORS:
                self._check(_native.STEP_SAME, member, value)
            elif not _trust.is_special(name):
                self._follow_when_named(name, member)
            elif callable(value) or hasattr(type(value), "__get__"):
                self._queue.append(member)  # Syntax calls it without naming it.
            else:
                self._check(_native.STEP_SAME, member, value)
        for other in (*cls.__mro__, type(cls)):
            self._visit_class(other)

    def _visit_module(self, register: int) -> None:
        namespace, path = vars(self.values[register]), self.paths[register]
        if not any(namespace is known for known, _ in self._modules):
            self._modules.append((namespace, path))
            for name in ("__getattr__", *sorted(self._names)):
                self._queue.append(self._look_up(namespace, name, f"{path}.{name}"))

    def _visit_function(self, register: int) -> None:
        function = self.values[register]
        if _trust.is_ours(function.__globals__.get("__name__")):
            self._refuse(register)
        code = self._read(register, vars(types.FunctionType)["__code__"])
        self._check(_native.STEP_SAME, code, function.__code__)
        waiting = self._waiting_for_call.setdefault(id(function.__code__), [])
        if id(function.__code__) in self._called:
            self._open_function(register)
        else:
            waiting.append(register)

    def _open_function(self, register: int) -> None:
        function, fields = self.values[register], vars(types.FunctionType)
        namespace = self._read(register, fields["__globals__"])
        self._check(_native.STEP_SAME, namespace, function.__globals__)
        for name in ("__defaults__", "__kwdefaults__"):
            self._queue.append(self._read(register, fields[name], f"{function.__name__}.{name}"))
        if function.__closure__:
            cells = self._items(self._read(register, fields["__closure__"]))
            for cell, name in zip(cells, function.__code__.co_freevars, strict=True):
                if self._is_new(cell):
                    self._queue.append(
                        self._read(cell, vars(types.CellType)["cell_contents"], name)
                    )

    def _visit_jitted(self, register: int) -> None:
        fields, path = vars(_native.Dispatcher), self.paths[register]
        handle = self._read(register, fields["_handle"], path)
        self._check(_native.STEP_SAME, handle, self.values[handle])
        self._queue.append(self._read(register, fields["__wrapped__"], path))
        for name in ("stats", "explain", "program"):
            self._when_named(name, functools.partial(_refuse, f"{path}.{name}", "property"))
