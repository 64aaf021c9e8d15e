"""A node with a wrong attribute or input gives a user's error, and never a crash or a bug's."""

import contextlib
import dataclasses
import unittest
from collections.abc import Iterator

import numpy as np

import rondel as rd
from testsuite.onnx import harness
from testsuite.onnx.examples import (
    EXAMPLES,
    FILTERS,
    IMAGES,
    ROWS,
    SIZES,
    Data,
    Example,
    data,
    floats,
    indices,
    ints,
    node,
    weights,
)

# Of all the mutants, since each one that happens to be valid is compiled.
SAMPLE = 600


def mutants(example: Example) -> Iterator[Example]:
    """The example with one input or one attribute changed."""
    for i, x in enumerate(example.inputs):
        others: list[object] = [None]
        if isinstance(x, Data):
            shapes = [x.shape[1:], (*x.shape, 2), (*x.shape[:-1], 0), (11, *x.shape[1:])]
            others += [dataclasses.replace(x, shape=shape) for shape in shapes]
            others += [dataclasses.replace(x, dtype=t) for t in (np.bool_, np.int32, np.float16)]
        elif x is not None:
            others += [
                x[None],
                x.ravel()[:0],
                x.ravel()[1:],
                x.astype(np.bool_),
                x.astype(np.float16),
            ]
            others += [np.full(x.shape, number) for number in (0, -7, 2**62, -(2**63), np.nan)]
        for other in others:
            inputs = (*example.inputs[:i], other, *example.inputs[i + 1 :])
            yield dataclasses.replace(example, inputs=inputs, formula=None)
    for name, value in example.attributes.items():
        numbers = (0, -7, 2**62, -(2**63))
        values = [None, "x", np.nan, *numbers]
        if isinstance(value, list):
            values = [None, value[1:] or None, value * 2, *[[k, *value[1:]] for k in numbers]]
        for other in values:
            yield dataclasses.replace(example, attributes=example.attributes | {name: other})


def attempt(example: Example) -> None:
    program = rd.load_onnx(example.model().SerializeToString())
    harness.run(program, example.draw(np.random.default_rng(0), SIZES[0]))


class MalformedTest(unittest.TestCase):
    def test_mutants(self) -> None:
        everything = [mutant for example in EXAMPLES for mutant in mutants(example)]
        for i in np.random.default_rng(0).choice(len(everything), SAMPLE, replace=False):
            users_errors = (ValueError, TypeError, IndexError, MemoryError, rd.UnsupportedError)
            with self.subTest(f"{i}: {everything[i]}"), contextlib.suppress(*users_errors):
                attempt(everything[i])

    def test_errors_name_the_cause(self) -> None:
        for example, message in [
            (node("Add", 14, ROWS, indices(3, high=2)), "one dtype, not float32 and int64"),
            (node("Conv", 11, IMAGES, weights(6, 3, 1, 1)), "X has 4 channels, but W takes 3"),
            (node("Conv", 11, IMAGES, FILTERS, strides=[1]), "strides must have 2 numbers, not 1"),
            (node("Conv", 11, IMAGES, FILTERS, auto_pad="SAME"), "auto_pad must be one of NOTSET"),
            (node("MaxPool", 12, data(1, 1, 7), kernel_shape=[8]), "spans 8 does not fit"),
            (node("Einsum", 12, ROWS, equation="ij->i"), "'ij' does not fit"),
            (node("Resize", 13, data(3), None, floats(2), ints(6)), "either scales or sizes"),
            (node("ReduceSum", 13, ROWS, axes=[0]), "axes"),
            (node("Relu", 14, ROWS, alpha=0.5), "alpha"),
            (node("RandomUniform", 11, shape=[2], seed=1.0), "seed"),
        ]:
            with self.subTest(str(example)), self.assertRaisesRegex(rd.Error, message):
                attempt(example)
