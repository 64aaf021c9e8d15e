"""Rondel, on the exported file."""

import functools
import os
from typing import Any

import rondel as rd
from benchmarks.engine import Run
from benchmarks.job import Job


def prepare(job: Job) -> None:
    """Nothing is done ahead: compiling counts towards the first result."""


def load(job: Job) -> Run:
    configure(job)
    return on_arrays(rd.load_onnx(job.onnx, max_target=job.max_target), job)


def configure(job: Job) -> None:
    os.environ["RONDEL_CACHE_DIR"] = str(job.caches / "rondel")
    os.environ.pop("RONDEL_CACHE_MB", None)
    rd.set_threads(job.threads)


def on_arrays(program: rd.Program[Any], job: Job) -> Run:
    return functools.partial(program.run, *job.inputs().values())
