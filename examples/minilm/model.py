"""A BERT sentence encoder, such as sentence-transformers/all-MiniLM-L6-v2."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import rondel as rd

MAX_BATCH = 256


def pool(states: rd.Tensor, mask: rd.Tensor) -> rd.Tensor:
    """A unit vector for each sentence, along the mean of its tokens' states."""
    total = rd.sum(rd.where(mask[:, :, None], states, 0), axis=1)
    length = rd.sqrt(rd.sum(total * total, axis=1, keepdims=True))
    return total / rd.maximum(length, 1e-12)


@dataclass(frozen=True)
class Encoder:
    """Each method takes `ids` [batch, sequence], and a bool `mask` that is false on padding."""

    weights: Mapping[str, rd.Tensor]
    layers: int
    heads: int
    eps: float

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Reads a folder in the layout of the Hugging Face Hub."""
        config = json.loads((folder / "config.json").read_text())
        if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
            raise ValueError(f"{folder} does not hold a BERT model that uses gelu")
        return cls(
            weights=rd.load_safetensors(folder / "model.safetensors"),
            layers=config["num_hidden_layers"],
            heads=config["num_attention_heads"],
            eps=config["layer_norm_eps"],
        )

    def specs(self) -> tuple[rd.Spec, rd.Spec]:
        """The specs of `ids` and `mask`, for any batch size and sequence length."""
        positions = len(self.weights["embeddings.position_embeddings.weight"])
        shape = rd.Dim("batch", 1, MAX_BATCH), rd.Dim("sequence", 1, positions)
        return rd.Spec(shape, rd.int64), rd.Spec(shape, rd.bool)

    def embed(self, ids: rd.Tensor, mask: rd.Tensor) -> rd.Tensor:
        return pool(self.token_states(ids, mask), mask)

    def token_states(self, ids: rd.Tensor, mask: rd.Tensor) -> rd.Tensor:
        """The last layer's output, [batch, sequence, width]."""
        x = rd.nn.embedding(self.weights["embeddings.word_embeddings.weight"], ids)
        x = x + self.weights["embeddings.token_type_embeddings.weight"][0]
        x = x + self.weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
        x = self._norm("embeddings.LayerNorm", x)
        for layer in range(self.layers):
            x = self._attend(f"encoder.layer.{layer}.attention", x, mask)
            x = self._feed_forward(f"encoder.layer.{layer}", x)
        return x

    def _attend(self, name: str, x: rd.Tensor, mask: rd.Tensor) -> rd.Tensor:
        batch, sequence, width = x.shape

        def project(part: str) -> rd.Tensor:
            y = self._linear(f"{name}.self.{part}", x)
            y = y.reshape(batch, sequence, self.heads, width // self.heads)
            return rd.permute_dims(y, (0, 2, 1, 3))

        q, k, v = project("query"), project("key"), project("value")
        y = rd.nn.attention(q, k, v, mask=mask[:, None, None, :])
        y = rd.permute_dims(y, (0, 2, 1, 3)).reshape(batch, sequence, width)
        return self._norm(f"{name}.output.LayerNorm", self._linear(f"{name}.output.dense", y) + x)

    def _feed_forward(self, name: str, x: rd.Tensor) -> rd.Tensor:
        y = rd.nn.gelu(self._linear(f"{name}.intermediate.dense", x))
        return self._norm(f"{name}.output.LayerNorm", self._linear(f"{name}.output.dense", y) + x)

    def _linear(self, name: str, x: rd.Tensor) -> rd.Tensor:
        return rd.nn.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def _norm(self, name: str, x: rd.Tensor) -> rd.Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return rd.nn.layer_norm(x, weight, bias, eps=self.eps)
