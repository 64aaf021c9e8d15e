"""A workload that has been exported, and the conditions to run it under."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.workload import Array, Workload


@dataclass(frozen=True)
class Work:
    """What one call must do."""

    flops: int  # Of matrix products and convolutions.
    weights: int  # Bytes, without the tables that are only looked up.
    arrays: int  # Bytes of inputs and outputs.


@dataclass(frozen=True)
class Job:
    workload: Workload
    folder: Path  # The model in each format. It lasts between runs.
    scratch: Path  # For what depends on this build of Rondel. It lasts for one run.
    caches: Path  # Where an engine keeps what it compiles.
    threads: int
    max_target: str | None = None  # Rondel's highest CPU level.

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    def inputs(self) -> dict[str, Array]:
        return _read(self.folder / "inputs.npz")

    def expected(self) -> list[Array]:
        """PyTorch's outputs."""
        return list(_read(self.folder / "expected.npz").values())

    def work(self) -> Work:
        return Work(**json.loads((self.folder / "work.json").read_text()))


def _read(path: Path) -> dict[str, Array]:
    with np.load(path) as arrays:
        return dict(arrays)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Gives a path to write, so that a run which is stopped leaves nothing half made at `path`."""
    partial = path.with_name(f"partial-{path.name}")
    yield partial
    partial.rename(path)
