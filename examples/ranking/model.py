"""Saves the ranker that the service loads, with random weights. Usage: model.py OUTPUT"""

import sys

import numpy as np

import rondel as rd

ITEMS, TAGS, WIDTH, FEATURES, HIDDEN = 20_000, 5_000, 32, 8, 64

SHAPES = {
    "items": (ITEMS, WIDTH),
    "tags": (TAGS, WIDTH),
    "hidden": (2 * WIDTH + FEATURES, HIDDEN),
    "hidden_bias": (HIDDEN,),
    "head": (HIDDEN,),
}


def compile_ranker(weights: dict[str, rd.Tensor]) -> rd.Program[dict[str, rd.Tensor]]:
    def rank(
        history: rd.Tensor, tags: rd.Tensor, offsets: rd.Tensor, features: rd.Tensor
    ) -> dict[str, rd.Tensor]:
        """Candidate i has the tags from offsets[i] up to offsets[i + 1], and features[i]."""
        seen = rd.nn.embedding(weights["items"], history)
        user = rd.sum(seen, axis=0) / rd.maximum(rd.sum(rd.ones_like(seen), axis=0), 1)
        candidates = rd.nn.embedding_bag(weights["tags"], tags, offsets)
        x = rd.concat([user * candidates, candidates, features], axis=1)
        x = rd.nn.relu(x @ weights["hidden"] + weights["hidden_bias"])
        # The version is a weight, so each call returns that of the very weights that it used.
        return {"scores": rd.nn.sigmoid(x @ weights["head"]), "version": weights["version"]}

    # These bounds are the service's limits: a call beyond them fails before any work.
    candidates = rd.Dim("candidates", 0, 1024)
    return rd.compile(
        rank,
        rd.Spec((rd.Dim("history_length", 0, 1024),), rd.int64),
        rd.Spec((rd.Dim("tag_count", 0, 16_384),), rd.int64),
        rd.Spec((candidates + 1,), rd.int64),
        rd.Spec((candidates, FEATURES), rd.float32),
        weights=weights,
    )


def main(output: str) -> None:
    random = np.random.default_rng(0)
    weights = {
        name: rd.asarray(random.standard_normal(shape, np.float32) * 0.2)
        for name, shape in SHAPES.items()
    }
    compile_ranker(weights | {"version": rd.zeros((), dtype=rd.int64)}).save(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
