"""Reads the protocol's expressions and writes its values."""

import base64
import re
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

import rondel as rd

_TOKEN = re.compile(r'[()]|"[^"]*"|[^\s()]+')
_INTEGER = re.compile(r"-?\d+")


class Word(str):
    """A name, as opposed to a string."""


class Bfloat16Bits(np.ndarray[Any, np.dtype[np.uint16]]):
    """A host array of the one dtype that NumPy lacks."""


def parse(line: str) -> Any:
    open_lists: list[list[Any]] = [[]]
    for token in _TOKEN.findall(line):
        if token == "(":
            open_lists.append([])
        elif token == ")":
            closed = open_lists.pop()
            open_lists[-1].append(closed)
        elif token.startswith('"'):
            open_lists[-1].append(token[1:-1])
        else:
            open_lists[-1].append(int(token) if _INTEGER.fullmatch(token) else Word(token))
    return open_lists[0][0]


def decode_float(bits: int) -> float:
    return float(struct.unpack("d", struct.pack("q", bits))[0])


def decode_array(dtype: str, shape: list[int], text: str) -> NDArray[Any]:
    data = bytearray(base64.b64decode(text))
    if dtype == "bfloat16":
        return np.frombuffer(data, np.uint16).reshape(shape).view(Bfloat16Bits)
    return np.frombuffer(data, str(dtype)).reshape(shape)


def to_host(tensor: rd.Tensor) -> NDArray[Any]:
    array = tensor.numpy()
    if tensor.dtype is rd.bfloat16:
        return np.asarray(array.view(np.uint32) >> 16, np.uint16).view(Bfloat16Bits)
    return array


def show(value: object) -> str:
    match value:
        case None | bool():
            return str(value).lower()
        case int():
            return str(value)
        case float():
            return f"(float {struct.unpack('q', struct.pack('d', value))[0]})"
        case str() | rd.Dim():
            return f'"{value}"'
        case tuple() | list():
            return f"({' '.join(['list', *map(show, value)])})"
        case rd.DType():
            return f"(dtype {value})"
        case rd.Tensor():
            return show(to_host(value))
        case np.ndarray():
            dtype = "bfloat16" if isinstance(value, Bfloat16Bits) else value.dtype
            text = base64.b64encode(value.tobytes()).decode()
            return f'(array {dtype} ({" ".join(map(str, value.shape))}) "{text}")'
    raise TypeError(f"cannot observe a {type(value).__name__}")
