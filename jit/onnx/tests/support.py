"""Models in ONNX's text form, and comparing what they give with what they should."""

import unittest

import numpy as np
import onnx
import onnx.parser
import onnx.reference

import rondel as rd


def parse(text, opset=21):
    imports = f'"": {opset}, "local": 1, "ai.onnx.ml": 3'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]>\n{text}")


def load(model, **options):
    model = parse(model) if isinstance(model, str) else model
    return rd.load_onnx(model.SerializeToString(), **options)


def floats(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def compiles():
    return rd.counters()["compiles"]


class ModelTest(unittest.TestCase):
    def assert_gives(self, got, *expected):
        self.assertIsInstance(got, tuple)
        for tensor, array in zip(got, expected, strict=True):
            np.testing.assert_allclose(tensor.numpy(), array, rtol=1e-5, atol=1e-5, strict=True)

    def assert_as_reference(self, model, *calls, specializes=False):
        """Unless the model specialises, no call may compile."""
        model = parse(model) if isinstance(model, str) else model
        program, reference = load(model), onnx.reference.ReferenceEvaluator(model)
        self.assertEqual(program.specializes, specializes)
        before = compiles()
        for arrays in calls:
            expected = reference.run(None, dict(zip(program.inputs, arrays, strict=True)))
            self.assert_gives(program(*arrays), *expected)
        self.assertEqual(compiles() > before, specializes)
        return program

    def assert_refused(self, kind, message, model, **options):
        with self.assertRaisesRegex(kind, message) as caught:
            load(model, **options)
        self.assertIsInstance(caught.exception, rd.Error)
