"""The product on a 2 x 2 grid, in the two ways that JAX's Pallas runs a kernel on a CPU."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu

from benchmarks.engine import Run
from benchmarks.workload import Array


def load(name: str, inputs: Sequence[Array], threads: int) -> Run:
    """XLA takes its number of threads from the cores that the process has."""
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    modes = {"interpret": True, "detect_races": tpu.InterpretParams(detect_races=True)}
    (m, depth), n = inputs[0].shape, inputs[1].shape[1]
    kernel = pl.pallas_call(
        _multiply,
        out_shape=jax.ShapeDtypeStruct((m, n), np.float32),
        grid=(2, 2),
        in_specs=[
            pl.BlockSpec((m // 2, depth), lambda i, j: (i, 0)),
            pl.BlockSpec((depth, n // 2), lambda i, j: (0, j)),
        ],
        out_specs=pl.BlockSpec((m // 2, n // 2), lambda i, j: (i, j)),
        compiler_params=tpu.CompilerParams(dimension_semantics=("parallel", "parallel")),
        interpret=modes[name],
    )
    call = functools.partial(jax.jit(kernel), *jax.device_put(list(inputs)))
    return lambda: [np.asarray(call())]


def _multiply(a_ref: Any, b_ref: Any, o_ref: Any) -> None:
    o_ref[...] = a_ref[...] @ b_ref[...]
