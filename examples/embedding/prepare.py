"""Downloads a sentence encoder, and writes the folder that the server reads."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import rondel as rd
from examples.minilm.model import Encoder, pool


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


def compile_onnx(path: Path) -> rd.Program[rd.Tensor]:
    """An export of BERT ends at its tokens' states. This joins it and the pooling."""
    bert = rd.load_onnx(path)

    def embed(ids: rd.Tensor, mask: rd.Tensor) -> rd.Tensor:
        given = {
            "input_ids": ids,
            "attention_mask": rd.astype(mask, rd.int64),
            "token_type_ids": rd.zeros_like(ids),
        }
        return pool(bert(**{name: given[name] for name in bert.inputs})[0], mask)

    shape = rd.Dim("batch", 1, 32), rd.Dim("sequence", 1, 256)
    return rd.compile(embed, rd.Spec(shape, rd.int64), rd.Spec(shape, rd.bool))


def prepare(source: Path, folder: Path, onnx: Path | None = None) -> None:
    if onnx:
        program = compile_onnx(onnx)
    else:
        encoder = Encoder.load(source)
        program = rd.compile(encoder.embed, *encoder.specs())
    write_folder(folder, program, read_pieces(source))


def main() -> None:
    from examples.minilm.files import DEFAULT_MODEL, model_folder

    parser = argparse.ArgumentParser(prog="prepare", description=__doc__)
    parser.add_argument("folder", type=Path, help="an absolute path")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Hub name, or an absolute path")
    parser.add_argument("--onnx", type=Path, help="an export of that model, to use for its layers")
    options = parser.parse_args()
    prepare(model_folder(options.model), options.folder, options.onnx)


if __name__ == "__main__":
    main()
