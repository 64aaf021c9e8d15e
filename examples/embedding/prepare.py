"""Downloads a sentence encoder, and writes the folder that the server reads."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import rondel as rd
from examples.minilm.model import Encoder


def write_folder(folder: Path, program: rd.Program[rd.Tensor], pieces: Sequence[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    program.save(folder / "encoder.rondel")
    (folder / "vocab.txt").write_text("".join(f"{piece}\n" for piece in pieces), "utf-8")


def read_pieces(source: Path) -> list[str]:
    """The vocabulary in the order of its ids."""
    tokenizer = json.loads((source / "tokenizer.json").read_text("utf-8"))
    if tokenizer["model"]["type"] != "WordPiece" or not tokenizer["normalizer"].get("lowercase"):
        raise ValueError(f"{source} does not hold the tokenizer of an uncased BERT")
    ids = tokenizer["model"]["vocab"]
    return sorted(ids, key=ids.get)


def prepare(source: Path, folder: Path) -> None:
    encoder = Encoder.load(source)
    write_folder(folder, rd.compile(encoder.embed, *encoder.specs()), read_pieces(source))


def main() -> None:
    from examples.minilm.files import DEFAULT_MODEL, model_folder

    parser = argparse.ArgumentParser(prog="prepare", description=__doc__)
    parser.add_argument("folder", type=Path, help="an absolute path")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Hub name, or an absolute path")
    options = parser.parse_args()
    prepare(model_folder(options.model), options.folder)


if __name__ == "__main__":
    main()
