"""The GPT-2 language model, one token at a time."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import rondel as rd

# A layer's keys and values, each [heads, positions, width of a head].
LayerCache = tuple[rd.Tensor, rd.Tensor]


@dataclass(frozen=True)
class GPT2:
    weights: Mapping[str, rd.Tensor]
    layers: int
    heads: int
    eps: float

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Reads a folder in the layout of the Hugging Face Hub."""
        config = json.loads((folder / "config.json").read_text())
        if (config.get("model_type"), config.get("activation_function")) != ("gpt2", "gelu_new"):
            raise ValueError(f"{folder} does not hold a GPT-2 model that uses gelu_new")
        weights = rd.load_safetensors(folder / "model.safetensors")
        return cls(
            weights={name.removeprefix("transformer."): x for name, x in weights.items()},
            layers=config["n_layer"],
            heads=config["n_head"],
            eps=config["layer_norm_epsilon"],
        )

    @property
    def positions(self) -> int:
        """How many tokens the model can read."""
        return len(self.weights["wpe.weight"])

    def empty_cache(self) -> list[LayerCache]:
        shape = self.heads, self.positions, self.weights["wpe.weight"].shape[1] // self.heads
        return [(rd.zeros(shape), rd.zeros(shape)) for _ in range(self.layers)]

    def logits(self, token: rd.Tensor, position: rd.Dim, cache: list[LayerCache]) -> rd.Tensor:
        """Adds `token` [1] to the cache, and scores each word as the next token: [words]."""
        x = rd.nn.embedding(self.weights["wte.weight"], token)
        x = x + self.weights["wpe.weight"][position]
        for layer, layer_cache in enumerate(cache):
            name = f"h.{layer}"
            x = x + self._attend(
                f"{name}.attn", self._norm(f"{name}.ln_1", x), position, layer_cache
            )
            x = x + self._feed_forward(f"{name}.mlp", self._norm(f"{name}.ln_2", x))
        return rd.nn.linear(self._norm("ln_f", x), self.weights["wte.weight"])[0]

    def _attend(self, name: str, x: rd.Tensor, position: rd.Dim, cache: LayerCache) -> rd.Tensor:
        q, k, v = rd.unstack(self._linear(f"{name}.c_attn", x).reshape(3, self.heads, -1))
        keys, values = cache
        keys[:, position] = k
        values[:, position] = v
        y = rd.nn.attention(q[:, None], keys[:, : position + 1], values[:, : position + 1])
        return self._linear(f"{name}.c_proj", y.reshape(1, -1))

    def _feed_forward(self, name: str, x: rd.Tensor) -> rd.Tensor:
        y = rd.nn.gelu(self._linear(f"{name}.c_fc", x), approximate="tanh")
        return self._linear(f"{name}.c_proj", y)

    def _linear(self, name: str, x: rd.Tensor) -> rd.Tensor:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def _norm(self, name: str, x: rd.Tensor) -> rd.Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return rd.nn.layer_norm(x, weight, bias, eps=self.eps)
