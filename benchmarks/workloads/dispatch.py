"""Arithmetic so small that its time is that of the call."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from benchmarks.workload import Array, Workload

if TYPE_CHECKING:
    import torch

    import rondel as rd


def add(a: Any, b: Any) -> Any:
    return a + b


def chain(a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
    for _ in range(80):
        a = a + b
    return a * c * d * e


@dataclass(frozen=True)
class Arithmetic(Workload):
    """A function of operators alone, which every engine takes as it is, on inputs of one shape."""

    function: Callable[..., Any]
    shape: tuple[int, ...]

    def _names(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)

    def prepare(self, folder: Path) -> dict[str, Array]:
        rng = np.random.default_rng(0)
        return {name: rng.standard_normal(self.shape, np.float32) for name in self._names()}

    def in_rondel(self, folder: Path) -> tuple[Callable[..., rd.Tensor], tuple[rd.Spec, ...]]:
        import rondel as rd

        return self.function, tuple(rd.Spec(self.shape) for _ in self._names())

    def in_torch(self, folder: Path) -> torch.nn.Module:
        import torch

        model = torch.nn.Module()
        model.forward = self.function
        return model.eval()

    def in_jax(self, folder: Path) -> Callable[..., Any]:
        return self.function


WORKLOADS = {"add_1": Arithmetic(add, (1,)), "chain83": Arithmetic(chain, (10, 10))}
