"""tinygrad's ONNX runner under TinyJit, on its CPU device."""

import os

from benchmarks.engine import Run
from benchmarks.job import Job
from benchmarks.workload import Array


def prepare(job: Job) -> None:
    """The exported file is its format."""


def load(job: Job) -> Run:
    # It reads these when it is imported.
    os.environ.update(
        DEV="CPU",
        CC=f"{os.environ['RONDEL_TOOLS']}/bin/clang-22",
        CACHEDB=str(job.caches / "tinygrad.db"),
        NUM_CPU_THREADS=str(job.threads),
        PARALLEL="0",  # A pool of compilers would outlive the process.
    )
    from tinygrad import Tensor, TinyJit
    from tinygrad.nn.onnx import OnnxRunner

    runner, inputs = OnnxRunner(job.onnx), job.inputs()

    def forward(**tensors: Tensor) -> list[Tensor]:
        return [output.contiguous() for output in runner(tensors).values()]

    jitted = TinyJit(forward, prune=True)

    def run() -> list[Array]:
        outputs = jitted(**{name: Tensor(array) for name, array in inputs.items()})
        return [output.numpy() for output in outputs]

    for _ in range(2):  # It replays from the third call on.
        run()
    return run
