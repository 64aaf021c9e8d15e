"""JAX: a function under `jax.jit`."""

import jax
import numpy as np

from benchmarks.engine import Job, Run
from benchmarks.workload import Array

VERSION = jax.__version__


def prepare(job: Job) -> None:
    """Nothing is done ahead. A workload that is not written in JAX says so here."""
    job.workload.in_jax(job.folder)


def load(job: Job) -> Run:
    # Each call is waited for, so handing it to another thread would only add time.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    function = jax.jit(job.workload.in_jax(job.folder))

    def run(*inputs: Array) -> Array:
        return np.asarray(function(*inputs))

    return run
