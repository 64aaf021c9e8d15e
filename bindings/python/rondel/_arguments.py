"""Turns the named arguments of ops into the numbers that the C API takes."""

from rondel import _native
from rondel._dtypes import as_dtype
from rondel._errors import InvalidValueError


def dtype_code(dtype: object) -> int | None:
    return None if dtype is None else as_dtype(dtype)._code


def device_code(device: str | None) -> int | None:
    return None if device is None else _native.device_parse(device)


def choice_code(op: str, parameter: str, choice: object, choices: tuple[str, ...]) -> int:
    if not isinstance(choice, str) or choice not in choices:
        raise InvalidValueError(f"{op}: {parameter} must be one of {choices}, got {choice!r}")
    return choices.index(choice)
