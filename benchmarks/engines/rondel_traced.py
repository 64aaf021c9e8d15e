"""Rondel, on a model that is written in its own ops, under `rd.compile`."""

import rondel as rd
from benchmarks.engine import Run
from benchmarks.engines import rondel
from benchmarks.job import Job


def prepare(job: Job) -> None:
    if job.max_target is not None:
        raise NotImplementedError("only a loaded program can be held to a CPU level")


def load(job: Job) -> Run:
    rondel.configure(job)
    function, specs = job.workload.in_rondel(job.folder)
    program, inputs = rd.compile(function, *specs), tuple(job.inputs().values())
    return lambda: [program.run(*inputs)]
