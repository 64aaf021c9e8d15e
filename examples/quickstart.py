"""Traces a small ranking model, compiles it, replays it, and checks it against the interpreter."""

import statistics
import sys
import timeit
from typing import Any

import numpy as np
from numpy.typing import NDArray

import rondel as rd

FEATURES = 50
ITEMS = 1000
WIDTH = 32
HIDDEN = 64
TOLERANCE = 1e-5


class Ranker:
    """Scores items from their ids, their dense features, and an embedding of the user."""

    def __init__(self) -> None:
        rd.manual_seed(0)
        self.mean = rd.randn((FEATURES,))
        self.scale = rd.rand((FEATURES,))
        self.items = rd.randn((ITEMS, WIDTH)) / WIDTH**0.5
        self.hidden_weight = rd.randn((HIDDEN, FEATURES + 1)) / FEATURES**0.5
        self.hidden_bias = rd.randn((HIDDEN,))
        self.output_weight = rd.randn((1, HIDDEN)) / HIDDEN**0.5

    def score(self, user: rd.Tensor, ids: rd.Tensor, features: rd.Tensor) -> rd.Tensor:
        wide = rd.clip((features - self.mean) * self.scale, 0, 10)
        affinity = rd.sum(rd.nn.embedding(self.items, ids) * user, axis=1, keepdims=True)
        joined = rd.concat([affinity, wide], axis=1)
        hidden = rd.nn.relu(rd.nn.linear(joined, self.hidden_weight, self.hidden_bias))
        return rd.nn.sigmoid(rd.nn.linear(hidden, self.output_weight))


def make_request(batch: int) -> tuple[NDArray[Any], ...]:
    random = np.random.default_rng(batch)
    user = random.standard_normal(WIDTH, np.float32)
    ids = random.integers(ITEMS, size=batch)
    return user, ids, random.standard_normal((batch, FEATURES), np.float32)


def seconds_per_call(program: rd.Program[rd.Tensor], batch: int) -> float:
    request = make_request(batch)
    scores = np.empty((batch, 1), np.float32)
    times = timeit.repeat(lambda: program.run_into(scores, *request), number=1, repeat=200)
    return statistics.median(times)


def main() -> None:
    model = Ranker()
    batch = rd.Dim("batch", 0, 4096)
    specs = rd.Spec((WIDTH,)), rd.Spec((batch,), rd.int64), rd.Spec((batch, FEATURES))

    # The body runs once. The program then serves every batch size.
    program = rd.compile(model.score, *specs)
    reference = rd.compile(model.score, *specs, interpret=True)
    print(f"kernels: {program.kernel_count}")

    print("batch  arena bytes  µs per call  difference from the interpreter")
    for size in (1, 32, 100):
        request = make_request(size)
        difference = np.abs(program(*request).numpy() - reference(*request).numpy()).max()
        if not difference <= TOLERANCE:
            sys.exit(f"at batch {size}, the scores differ from the interpreter's by {difference}")
        arena = program.memory(batch=size).arena
        microseconds = seconds_per_call(program, size) * 1e6
        print(f"{size:5}  {arena:11}  {microseconds:11.1f}  {difference:.1e}")


if __name__ == "__main__":
    main()
