"""A ranking model so small that its time is mostly that of the call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from benchmarks.workload import Array, Workload

if TYPE_CHECKING:
    import torch

    import rondel as rd

WIDTHS = {"ad": 32, "user": 32, "wide": 50}


def _model(xp: Any, sigmoid: Callable[[Any], Any]) -> Callable[..., Any]:
    """The same function in each library whose names follow the array API."""
    rng = np.random.default_rng(1)
    shapes = [(WIDTHS["wide"],), (WIDTHS["wide"],), (WIDTHS["wide"] + 1, 1), (1,)]
    mu, sigma, weight, bias = (
        xp.asarray(rng.standard_normal(shape, np.float32) * scale)
        for shape, scale in zip(shapes, (1, 1, 0.1, 1), strict=True)
    )

    def deep_wide(ad: Any, user: Any, wide: Any) -> Any:
        wide = xp.clip((wide + mu) * sigma, 0, 10)
        dot = xp.sum(ad * user, axis=1, keepdims=True)
        return sigmoid(xp.concat([dot, wide], axis=1) @ weight + bias)

    return deep_wide


@dataclass(frozen=True)
class DeepWide(Workload):
    batch: int

    symbolic_axes = {name: {0: "batch"} for name in WIDTHS}

    def prepare(self, folder: Path) -> dict[str, Array]:
        rng = np.random.default_rng(0)
        return {
            name: rng.standard_normal((self.batch, n), np.float32) for name, n in WIDTHS.items()
        }

    def in_rondel(self, folder: Path) -> tuple[Callable[..., rd.Tensor], tuple[rd.Spec, ...]]:
        import rondel as rd

        batch = rd.Dim("batch", 0, 4096)
        return _model(rd, rd.nn.sigmoid), tuple(rd.Spec((batch, n)) for n in WIDTHS.values())

    def in_torch(self, folder: Path) -> torch.nn.Module:
        import torch

        model = torch.nn.Module()
        model.forward = _model(torch, torch.sigmoid)
        return model.eval()

    def in_jax(self, folder: Path) -> Callable[..., Any]:
        import jax

        return _model(jax.numpy, jax.nn.sigmoid)


WORKLOADS = {"deep_wide_b1": DeepWide(1), "deep_wide_b32": DeepWide(32)}
