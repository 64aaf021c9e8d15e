"""A square matrix product whose second operand is a constant."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from benchmarks.workload import Array, Workload

if TYPE_CHECKING:
    import torch

    import rondel as rd


@dataclass(frozen=True)
class Gemm(Workload):
    size: int

    def prepare(self, folder: Path) -> dict[str, Array]:
        x, weight = np.random.default_rng(0).standard_normal((2, self.size, self.size), np.float32)
        np.save(folder / "weight.npy", weight)
        return {"x": x}

    def in_rondel(self, folder: Path) -> tuple[Callable[..., rd.Tensor], tuple[rd.Spec, ...]]:
        import rondel as rd

        weight = rd.asarray(np.load(folder / "weight.npy"))
        return lambda x: x @ weight, (rd.Spec((self.size, self.size)),)

    def in_torch(self, folder: Path) -> torch.nn.Module:
        import torch

        model = torch.nn.Linear(self.size, self.size, bias=False)
        model.weight.data = torch.from_numpy(np.load(folder / "weight.npy")).T.contiguous()
        return model.eval()


WORKLOADS = {"gemm_1024": Gemm(1024)}
