"""Rondel, on the exported file, by a call that gives tensors and then a copy of each to NumPy."""

import rondel as rd
from benchmarks.engine import Run
from benchmarks.engines import rondel
from benchmarks.job import Job


def prepare(job: Job) -> None:
    """Nothing is done ahead: compiling counts towards the first result."""


def load(job: Job) -> Run:
    rondel.configure(job)
    program = rd.load_onnx(job.onnx, max_target=job.max_target)
    inputs = tuple(job.inputs().values())
    return lambda: [tensor.numpy() for tensor in program(*inputs)]
