"""Checks that real ONNX models give what ONNX Runtime gives, at several sizes of one program."""

import argparse
import sys
import time
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

import rondel as rd
from examples.onnx.models import MODELS, Model

TOLERANCE = 1e-4


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return np.inf
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def check(model: Model) -> bool:
    """Prints the model's row."""
    file = model.file()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # Errors only.
    reference = onnxruntime.InferenceSession(file, options)

    start = time.perf_counter()
    program = rd.load_onnx(file)
    seconds = time.perf_counter() - start
    compiles = rd.counters().compiles
    errors = []
    for size in model.sizes:
        inputs = model.inputs(*size)
        for actual, expected in zip(program(**inputs), reference.run(None, inputs), strict=True):
            errors.append(relative_error(actual.numpy(), expected))
    compiles = rd.counters().compiles - compiles

    worst = np.max(errors)  # Unlike the built-in, it keeps a NaN.
    passed = bool(worst <= TOLERANCE and compiles == 0)
    print(
        f"{model.name:24}{seconds:8.1f}{program.kernel_count:9}{len(model.sizes):7}"
        f"{compiles:14}{worst:13.1e}{'' if passed else '  FAILED'}"
    )
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(prog="check", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="such as vit, or vit-dynamo")
    parser.add_argument("--files", action="store_true", help="only make the files, and list them")
    options = parser.parse_args()
    for name in options.names:
        if not any(model.name.startswith(name) for model in MODELS):
            parser.error(f"no model '{name}' among {', '.join(model.name for model in MODELS)}")
    models = [model for model in MODELS if model.name.startswith(tuple(options.names or [""]))]

    if options.files:
        for model in models:
            print(f"{model.name:24}{model.file()}", flush=True)
        return

    print(f"{'model':24}  load s  kernels  sizes  new compiles  relative L2")
    failures = 0
    for model in models:
        try:
            failures += not check(model)
        except rd.Error as error:
            print(f"{model.name:24}FAILED: {error}")
            failures += 1
        sys.stdout.flush()
    if failures:
        sys.exit(f"FAILED: {failures} of {len(models)} models")
    print(f"PASSED: every error is within {TOLERANCE:.0e}, and no size compiled again")


if __name__ == "__main__":
    main()
