"""What a guard takes on trust: code that has no effect, and reads only what it is given."""

import abc
import builtins
import collections
import functools
import itertools
import math
import operator
import sys
import types
import typing
from collections.abc import Iterable
from typing import Any

import numpy as np

from rondel import _creation, _process
from rondel._dim import Dim
from rondel._dtypes import DType


class NoGuardError(Exception):
    """Says why the body has to run on each call."""


def _public(module: types.ModuleType, but: Iterable[str] = ()) -> list[object]:
    return [x for name, x in vars(module).items() if not name.startswith("_") and name not in but]


_BUILTINS = """
    abs all any ascii bin bool bytes callable chr complex dict divmod enumerate filter float format
    frozenset hex int isinstance issubclass iter len list map max min next object oct ord pow range
    repr reversed round set slice sorted str sum super tuple type zip Ellipsis NotImplemented
"""
# No guard reaches an array, so these see only those that the body has made.
_NUMPY_FUNCTIONS = """
    arange array asarray concatenate cumsum dtype eye finfo full iinfo linspace ndarray ones outer
    prod repeat stack tile tril triu where zeros
"""
_TRUSTED = {
    id(x): x
    for x in (
        *(None, True, False),
        *(getattr(builtins, name) for name in _BUILTINS.split()),
        *(x for x in _public(builtins) if isinstance(x, type) and issubclass(x, BaseException)),
        *_public(math),
        *_public(itertools),
        *_public(operator, but=("attrgetter", "methodcaller")),
        *(collections.OrderedDict, collections.defaultdict, collections.deque),
        *(functools.partial, functools.reduce),
        *(types.GenericAlias, types.SimpleNamespace, typing.Generic),
        *(x for x in _public(np) if isinstance(x, np.ufunc)),
        *(x for x in _public(np) if isinstance(x, type) and issubclass(x, (np.number, np.bool_))),
        *(getattr(np, name) for name in _NUMPY_FUNCTIONS.split()),
        *(_creation.asarray, _process.manual_seed),
    )
}

_PURE_MODULES = frozenset(
    f"rondel.{name}"
    for name in (
        "_control",
        "_dim",
        "_kernel",
        "_methods",
        "_ops",
        "_spec",
        "_tensor",
        "_type_functions",
        "nn",
    )
)

# Attributes that look others up by a computed name, show the interpreter's insides, or write files.
_FORBIDDEN_NAMES = frozenset(
    (
        "format",
        "format_map",
        "gi_frame",
        "cr_frame",
        "ag_frame",
        "tb_frame",
        "ctypes",
        "dump",
        "tofile",
    )
)
_HARMLESS_SPECIAL_NAMES = frozenset(
    f"__{name.rstrip('_')}__"
    for name in (*operator.__all__, "class", "format", "init", "iter", "len", "new", "post_init")
)

# What `isinstance` asks of an abstract class. The answers stand until `abc`'s cache token changes.
ABSTRACT_CLASS_CHECKS = tuple(vars(abc)[f"_abc_{name}check"] for name in ("instance", "subclass"))

# The attributes that trusted code looks up, as `dict(x)` does.
IMPLICIT_NAMES = ("keys", "dtype", "_fields", "_make")

_NATIVE_METHODS = (
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.ClassMethodDescriptorType,
)
_FIELD_OF_NAMED_TUPLE = type(vars(collections.namedtuple("Sample", "field"))["field"])


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def is_forbidden(name: str) -> bool:
    return name in _FORBIDDEN_NAMES or (is_special(name) and name not in _HARMLESS_SPECIAL_NAMES)


def is_ours(module_name: object) -> bool:
    return isinstance(module_name, str) and module_name.partition(".")[0] == "rondel"


def is_library(module_name: object) -> bool:
    """Whether trusted code may have called the module's functions for its own ends."""
    package = str(module_name).partition(".")[0]
    return (
        package in sys.stdlib_module_names
        or package == "numpy"
        or package.startswith("namedtuple_")
    )


def is_constant(value: Any) -> bool:
    """Whether the object never changes, and using it has no effect but on its operands."""
    kind = type(value)
    if id(value) in _TRUSTED or kind is DType or kind is Dim or kind is _FIELD_OF_NAMED_TUPLE:
        return True
    if kind is types.FunctionType:
        return value.__globals__.get("__name__") in _PURE_MODULES
    if kind is types.BuiltinFunctionType:  # Such as `tuple.__new__`.
        owner = value.__self__
        return type(owner) is type and id(owner) in _TRUSTED and not is_forbidden(value.__name__)
    if kind in _NATIVE_METHODS:
        owner, name = value.__objclass__, value.__name__
        shows_value = name in ("__repr__", "__str__") and owner is not object
        return id(owner) in _TRUSTED and (shows_value or not is_forbidden(name))
    if issubclass(kind, np.dtype):
        return bool(value.kind in "biuf")
    return kind is type and is_ours(value.__module__)
