"""torch.compile, with frozen weights and autotuned kernels for the inputs' own sizes."""

import ctypes
import os
import sys

import torch

from benchmarks.engine import Run
from benchmarks.engines import pytorch
from benchmarks.job import Job


def prepare(job: Job) -> None:
    """Nothing is done ahead: compiling counts towards the first result."""


def load(job: Job) -> Run:
    # The choices of its autotuner hold for one thread count.
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(job.caches / f"inductor-{job.threads}")
    model = pytorch.load_model(job)
    from torch._inductor import config, select_algorithm

    # This build of PyTorch keeps SLEEF in a library of its own, which Inductor does not link. Its
    # trial of vector code would therefore fail, and it would quietly write scalar code.
    ctypes.CDLL(f"{sys.prefix}/lib/libsleef.so", ctypes.RTLD_GLOBAL)
    config.cpp.vec_isa_ok = True
    config.freezing = True  # Dynamo reads this too, so it cannot be an option of the call.
    config.max_autotune = True
    config.max_autotune_report_choices_stats = select_algorithm.PRINT_AUTOTUNE = False
    return pytorch.on_arrays(torch.compile(model.forward, dynamic=False), job)
