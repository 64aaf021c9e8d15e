"""Ranks sentences by how close their meaning is to that of a query."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray

import rondel as rd
from examples.minilm.files import DEFAULT_MODEL, model_folder
from examples.minilm.model import MAX_BATCH, Encoder

MAX_TOKENS = 256  # The length at which sentence-transformers cuts this model's input.
QUERY = "How can I make my program run faster?"
SENTENCES = [
    "The bakery on the corner sells out of rye bread by noon.",
    "Profile the code first, then optimise its hottest loop.",
    "She trains on hills to improve her marathon time.",
    "A compiler can fuse many small operations into one quick kernel.",
    "Heavy rain is expected along the coast tomorrow.",
]


def tokenize(folder: Path, texts: Sequence[str]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The ids and the mask of the texts, padded to the longest."""
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    encodings = tokenizer.encode_batch(list(texts))
    ids = np.array([encoding.ids for encoding in encodings], np.int64)
    return ids, np.array([encoding.attention_mask for encoding in encodings], bool)


def main() -> None:
    parser = argparse.ArgumentParser(prog="search", description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--query", default=QUERY)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Hub name, or an absolute path")
    options = parser.parse_args()

    folder = model_folder(options.model)
    encoder = Encoder.load(folder)
    embed = rd.compile(encoder.embed, *encoder.specs())  # Once, for every batch size and length.

    query = embed(*tokenize(folder, [options.query]))[0]
    similarities: list[float] = []
    for start in range(0, len(options.sentences), MAX_BATCH):
        batch = options.sentences[start : start + MAX_BATCH]
        similarities += (embed(*tokenize(folder, batch)) @ query).tolist()

    print(options.query)
    for similarity, text in sorted(zip(similarities, options.sentences, strict=True), reverse=True):
        print(f"{similarity:7.3f}  {text}")


if __name__ == "__main__":
    main()
