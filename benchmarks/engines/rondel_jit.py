"""Rondel, on a model that is written in its own ops, under `rd.jit`."""

import rondel as rd
from benchmarks.engine import Run
from benchmarks.engines import rondel, rondel_traced
from benchmarks.job import Job


def prepare(job: Job) -> None:
    rondel_traced.prepare(job)


def load(job: Job) -> Run:
    rondel.configure(job)
    function = rd.jit(job.workload.in_rondel(job.folder)[0])
    inputs = tuple(job.inputs().values())
    return lambda: [function(*inputs).numpy()]
