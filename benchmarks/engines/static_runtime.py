"""PyTorch's Static Runtime, on the traced and frozen model."""

import warnings

import torch

from benchmarks.engine import Run
from benchmarks.engines import pytorch
from benchmarks.job import Job, writing


def prepare(job: Job) -> None:
    if (job.folder / "frozen.pt").exists():
        return
    inputs = tuple(map(torch.from_numpy, job.inputs().values()))
    with warnings.catch_warnings(action="ignore"), writing(job.folder / "frozen.pt") as path:
        traced = torch.jit.trace(pytorch.load_model(job), inputs, check_trace=False)
        torch.jit.freeze(traced.eval()).save(path)


def load(job: Job) -> Run:
    torch.set_num_threads(job.threads)
    torch.set_grad_enabled(False)
    with warnings.catch_warnings(action="ignore"):
        frozen = torch.jit.load(job.folder / "frozen.pt")
    return pytorch.on_arrays(torch._C._jit_to_static_module(frozen._c), job)
