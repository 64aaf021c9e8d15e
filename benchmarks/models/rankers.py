"""Models that score items from dense features and embeddings."""

import torch
from torch import nn

from benchmarks.models.example import Example
from benchmarks.models.layers import perceptron


class _DotRanker(nn.Module):  # type: ignore[misc]
    """Scores the dot products of every pair among the embeddings and the dense features' one."""

    def __init__(self, features: int, tables: int, rows: int, width: int) -> None:
        super().__init__()
        self.bottom = perceptron([features, 512, 256, width])
        self.tables = nn.ModuleList(nn.Embedding(rows, width) for _ in range(tables))
        for table in self.tables:
            nn.init.normal_(table.weight, std=width**-0.5)
        first, second = torch.tril_indices(tables + 1, tables + 1, -1)
        self.register_buffer("pairs", first * (tables + 1) + second)
        self.top = perceptron([width + len(first), 512, 256, 1])[:-1]

    def forward(self, dense: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        x = self.bottom(dense)
        vectors = torch.stack([x, *(table(ids[:, i]) for i, table in enumerate(self.tables))], 1)
        dots = (vectors @ vectors.transpose(1, 2)).flatten(1).index_select(1, self.pairs)
        return torch.sigmoid(self.top(torch.cat([x, dots], 1)))


class _Bags(nn.EmbeddingBag):  # type: ignore[misc]
    """The mean of each row's embeddings."""

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        # The exporter would write a loop over the bags, which no engine runs well.
        if torch.onnx.is_in_onnx_export():
            return nn.functional.embedding(ids, self.weight).mean(1)
        return super().forward(ids)


class _Retriever(nn.Module):  # type: ignore[misc]
    """Embeds each user from their history, and finds the items that match best."""

    def __init__(self, features: int, tables: int, rows: int, items: int, best: int) -> None:
        super().__init__()
        self.tables = nn.ModuleList(_Bags(rows, 48) for _ in range(tables))
        self.tower = perceptron([features + 48 * tables, 384, 192, 96])[:-1]
        self.items = nn.Linear(96, items)
        self.best = best

    def forward(self, dense: torch.Tensor, ids: torch.Tensor) -> tuple[torch.Tensor, ...]:
        bags = [table(ids[:, i]) for i, table in enumerate(self.tables)]
        user = nn.functional.normalize(self.tower(torch.cat([dense, *bags], 1)))
        return tuple(self.items(user).topk(self.best))


def dot_ranker(batch: int) -> Example:
    inputs = {"dense": torch.randn(batch, 13), "ids": torch.randint(10_000, (batch, 26))}
    return _DotRanker(features=13, tables=26, rows=10_000, width=64), inputs


def retriever(batch: int) -> Example:
    inputs = {"dense": torch.randn(batch, 20), "ids": torch.randint(30_000, (batch, 8, 30))}
    return _Retriever(features=20, tables=8, rows=30_000, items=10_000, best=10), inputs
