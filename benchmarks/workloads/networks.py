"""The workloads that are written in PyTorch alone, in models/."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.workload import Array, Workload

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Network(Workload):
    function: str  # Of models/, as "module.function".
    arguments: tuple[int, ...] = ()
    symbolic_axes: Mapping[str, dict[int, str]] = field(default_factory=dict)
    transformer: tuple[str, int, int] | None = None  # Its kind, heads and width.

    def sources(self) -> list[Path]:
        return sorted(Path(__file__).parent.with_name("models").glob("*.py"))

    def prepare(self, folder: Path) -> dict[str, Array]:
        import torch

        module, function = self.function.split(".")
        torch.manual_seed(0)
        make = getattr(importlib.import_module(f"benchmarks.models.{module}"), function)
        model, inputs = make(*self.arguments)
        torch.save(model.eval(), folder / "model.pt")
        return {name: x.numpy() for name, x in inputs.items()}

    def in_torch(self, folder: Path) -> torch.nn.Module:
        import torch

        return torch.load(folder / "model.pt", weights_only=False)

    def for_export(self, folder: Path) -> torch.nn.Module:
        model = self.in_torch(folder)
        if self.transformer:
            # ONNX Runtime recognises attention, and fuses it, only in this form.
            model.model.set_attn_implementation("eager")
        return model

    def transformer_options(self, folder: Path) -> dict[str, Any] | None:
        names = "model_type", "num_heads", "hidden_size"
        return dict(zip(names, self.transformer, strict=True)) if self.transformer else None


def _past(layers: int) -> dict[str, dict[int, str]]:
    return {f"past_{i}": {2: "past"} for i in range(2 * layers)}


_BATCHED = {"dense": {0: "batch"}, "ids": {0: "batch"}}
_SENTENCES = {name: {0: "batch", 1: "sequence"} for name in ("ids", "mask")}
_LLAMA = "gpt2", 9, 576

WORKLOADS = {
    "ranker_b1": Network("rankers.dot_ranker", (1,), _BATCHED),
    "ranker_b256": Network("rankers.dot_ranker", (256,), _BATCHED),
    "softmax": Network("layers.softmax", (4096, 1024)),
    "bias_gelu_layernorm": Network("layers.bias_gelu_layernorm", (2048, 768)),
    "resnet18_b1": Network("vision.resnet18"),
    "gpt2_decode": Network("text.gpt2_decode", (64,), _past(12), ("gpt2", 12, 768)),
    "resnet50_b1": Network("vision.resnet50"),
    "mobilenet_v2_b1": Network("vision.mobilenet_v2"),
    "vit_tiny_b1": Network("vision.vit_tiny", transformer=("vit", 3, 192)),
    "distilbert_s64": Network("text.distilbert", (64,), _SENTENCES, ("bert", 12, 768)),
    "llama_prefill": Network("text.llama_prefill", (100,), {"ids": {1: "sequence"}}, _LLAMA),
    "llama_decode": Network("text.llama_decode", (200,), _past(4), _LLAMA),
    "retriever_b16": Network("rankers.retriever", (16,), _BATCHED),
    "prime_mlp": Network("layers.mlp", (37, 509, 1021, 769, 251, 13), {"x": {0: "batch"}}),
}
