"""Runs the shared suite's cases on the Python package, as testsuite/PROTOCOL.md describes."""

from __future__ import annotations

import gc
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any

import rondel as rd
from testsuite.adapters.python import forms, kernels, programs, regions, syntax

_FORMS = forms.FORMS | kernels.FORMS | programs.FORMS | regions.FORMS
_CONSTANTS = {"none": None, "true": True, "false": False, "ellipsis": ...}

_CODES: dict[type, str] = {
    rd.InvalidValueError: "value",
    rd.InvalidTypeError: "type",
    rd.OutOfRangeError: "index",
    rd.OutOfMemoryError: "memory",
    rd.JitError: "jit",
    rd.ClosedError: "closed",
    rd.FileError: "io",
    rd.UnsupportedError: "unsupported",
    rd.InternalError: "internal",
    rd.CancelledError: "cancelled",
    rd.DeadlineError: "deadline",
    rd.KernelCheckError: "kernel_check",
    forms.HostError: "host",
}

_output_lock = threading.Lock()
_warnings: list[str] = []  # Of the current case.


def _emit(line: str) -> None:
    with _output_lock:
        print(line, flush=True)


def _describe(error: Exception) -> str:
    return f"{_CODES.get(type(error), 'adapter')} {' '.join(str(error).splitlines())}"


def _run_threads(stack_bytes: int, *functions: Callable[[], object]) -> None:
    errors: list[Exception] = []

    def run(function: Callable[[], object]) -> None:
        try:
            function()
        except Exception as error:
            errors.append(error)

    threads = [threading.Thread(target=run, args=(function,)) for function in functions]
    threading.stack_size(stack_bytes)
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]


class Frame:
    """The variables of a case, or of one call of a function."""

    def __init__(self, variables: dict[str, Any], parent: Frame | None) -> None:
        self.variables = variables
        self.parent = parent

    def holder(self, name: str) -> Frame | None:
        if name in self.variables:
            return self
        return self.parent.holder(name) if self.parent else None

    def assign(self, name: str, value: object) -> None:
        (self.holder(name) or self).variables[name] = value

    def evaluate(self, expression: Any) -> Any:
        match expression:
            case syntax.Word(name):
                if name in _CONSTANTS:
                    return _CONSTANTS[name]
                return (self.holder(name) or self).variables[name]
            case [form, *operands] if form in _FORMS:
                written, function = _FORMS[form]
                return function(
                    *operands[:written], *[self.evaluate(x) for x in operands[written:]]
                )
            case ["op", name, *arguments]:
                values = {
                    key: self.evaluate(value) for key, value, *unset in arguments if not unset
                }
                return forms.apply_op(name, values)
            case ["do", *body]:
                for statement in body[:-1]:
                    self.evaluate(statement)
                return self.evaluate(body[-1]) if body else None
            case ["set", name, value]:
                self.assign(name, self.evaluate(value))
            case ["if", test, if_true, if_false]:
                return self.evaluate(if_true if self.evaluate(test) else if_false)
            case ["repeat", name, count, body]:
                for i in range(self.evaluate(count)):
                    self.assign(name, i)
                    self.evaluate(body)
            case ["function", names, body]:
                return lambda *args: Frame(dict(zip(names, args, strict=True)), self).evaluate(body)
            case ["threads", *operands]:
                _run_threads(*map(self.evaluate, operands))
            case ["stat", jit, name]:
                return getattr(self.evaluate(jit).stats, name)
            case ["warnings"]:
                return forms.lines("\n".join(_warnings))
            case ["observe", number, value]:
                _emit(f"value {number} {syntax.show(self.evaluate(value))}")
            case ["attempt", number, body]:
                try:
                    self.evaluate(body)
                except Exception as error:
                    _emit(f"error {number} {_describe(error)}")
                else:
                    _emit(f"ok {number}")
            case int() | str():
                return expression
            case _:
                raise SyntaxError(f"unknown form {expression[0]}")
        return None


def main() -> None:
    str(rd.Dim("any", 0, 1))  # Makes this thread's scope, whose handle no case should count.
    gc.freeze()  # Keeps the collection after each case short.
    warnings.simplefilter("always", RuntimeWarning)
    warnings.showwarning = lambda message, *_, **__: _warnings.append(str(message))
    for line in sys.stdin:
        _warnings.clear()
        try:
            Frame({}, None).evaluate(syntax.parse(line))
        except Exception as error:
            _emit(f"failed {_describe(error)}")
        gc.collect()  # A closure and its frame hold each other.
        _emit("done")


if __name__ == "__main__":
    main()
