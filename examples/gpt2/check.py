"""Checks greedy decoding, with the real weights, against the transformers library on PyTorch."""

import argparse
import sys
import time
from pathlib import Path

import torch
import transformers

import rondel as rd
from examples.gpt2.decoder import Decoder
from examples.gpt2.generate import DEFAULT_MODEL, PROMPT, load_tokenizer
from examples.gpt2.model import GPT2
from examples.minilm.files import model_folder

TOKENS = 64


def reference_tokens(folder: Path, prompt: list[int]) -> list[int]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.GPT2LMHeadModel.from_pretrained(folder).eval()
    ids = torch.tensor([prompt])
    output = model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        do_sample=False,
        max_new_tokens=TOKENS,
        eos_token_id=None,
    )
    return list(output[0, len(prompt) :].tolist())


def slow_events(decoder: Decoder) -> dict[str, int]:
    counters = rd.counters()
    return {
        "captures": decoder.step.stats.captures,
        "compiles": counters.compiles,
        "fallback copies": counters.fallback_copies,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="check", description=__doc__)
    parser.add_argument("prompt", nargs="?", default=PROMPT)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Hub name, or an absolute path")
    options = parser.parse_args()

    folder = model_folder(options.model)
    tokenizer = load_tokenizer(folder)
    prompt = tokenizer.encode(options.prompt).ids
    decoder = Decoder(GPT2.load(folder))

    # A sequence of its own, so that the counts below cover every step but these two.
    list(decoder.generate(prompt[:1], 2, temperature=0))
    before = slow_events(decoder)
    start = time.perf_counter()
    tokens = list(decoder.generate(prompt, TOKENS, temperature=0))
    rate = (len(prompt) + TOKENS - 1) / (time.perf_counter() - start)
    events = {name: count - before[name] for name, count in slow_events(decoder).items()}

    print(tokenizer.decode(prompt + tokens))
    print(f"\n{rate:.1f} tokens/s on {rd.get_threads()} threads")
    print("After the second token:", ", ".join(f"{n} {name}" for name, n in events.items()))
    expected = reference_tokens(folder, prompt)
    if tokens != expected:
        sys.exit(f"FAILED: transformers gives\n{tokenizer.decode(prompt + expected)}")
    if any(events.values()):
        sys.exit("FAILED: each of those counts should be 0")
    print(f"PASSED: transformers gives the same {len(expected)} tokens")


if __name__ == "__main__":
    main()
