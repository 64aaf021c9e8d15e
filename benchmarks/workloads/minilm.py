"""The sentence encoder of examples/minilm, with its real weights, on one padded sentence."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from benchmarks.workload import Array, Workload

if TYPE_CHECKING:
    import torch

    import rondel as rd


@dataclass(frozen=True)
class MiniLm(Workload):
    sequence: int

    symbolic_axes = {name: {0: "batch", 1: "sequence"} for name in ("ids", "mask")}

    def prepare(self, folder: Path) -> dict[str, Array]:
        from examples.minilm.files import model_folder

        (folder / "model").symlink_to(model_folder())
        ids = np.random.default_rng(0).integers(_config(folder)["vocab_size"], size=self.sequence)
        mask = np.arange(self.sequence) < self.sequence - self.sequence // 8
        return {"ids": ids[None], "mask": mask[None]}

    def in_rondel(self, folder: Path) -> tuple[Callable[..., rd.Tensor], tuple[rd.Spec, ...]]:
        from examples.minilm.model import Encoder

        encoder = Encoder.load(folder / "model")
        return encoder.embed, encoder.specs()

    def in_torch(self, folder: Path) -> torch.nn.Module:
        from examples.minilm.reference import ReferenceEncoder

        return ReferenceEncoder(folder / "model")

    def for_export(self, folder: Path) -> torch.nn.Module:
        from examples.minilm.reference import ReferenceEncoder

        # ONNX Runtime recognises attention, and fuses it, only in this form.
        return ReferenceEncoder(folder / "model", attention="eager")

    def transformer_options(self, folder: Path) -> dict[str, Any]:
        config = _config(folder)
        heads, width = config["num_attention_heads"], config["hidden_size"]
        return {"model_type": "bert", "num_heads": heads, "hidden_size": width}


def _config(folder: Path) -> dict[str, int]:
    config: dict[str, int] = json.loads((folder / "model" / "config.json").read_text())
    return config


WORKLOADS = {"minilm_s16": MiniLm(16), "minilm_s128": MiniLm(128)}
