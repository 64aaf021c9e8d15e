"""Every node case of the onnx package either gives its values or is refused for a known reason."""

import collections
import faulthandler
import multiprocessing
import re
import unittest
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests

import rondel as rd
from testsuite.onnx import examples, harness

CASE_COUNT = 1678
PASS_COUNT = 1391

# Patterns for the name of each case that is refused, and for the reason that it must be given.
REFUSALS = [
    (r"cast(like)?_.*(FLOAT[48]E|INT[24]).*", "the data type (float[48]|u?int[24])"),
    (r"(de)?quantizelinear_(e[45]m.*|float4e2m1|u?int[24])", "the data type (float[48]|u?int[24])"),
    (r"equal_string.*", "the data type string"),
    (r"(regex|string|strnormalizer|tfidfvectorizer)_.*", "strings are out of scope"),
    (r"ai_onnx_ml_.*", "ai.onnx.ml is out of scope"),
    (r"(adagrad|adam|momentum|nesterov).*", "training is out of scope"),
    (r"(compress|image_decoder|nonmaxsuppression|nonzero|unique)_.*", "depends on data"),
    (r"(identity|if|loop1[36])_(opt|seq).*|(sequence|split_to_sequence)_.*", "not a dense tensor"),
    (r"optional_get_element_(optional_.*|sequence)", "not a dense tensor"),
    (r"optional_has_element_(empty_optional|optional|tensor)_input", "not a dense tensor"),
    (r"scan_sum", "opset 8"),
    (r"bernoulli_seed.*|training_dropout(_default)?(_mask)?", "a seed of its own"),
    (r"maxunpool_export_with_output_shape", "not the inferred"),
]

# These hold the draws of NumPy's generator, with no seed that would let another repeat them.
UNREPEATABLE = r"test_bernoulli(_double)?(_expanded)?"


def saturated_product(inputs: dict[str, Any]) -> harness.Array:
    x = {name: array.astype(np.float64) for name, array in inputs.items()}
    product = (x["a"] - x["a_zero_point"]) @ (x["b"] - x["b_zero_point"])
    y = np.rint(product * x["a_scale"] * x["b_scale"] / x["y_scale"]) + x["y_zero_point"]
    return y.clip(-128, 127).astype(np.int8)


def precise_inverse_transform(inputs: dict[str, Any]) -> harness.Array:
    y = np.fft.ifft(inputs["x"].astype(np.float64) @ [1, 1j], axis=1)
    return np.stack([y.real, y.imag], axis=-1).astype(np.float32)


def resized_to_whole_sizes(mode: str, inputs: dict[str, Any]) -> harness.Array:
    sizes = (inputs["scales"] * inputs["X"].shape).astype(np.int64)
    options = {"mode": mode, "coordinate_transformation_mode": "align_corners"}
    return examples.reference("Resize", 19, inputs["X"], None, None, sizes, **options)[0]


# The stored results of these are wrong, so they are judged by the specification's formula.
ERRATA = [
    # The stored integers wrap.
    (r"test_qlinearmatmul_[23]D_int8_float(16|32)", saturated_product),
    # Where the answer is 0, the stored one has a rounding error that is over the tolerance.
    (r"test_dft_inverse(_opset19)?", precise_inverse_transform),
    # The stored corners are not aligned: it takes the output's length before that is rounded.
    (
        r"test_resize_downsample_scales_linear_align_corners",
        partial(resized_to_whole_sizes, "linear"),
    ),
    (
        r"test_resize_downsample_scales_cubic_align_corners",
        partial(resized_to_whole_sizes, "cubic"),
    ),
]


class Outcome(NamedTuple):
    verdict: str
    detail: str = ""


def read_array(path: Path) -> harness.Array:
    return numpy_helper.to_array(onnx.load_tensor(path))


def check(case: TestCase) -> str:
    folder = Path(case.model_dir)
    program = rd.load_onnx(folder / "model.onnx")
    (data,) = folder.glob("test_data_set_*")
    inputs = {name: read_array(data / f"input_{i}.pb") for i, name in enumerate(program.inputs)}
    expected = [read_array(path) for path in sorted(data.glob("output_*.pb"))]
    actual = harness.run(program, inputs)
    if re.fullmatch(UNREPEATABLE, case.name):
        harness.assert_same_types(actual, expected)
        np.testing.assert_array_equal(np.isin(actual, (0, 1)), True)
        return "random"
    verdict = "passed"
    for names, formula in ERRATA:
        if re.fullmatch(names, case.name):
            verdict, expected = "corrected", [formula(inputs)]
    harness.assert_close(actual, expected, rtol=case.rtol, atol=case.atol)
    return verdict


def judge(case: TestCase) -> Outcome:
    try:
        return Outcome(check(case))
    except rd.UnsupportedError as refusal:
        return Outcome("refused", str(refusal))
    except (rd.Error, AssertionError) as failure:
        return Outcome("failed", f"{type(failure).__name__}: {failure}")


def judge_all(cases: list[TestCase]) -> dict[str, Outcome]:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(2, context, initializer=faulthandler.enable) as pool:
        outcomes = pool.map(judge, cases, chunksize=16)
        return {case.name: outcome for case, outcome in zip(cases, outcomes, strict=True)}


class ConformanceTest(unittest.TestCase):
    outcomes: dict[str, Outcome]

    @classmethod
    def setUpClass(cls) -> None:
        cls.outcomes = judge_all(sorted(load_model_tests(kind="node"), key=lambda case: case.name))

    def test_the_counts(self) -> None:
        counts = collections.Counter(outcome.verdict for outcome in self.outcomes.values())
        print(dict(counts))
        self.assertEqual(counts.total(), CASE_COUNT)
        self.assertEqual(counts["passed"], PASS_COUNT)

    def test_no_case_gives_a_wrong_value_or_another_error(self) -> None:
        for name, (verdict, detail) in self.outcomes.items():
            with self.subTest(name):
                self.assertNotEqual(verdict, "failed", detail)

    def test_exactly_the_listed_cases_are_refused(self) -> None:
        for name, (verdict, detail) in self.outcomes.items():
            reasons = [
                reason for names, reason in REFUSALS if re.fullmatch(f"test_({names})", name)
            ]
            with self.subTest(name):
                if reasons:
                    self.assertEqual(verdict, "refused", "it is on the list")
                    self.assertRegex(detail, reasons[0])
                else:
                    self.assertNotEqual(verdict, "refused", detail)
