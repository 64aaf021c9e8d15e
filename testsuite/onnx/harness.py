"""Runs ONNX models in Rondel, and compares their results."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray

import rondel as rd

Array: TypeAlias = NDArray[Any]

BFLOAT16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)


def run(program: rd.Program, inputs: Mapping[str, Any]) -> list[Array]:
    """The program's outputs, with their own dtypes."""
    return [
        output.numpy().astype(BFLOAT16) if output.dtype == rd.bfloat16 else output.numpy()
        for output in program(**inputs)
    ]


def assert_same_types(actual: Sequence[Array], expected: Sequence[Array]) -> None:
    types = [[(array.dtype, array.shape) for array in arrays] for arrays in (actual, expected)]
    if types[0] != types[1]:
        raise AssertionError(f"the outputs are {types[0]}, and should be {types[1]}")


def assert_close(
    actual: Sequence[Array], expected: Sequence[Array], *, rtol: float, atol: float
) -> None:
    """Dtypes, shapes, integers and bools must be equal."""
    assert_same_types(actual, expected)
    for got, wanted in zip(actual, expected, strict=True):
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(got, wanted)
        else:
            np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol, atol)
