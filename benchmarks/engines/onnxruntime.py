"""ONNX Runtime on the exported file, with every graph optimisation."""

import functools
from pathlib import Path

import onnxruntime

from benchmarks.engine import Run
from benchmarks.job import Job


def prepare(job: Job) -> None:
    """The exported file is its format."""


def load(job: Job) -> Run:
    return load_file(job.onnx, job)


def load_file(path: Path, job: Job) -> Run:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = job.threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    outputs = [output.name for output in session.get_outputs()]
    return functools.partial(session.run, outputs, job.inputs())
