"""PyTorch, op by op with no compiler."""

from collections.abc import Callable
from typing import Any

import torch

from benchmarks.engine import Run
from benchmarks.job import Job
from benchmarks.workload import Array


def prepare(job: Job) -> None:
    """A workload's own files are already PyTorch's format."""


def load(job: Job) -> Run:
    return on_arrays(load_model(job), job)


def load_model(job: Job) -> torch.nn.Module:
    """Also sets the process up for inference."""
    torch.set_num_threads(job.threads)
    torch.set_grad_enabled(False)
    return job.workload.in_torch(job.folder).to(memory_format=torch.channels_last)


def on_arrays(model: Callable[..., Any], job: Job) -> Run:
    inputs = list(job.inputs().values())

    def run() -> list[Array]:
        result = model(*map(torch.from_numpy, inputs))
        return [result.numpy()] if type(result) is torch.Tensor else [x.numpy() for x in result]

    return run
