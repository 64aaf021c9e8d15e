"""JAX: a function under `jax.jit`."""

import functools

import jax
import numpy as np

from benchmarks.engine import Run
from benchmarks.job import Job
from benchmarks.workload import Array


def prepare(job: Job) -> None:
    """Nothing is done ahead: compiling counts towards the first result."""


def load(job: Job) -> Run:
    # Each call is waited for, so handing it to another thread would only add time.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_compilation_cache_dir", str(job.caches / f"jax-{job.threads}"))
    inputs = job.inputs().values()
    if written := job.workload.in_jax(job.folder):
        call = functools.partial(jax.jit(written), *inputs)
        return lambda: [np.asarray(call())]

    from benchmarks.onnx_in_jax import translate

    function, weights = translate(job.onnx)
    call = functools.partial(jax.jit(function), jax.device_put(weights), *inputs)

    def run() -> list[Array]:
        return list(map(np.asarray, call()))

    return run
