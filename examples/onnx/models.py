"""The models to check: where each file comes from, and the inputs to try."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
from numpy.typing import NDArray

from examples.onnx import networks
from examples.onnx.export import EXPORTERS, Axes, Export

Inputs = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Model:
    name: str
    file: Callable[[], Path]
    # Makes seeded inputs from one of the sizes.
    inputs: Callable[..., Inputs]
    sizes: list[tuple[int, ...]]


def images(batch: int) -> Inputs:
    random = np.random.default_rng(batch)
    return {"pixels": random.standard_normal((batch, 3, 224, 224), np.float32)}


def tokens(batch: int, sequence: int) -> Inputs:
    """The first row is full, and the others are padded from a random place."""
    random = np.random.default_rng([batch, sequence])
    lengths = random.integers(1, sequence, size=(batch, 1), endpoint=True)
    lengths[0] = sequence
    return {
        "input_ids": random.integers(networks.WORDS, size=(batch, sequence)),
        "attention_mask": (np.arange(sequence) < lengths).astype(np.int64),
    }


def typed_tokens(batch: int, sequence: int) -> Inputs:
    inputs = tokens(batch, sequence)
    return inputs | {"token_type_ids": inputs["input_ids"] % 2}


CACHES = [f"{part}{i}" for i in range(networks.DECODER_LAYERS) for part in ("key", "value")]


def tokens_after_past(batch: int, sequence: int, past: int) -> Inputs:
    """Rows are padded on the left, as for generation, so some queries see no key at all."""
    random = np.random.default_rng([batch, sequence, past])
    padding = random.integers(past + sequence, size=(batch, 1))
    padding[0] = 0
    shape = batch, networks.DECODER_KEY_HEADS, past, networks.DECODER_HEAD_WIDTH
    return {
        "input_ids": random.integers(networks.WORDS, size=(batch, sequence)),
        "attention_mask": (np.arange(past + sequence) >= padding).astype(np.int64),
        "position_ids": np.maximum(np.arange(past, past + sequence) - padding, 0),
    } | {f"past_{name}": random.standard_normal(shape, np.float32) for name in CACHES}


def bags(batch: int, longest: int) -> Inputs:
    """Every third bag of clicks is empty, and every third bag of views."""
    random = np.random.default_rng([batch, longest])
    inputs: Inputs = {
        "features": random.standard_normal((batch, networks.RANKER_FEATURES), np.float32)
    }
    for first_empty, name in enumerate(["view", "click"], start=1):
        lengths = random.integers(min(1, longest), longest, size=batch, endpoint=True)
        lengths[first_empty::3] = 0
        inputs[f"{name}s"] = random.integers(networks.RANKER_ITEMS, size=lengths.sum())
        inputs[f"{name}_offsets"] = np.cumsum(lengths) - lengths
    return inputs


BATCH: Axes = {0: "batch"}
SEQUENCES: Axes = {0: "batch", 1: "sequence"}
IMAGE_SIZES: list[tuple[int, ...]] = [(1,), (2,), (5,)]
TEXT_SIZES: list[tuple[int, ...]] = [(1, 1), (1, 16), (2, 7), (3, 33), (8, 65), (1, 300)]


def published(name: str, file: str) -> Model:
    def download() -> Path:
        return Path(huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", file))

    return Model(name, download, typed_tokens, TEXT_SIZES)


def exported(
    name: str, export: Export, inputs: Callable[..., Inputs], sizes: list[tuple[int, ...]]
) -> list[Model]:
    return [
        Model(f"{name}-{exporter}", partial(export.file, name, exporter), inputs, sizes)
        for exporter in EXPORTERS
    ]


def classifier(network: Callable[[], Any]) -> Export:
    return Export(network, images(2), inputs={"pixels": BATCH}, outputs={"logits": BATCH})


DISTILBERT = Export(
    networks.DistilBert,
    tokens(2, 9),
    inputs={"input_ids": SEQUENCES, "attention_mask": SEQUENCES},
    outputs={"states": SEQUENCES},
)
DECODER = Export(
    networks.Decoder,
    tokens_after_past(3, 4, 5),
    inputs={
        "input_ids": SEQUENCES,
        "attention_mask": {0: "batch", 1: "total"},
        "position_ids": SEQUENCES,
    }
    | {f"past_{name}": {0: "batch", 2: "past"} for name in CACHES},
    outputs={"logits": SEQUENCES} | {name: {0: "batch", 2: "total"} for name in CACHES},
)
RANKER = Export(
    networks.Ranker,
    bags(4, 5),
    inputs={
        "features": BATCH,
        "clicks": {0: "click_count"},
        "click_offsets": BATCH,
        "views": {0: "view_count"},
        "view_offsets": BATCH,
    },
    outputs={"score": BATCH},
)

MODELS = [
    published("minilm", "onnx/model.onnx"),
    *exported("resnet18", classifier(networks.resnet18), images, IMAGE_SIZES),
    *exported("mobilenet", classifier(networks.mobilenet), images, IMAGE_SIZES),
    *exported("vit", classifier(networks.vit), images, IMAGE_SIZES),
    *exported("distilbert", DISTILBERT, tokens, TEXT_SIZES),
    *exported(
        "decoder",
        DECODER,
        tokens_after_past,
        [(1, 1, 0), (1, 12, 0), (4, 9, 0), (1, 1, 12), (3, 1, 70), (2, 5, 33)],
    ),
    *exported("ranker", RANKER, bags, [(1, 1), (1, 0), (2, 3), (3, 9), (6, 0), (200, 40)]),
]
