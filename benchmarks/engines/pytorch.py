"""PyTorch, op by op with no compiler. Its output is the one that every engine must match."""

import torch

from benchmarks.engine import Job, Run
from benchmarks.workload import Array

VERSION = torch.__version__


def prepare(job: Job) -> None:
    """A workload's own files are already PyTorch's format."""


def load(job: Job) -> Run:
    torch.set_num_threads(job.threads)
    model = job.workload.in_torch(job.folder)

    def run(*inputs: Array) -> Array:
        with torch.inference_mode():
            output: Array = model(*map(torch.from_numpy, inputs)).numpy()
        return output

    return run
