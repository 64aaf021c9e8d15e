"""Rondel: a compiled program, which reads the inputs in place."""

import os

import numpy as np

import rondel as rd
from benchmarks.engine import Job, Run
from benchmarks.workload import Array

VERSION = rd.__version__


def prepare(job: Job) -> None:
    """Nothing is done ahead: tracing and compiling count towards the first result."""


def configure(job: Job, cache_name: str) -> None:
    # The job's first process finds this cache empty, and its second finds it warm.
    os.environ["RONDEL_CACHE_DIR"] = str(job.folder / cache_name)
    os.environ.pop("RONDEL_CACHE_MB", None)
    rd.set_threads(job.threads)


def load(job: Job) -> Run:
    configure(job, "rondel-programs")
    function, specs = job.workload.in_rondel(job.folder)
    program = rd.compile(function, *specs)
    sizes = {
        dim: job.inputs[name].shape[axis]
        for name, axes in job.workload.symbolic_axes.items()
        for axis, dim in axes.items()
    }
    (shape,) = program.output_shapes(**sizes).values()

    def run(*inputs: Array) -> Array:
        output = np.empty(shape, np.float32)
        program.run_into(output, *inputs)
        return output

    return run
