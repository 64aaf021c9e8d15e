"""Checks the encoder, with its real weights, against the transformers library on PyTorch."""

import argparse
import sys
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import rondel as rd
from examples.minilm.files import DEFAULT_MODEL, model_folder
from examples.minilm.model import Encoder
from examples.minilm.reference import ReferenceEncoder
from examples.minilm.search import QUERY, SENTENCES, tokenize

TOLERANCE = 1e-4
SIZES = [(1, 1), (1, 16), (1, 128), (2, 7), (3, 33), (8, 65), (5, 129), (33, 12), (2, 512)]


def parse_size(text: str) -> tuple[int, int]:
    batch, sequence = text.split("x")
    return int(batch), int(sequence)


def random_tokens(batch: int, sequence: int, words: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The first row is full, and the others are padded from a random place."""
    random = np.random.default_rng([batch, sequence])
    lengths = random.integers(1, sequence, size=(batch, 1), endpoint=True)
    lengths[0] = sequence
    return random.integers(words, size=(batch, sequence)), np.arange(sequence) < lengths


def relative_error(actual: rd.Tensor, expected: torch.Tensor) -> float:
    difference = actual.numpy() - expected.numpy()
    return float(np.linalg.norm(difference) / np.linalg.norm(expected.numpy()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="check", description=__doc__)
    parser.add_argument("sizes", nargs="*", type=parse_size, metavar="BATCHxSEQUENCE")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Hub name, or an absolute path")
    parser.add_argument("--target", help="such as x86-64-v3; by default, the best for this CPU")
    options = parser.parse_args()

    folder = model_folder(options.model)
    encoder = Encoder.load(folder)
    embed = rd.compile(encoder.embed, *encoder.specs(), target=options.target)
    token_states = rd.compile(encoder.token_states, *encoder.specs(), target=options.target)
    reference = ReferenceEncoder(folder).requires_grad_(False)

    words = reference.bert.config.vocab_size
    cases = [random_tokens(batch, sequence, words) for batch, sequence in options.sizes or SIZES]
    if not options.sizes:
        cases.append(tokenize(folder, [QUERY, *SENTENCES]))

    print("Relative L2 error\nbatch  sequence  embeddings  token states")
    errors: list[float] = []
    for ids, mask in cases:
        tensors = torch.from_numpy(ids), torch.from_numpy(mask)
        pooled = relative_error(embed(ids, mask), reference(*tensors))
        states = relative_error(token_states(ids, mask), reference.token_states(*tensors))
        print(f"{ids.shape[0]:5}  {ids.shape[1]:8}  {pooled:10.1e}  {states:12.1e}", flush=True)
        errors += pooled, states
    if not all(error <= TOLERANCE for error in errors):
        sys.exit(f"FAILED: an error is above {TOLERANCE:.0e}")
    print(f"PASSED: every error is within {TOLERANCE:.0e}")


if __name__ == "__main__":
    main()
