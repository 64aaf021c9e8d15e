"""Continues a text with GPT-2."""

import argparse
from pathlib import Path

import tokenizers

import rondel as rd
from examples.gpt2.decoder import Decoder
from examples.gpt2.model import GPT2
from examples.minilm.files import model_folder

DEFAULT_MODEL = "openai-community/gpt2"
PROMPT = "The oldest lighthouse on the coast was built"


def load_tokenizer(folder: Path) -> tokenizers.Tokenizer:
    return tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="generate", description=__doc__)
    parser.add_argument("prompt", nargs="?", default=PROMPT)
    parser.add_argument("--tokens", type=int, default=64, help="the most to add")
    parser.add_argument("--temperature", type=float, default=0.8, help="0 takes the likeliest")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Hub name, or an absolute path")
    options = parser.parse_args()

    folder = model_folder(options.model)
    tokenizer = load_tokenizer(folder)
    decoder = Decoder(GPT2.load(folder))
    rd.manual_seed(options.seed)
    prompt = tokenizer.encode(options.prompt).ids
    try:
        tokens = decoder.generate(prompt, options.tokens, options.temperature)
    except ValueError as error:
        parser.error(str(error))

    print(options.prompt, end="", flush=True)
    stream = tokenizers.decoders.DecodeStream()  # One character may take several tokens.
    for token in tokens:
        if token == tokenizer.token_to_id("<|endoftext|>"):
            break
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
