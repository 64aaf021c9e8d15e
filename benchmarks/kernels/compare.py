"""Times users' kernels beside the built-in ops, and the checker beside JAX's Pallas."""

import argparse
import functools
import importlib
import os
import signal
import statistics
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.engine import Run
from benchmarks.measure import Entrant, Measurement, Method, measure
from benchmarks.workload import Array


@dataclass(frozen=True)
class Row:
    """Entrants are "module.name". The first is the subject, and the others its rivals."""

    entrants: Sequence[str]
    arity: int
    reference: Callable[..., Array]


def _softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


ROWS = {
    "matmul": Row(("in_rondel.blocked_matmul", "in_rondel.built_in_matmul"), 2, np.matmul),
    "quarters": Row(("in_rondel.quartered_matmul", "in_rondel.built_in_matmul"), 2, np.matmul),
    "softmax": Row(("in_rondel.row_softmax", "in_rondel.built_in_softmax"), 1, _softmax),
    "checker": Row(
        ("in_rondel.checked_matmul", "in_pallas.interpret", "in_pallas.detect_races"), 2, np.matmul
    ),
}

HEADING = "| Row | Subject | ms | Rival | ms | Rival ÷ subject |\n|---|---|---|---|---|---|"


def _inputs(arity: int, size: int) -> list[Array]:
    return [
        np.random.default_rng(i).standard_normal((size, size), np.float32) for i in range(arity)
    ]


def _load(entrant: str, arity: int, size: int, threads: int) -> Run:
    module, name = entrant.split(".")
    load = importlib.import_module(f"benchmarks.kernels.{module}").load
    run: Run = load(name, _inputs(arity, size), threads)
    return run


def time_row(row: Row, size: int, method: Method) -> dict[str, Measurement]:
    """Raises if any entrant gives a wrong result, or none."""
    entrants = {
        name: Entrant(functools.partial(_load, name, row.arity, size, method.threads))
        for name in row.entrants
    }
    measurements, failures = measure(entrants, [row.reference(*_inputs(row.arity, size))], method)
    if failures:
        raise RuntimeError("; ".join(f"{name}: {error}" for name, error in failures.items()))
    return measurements


def lines_of(name: str, measurements: Mapping[str, Measurement]) -> list[str]:
    (subject, ours), *rivals = measurements.items()
    lines = []
    for rival, theirs in rivals:
        ratios = [b / a for a, b in zip(ours.round_seconds, theirs.round_seconds, strict=True)]
        low, _, high = statistics.quantiles(ratios, method="inclusive")
        lines.append(
            f"| {name} | {subject} | {ours.seconds * 1e3:.3g} | {rival} "
            f"| {theirs.seconds * 1e3:.3g} "
            f"| {theirs.seconds / ours.seconds:.2f} ({low:.2f} to {high:.2f}) |"
        )
    return lines


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="kernels", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="what to run")
    parser.add_argument("--size", type=int, default=1024, help="of each side of each matrix")
    parser.add_argument("--threads", type=int, default=2, help="and cores, for each entrant")
    parser.add_argument("--rounds", type=int, default=10, help="turns of each entrant")
    parser.add_argument("--round-seconds", type=float, default=0.2, help="length of a turn")
    options = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    if not 1 <= options.threads <= cores:
        parser.error(f"--threads must be from 1 to {cores}, the cores that this process may use")
    if options.size < 2 or options.size % 2:
        parser.error("--size must be even and positive")
    if options.rounds < 2 or not 0 < options.round_seconds <= 3600:
        parser.error("--rounds must be at least 2, and --round-seconds above 0 and at most 3600")
    return options


def main() -> None:
    options = _parse_options()
    # Unwinds as for Ctrl-C, or the paused processes would be left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    method = Method(options.threads, options.rounds, options.round_seconds)
    print(HEADING)
    for name in options.rows:
        try:
            measurements = time_row(ROWS[name], options.size, method)
        except RuntimeError as error:
            sys.exit(f"{name} has no time, because of {error}")
        print(*lines_of(name, measurements), sep="\n", flush=True)


if __name__ == "__main__":
    main()
