"""Single layers, and a few in a row."""

import itertools
from collections.abc import Sequence

import torch
from torch import nn

from benchmarks.models.example import Example, with_random_offsets


class _BiasGeluNorm(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.randn(width))
        self.norm = nn.LayerNorm(width)

    def forward(self, x: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
        return self.norm(nn.functional.gelu(x + self.bias) + residual)


def perceptron(widths: Sequence[int], activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    """Linear layers, each followed by the activation."""
    layers = []
    for before, after in itertools.pairwise(widths):
        layers += [nn.Linear(before, after), activation()]
        nn.init.kaiming_normal_(layers[-2].weight)
    return nn.Sequential(*layers)


def softmax(rows: int, width: int) -> Example:
    return nn.Softmax(dim=-1), {"x": torch.randn(rows, width)}


def bias_gelu_layernorm(rows: int, width: int) -> Example:
    inputs = {"x": torch.randn(rows, width), "residual": torch.randn(rows, width)}
    return with_random_offsets(_BiasGeluNorm(width)), inputs


def mlp(batch: int, *widths: int) -> Example:
    return perceptron(widths, nn.SiLU)[:-1], {"x": torch.randn(batch, widths[0])}
