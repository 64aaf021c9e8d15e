"""Rondel: a function under `rd.jit`, which copies the inputs into tensors."""

import rondel as rd
from benchmarks.engine import Job, Run
from benchmarks.engines.rondel import configure
from benchmarks.workload import Array

VERSION = rd.__version__


def prepare(job: Job) -> None:
    """Nothing is done ahead: tracing and compiling count towards the first result."""


def load(job: Job) -> Run:
    configure(job, "rondel-jit-programs")
    function = rd.jit(job.workload.in_rondel(job.folder)[0])

    def run(*inputs: Array) -> Array:
        return function(*inputs).numpy()

    return run
