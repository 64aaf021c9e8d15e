"""Symbolic sizes and indices."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, final

import numpy as np

from rondel import _native
from rondel._errors import InvalidTypeError, JitError
from rondel._scope import compiling, current_scope

_Integer: TypeAlias = "int | np.integer[Any] | Dim"
_Operator: TypeAlias = Callable[["Dim", _Integer], "int | Dim"]


def _arithmetic(op: int, function: Callable[[Any, Any], Any]) -> tuple[_Operator, _Operator]:
    """Makes an operator and its reflection."""

    def apply(a: Any, b: Any) -> Any:
        if isinstance(a, _INTEGERS) and isinstance(b, _INTEGERS):
            return _native.dim_apply(current_scope(), op, a, b)  # type: ignore[arg-type]
        return _on_values(function, a, b)

    return apply, lambda self, other: apply(other, self)


def _by_value(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """The same, for an operator that makes no expression, and so needs a bound dim."""
    return lambda a, b: _on_values(function, a, b), lambda a, b: _on_values(function, b, a)


@final
class Dim(_native.DimHandle):
    """A named integer from `min` to `max`, both included, that compiled code takes at run time.

    `+`, `-`, `*`, `//` and `%` with integers and dims make expressions, which stand wherever a
    size, an index or a scalar may. `int(dim)`, and arithmetic with a float, need a bound dim.
    """

    __slots__ = ()
    __array_priority__ = 50.0  # Keeps NumPy's integers from taking a dim for its value.

    def __new__(cls, name: str, min: int, max: int) -> Dim:
        if not isinstance(name, str):
            raise InvalidTypeError(f"Dim: the name must be a string, got {name!r}")
        return _native.dim_symbol(name, min, max)

    def bind(self, value: int) -> Dim:
        """The symbol with a value attached: an integer that changes with no new capture."""
        return _native.dim_bind(current_scope(), self, value)

    def minimum(self, other: int | Dim) -> int | Dim:
        """The smaller of the two, as an expression."""
        return _native.dim_apply(current_scope(), _native.RD_DIM_MIN, self, other)

    def maximum(self, other: int | Dim) -> int | Dim:
        """The larger of the two, as an expression."""
        return _native.dim_apply(current_scope(), _native.RD_DIM_MAX, self, other)

    def __index__(self) -> int:
        return _native.dim_value(current_scope(), self)

    def __bool__(self) -> bool:
        return not _holds(_native.RD_DIM_EQUAL, self, 0)

    def __repr__(self) -> str:
        return _native.dim_text(current_scope(), self)

    def __hash__(self) -> int:
        try:
            return hash(int(self))  # A bound dim equals its value.
        except JitError:
            return hash(repr(self))

    def __copy__(self) -> Dim:
        return self

    def __deepcopy__(self, memo: object) -> Dim:
        return self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _INTEGERS):
            return int(self) == other if isinstance(other, float) else NotImplemented
        # Shapes and specs compare by form, but a body must not branch on what it cannot know.
        if compiling.get():
            return _holds(_native.RD_DIM_EQUAL, self, other)
        return _compare(_native.RD_DIM_EQUAL, self, other) == _native.RD_YES

    def __lt__(self, other: _Integer | float) -> bool:
        return _less(self, other)

    def __gt__(self, other: _Integer | float) -> bool:
        return _less(other, self)

    def __le__(self, other: _Integer | float) -> bool:
        return _less(self, other, or_equal=True)

    def __ge__(self, other: _Integer | float) -> bool:
        return _less(other, self, or_equal=True)

    def __pos__(self) -> Dim:
        return self

    def __neg__(self) -> int | Dim:
        return 0 - self

    def __abs__(self) -> int | Dim:
        return self.maximum(-self)

    def __invert__(self) -> int | Dim:
        return -1 - self

    def __round__(self, digits: int | None = None) -> int | Dim:
        return self if digits is None or digits >= 0 else round(int(self), digits)

    def __format__(self, spec: str) -> str:
        return format(int(self), spec) if spec else repr(self)

    def __truediv__(self, other: _Integer | float) -> float:
        return _on_values(operator.truediv, self, other)  # type: ignore[no-any-return]

    def __rtruediv__(self, other: _Integer | float) -> float:
        return _on_values(operator.truediv, other, self)  # type: ignore[no-any-return]

    def __pow__(self, other: _Integer | float) -> float:
        return _on_values(operator.pow, self, other)  # type: ignore[no-any-return]

    def __rpow__(self, other: _Integer | float) -> float:
        return _on_values(operator.pow, other, self)  # type: ignore[no-any-return]

    __add__, __radd__ = _arithmetic(_native.RD_DIM_ADD, operator.add)
    __sub__, __rsub__ = _arithmetic(_native.RD_DIM_SUBTRACT, operator.sub)
    __mul__, __rmul__ = _arithmetic(_native.RD_DIM_MULTIPLY, operator.mul)
    __floordiv__, __rfloordiv__ = _arithmetic(_native.RD_DIM_FLOOR_DIVIDE, operator.floordiv)
    __mod__, __rmod__ = _arithmetic(_native.RD_DIM_REMAINDER, operator.mod)
    __divmod__, __rdivmod__ = _by_value(divmod)
    __and__, __rand__ = _by_value(operator.and_)
    __or__, __ror__ = _by_value(operator.or_)
    __xor__, __rxor__ = _by_value(operator.xor)
    __lshift__, __rlshift__ = _by_value(operator.lshift)
    __rshift__, __rrshift__ = _by_value(operator.rshift)


_INTEGERS = (int, Dim, np.integer)
_NUMBERS = (*_INTEGERS, float, np.floating)


def _on_values(function: Callable[[Any, Any], Any], a: object, b: object) -> Any:
    if not (isinstance(a, _NUMBERS) and isinstance(b, _NUMBERS)):
        return NotImplemented
    return function(*(int(x) if isinstance(x, Dim) else x for x in (a, b)))


def _compare(relation: int, a: Any, b: Any) -> int:
    return _native.dim_compare(current_scope(), relation, a, b)


def _holds(relation: int, a: _Integer, b: _Integer) -> bool:
    answer = _compare(relation, a, b)
    if answer == _native.RD_UNKNOWN:
        sign = "==" if relation == _native.RD_DIM_EQUAL else "<"
        raise JitError(f"whether {a} {sign} {b} is not known until the program is called")
    return answer == _native.RD_YES


def _less(a: object, b: object, or_equal: bool = False) -> bool:
    if isinstance(a, _INTEGERS) and isinstance(b, _INTEGERS):
        less = _native.RD_DIM_LESS
        return not _holds(less, b, a) if or_equal else _holds(less, a, b)
    result: bool = _on_values(operator.le if or_equal else operator.lt, a, b)
    return result
