"""Rondel, on a program that was compiled from the exported file and saved."""

import rondel as rd
from benchmarks.engine import Run
from benchmarks.engines import rondel
from benchmarks.job import Job


def prepare(job: Job) -> None:
    if not (job.scratch / "model.rondel").exists():
        rondel.configure(job)
        program = rd.load_onnx(job.onnx, max_target=job.max_target)
        program.save(job.scratch / "model.rondel", targets=program.target)


def load(job: Job) -> Run:
    rondel.configure(job)
    return rondel.on_arrays(rd.load(job.scratch / "model.rondel"), job)
