"""What an engine is, and the list of them."""

import importlib
from collections.abc import Callable, Sequence
from typing import Protocol

from benchmarks import engines
from benchmarks.job import Job
from benchmarks.workload import Array

# Runs the model on the job's inputs, and returns new arrays that hold the finished outputs.
Run = Callable[[], Sequence[Array]]

# The title of each module of engines/.
OURS = {
    "rondel": "Rondel",
    "rondel_tensors": "Rondel, by tensors",
    "rondel_saved": "Rondel, saved",
    "rondel_traced": "Rondel, traced",
    "rondel_jit": "rd.jit",
}
PEERS = {
    "onnxruntime": "ONNX Runtime",
    "onnxruntime_fused": "ONNX Runtime, fused",
    "torch_compile": "torch.compile",
    "pytorch": "PyTorch",
    "static_runtime": "Static Runtime",
    "jax": "JAX",
    "tinygrad": "tinygrad",
}
TITLES = OURS | PEERS
ON_TORCH = "torch_compile", "pytorch", "static_runtime"


class Engine(Protocol):
    """A module of engines/. It raises NotImplementedError for a workload that it cannot run."""

    def prepare(self, job: Job) -> None:
        """Converts the model to the engine's format, unless that is done. This is not timed."""

    def load(self, job: Job) -> Run:
        """Gets ready to run, in the engine's own process."""


def import_engine(name: str) -> Engine:
    return importlib.import_module(f"{engines.__name__}.{name}")


def load_engine(name: str, job: Job) -> Run:
    return import_engine(name).load(job)


def prepare_and_load(name: str, job: Job) -> Run:
    import_engine(name).prepare(job)
    return load_engine(name, job)
