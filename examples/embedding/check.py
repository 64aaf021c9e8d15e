"""Checks the server, with the real model, against the tokenizers library and Python's model."""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

import numpy as np

import rondel as rd
from examples.embedding.client import Client
from examples.embedding.prepare import prepare
from examples.minilm.files import model_folder
from examples.minilm.model import Encoder
from examples.minilm.search import SENTENCES, tokenize

AWKWARD = [
    "",
    "Naïve café-goers paid $3.50 — isn't that «déjà vu»?",
    "ΟΔΥΣΣΕΥΣ İstanbul Straße Привет, мир! مرحبا नमस्ते",
    "東京タワーは高い。 한국어 문장",
    "tabs\tand\u00a0spaces\u3000and zero\u200bwidth \x00 \x0b \x85 \ufffd \U0001f600 a+b=c^2",
    "unaffable " + "x" * 100 + " " + "y" * 101,
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="check", description=__doc__)
    parser.add_argument("--onnx", type=Path, help="an export of the model, for the server to use")
    options = parser.parse_args()
    source, sentences = model_folder(), SENTENCES + AWKWARD
    with tempfile.TemporaryDirectory() as folder:
        prepare(source, Path(folder), options.onnx)
        with contextlib.closing(Client(Path(folder))) as client:
            served = np.array(client.embed(sentences))
    expected = Encoder.load(source).embed(*map(rd.asarray, tokenize(source, sentences))).numpy()
    errors = np.linalg.norm(served - expected, axis=1)
    for error, sentence in zip(errors, sentences, strict=True):
        print(f"{error:.1e}  {sentence[:70]!r}")
    sys.exit(0 if np.all(errors < 1e-4) else 1)


if __name__ == "__main__":
    main()
