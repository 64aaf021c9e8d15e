"""Continues a sequence of tokens, with one jitted step for each."""

import math
from collections.abc import Iterator, Sequence

import rondel as rd
from examples.gpt2.model import GPT2


class Decoder:
    """Holds the cache of one sequence at a time."""

    def __init__(self, model: GPT2) -> None:
        self._model = model
        self._cache = model.empty_cache()
        self._position = rd.Dim("position", 0, model.positions - 1)
        self.step = rd.jit(self._step, fullgraph=True)

    def generate(self, prompt: Sequence[int], count: int, temperature: float) -> Iterator[int]:
        """Gives `count` more tokens. A temperature of 0 always takes the likeliest."""
        if not 0 <= temperature < math.inf:
            raise ValueError(f"the temperature must be finite and at least 0, got {temperature}")
        if not prompt:
            raise ValueError("the prompt is empty")
        room = self._model.positions + 1 - len(prompt)
        if not 0 <= count <= room:
            raise ValueError(
                f"cannot add {count} tokens to a prompt of {len(prompt)}: "
                f"the model reads at most {self._model.positions}"
            )
        return self._extend(list(prompt), count, temperature)

    def _extend(self, tokens: list[int], count: int, temperature: float) -> Iterator[int]:
        for index in range(len(tokens) + count - 1):
            token = self.step(rd.asarray([tokens[index]]), self._position.bind(index), temperature)
            if index == len(tokens) - 1:  # Before that, the prompt only fills the cache.
                tokens.append(int(token))
                yield tokens[-1]

    def _step(self, token: rd.Tensor, position: rd.Dim, temperature: float) -> rd.Tensor:
        logits = self._model.logits(token, position, self._cache)
        if temperature == 0:
            return rd.argmax(logits)
        return rd.multinomial(rd.nn.softmax(logits / temperature))[0]
