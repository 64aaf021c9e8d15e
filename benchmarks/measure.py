"""Checks several engines on one input, then times them in turns."""

import concurrent.futures
import contextlib
import os
import queue
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from benchmarks.engine import Run
from benchmarks.worker import EngineError, Worker
from benchmarks.workload import Array

TOLERANCE = 1e-4

# A peer this many times slower than another cannot be the fastest, and sits out the later rounds.
_HOPELESS_RATIO = 2.5
_ROUNDS_FOR_ALL = 2


@dataclass(frozen=True)
class Method:
    threads: int
    rounds: int
    round_seconds: float

    @property
    def cores(self) -> list[int]:
        return sorted(os.sched_getaffinity(0))[: self.threads]


@dataclass(frozen=True)
class Entrant:
    load: Callable[[], Run]
    is_peer: bool = False
    with_torch: bool = False
    loads_alone: bool = False  # It will time its own kernels to choose among them.
    patience: float | None = None  # Seconds, for the first result.


@dataclass
class Measurement:
    """What was measured of an engine whose outputs were right."""

    error: float
    round_seconds: list[float] = field(default_factory=list)  # The median call of each round.

    @property
    def seconds(self) -> float:
        return statistics.median(self.round_seconds)


@dataclass(frozen=True)
class Start:
    """A new process, up to its first results."""

    cold_seconds: float
    warm_seconds: float  # In a second process, which finds what the first one cached.
    peak_bytes: int


def measure(
    entrants: Mapping[str, Entrant], expected: Sequence[Array], method: Method
) -> tuple[dict[str, Measurement], dict[str, EngineError]]:
    """Returns the measurements of the engines that worked, and why each of the others failed."""
    if not all(0 < np.linalg.norm(array) < np.inf for array in expected):
        raise ValueError("an expected output is all zeros, or is not finite")
    with contextlib.closing(_Contest(entrants, expected, method)) as contest:
        contest.start()
        for index in range(method.rounds):
            contest.play_round(index)
        contest.check_again()
    return contest.measurements, contest.failures


def measure_start(load: Callable[[], Run], expected: Sequence[Array], method: Method) -> Start:
    seconds, peaks = [], []
    for _ in range(2):
        with contextlib.closing(Worker(load)) as worker:
            worker.pin(method.cores)
            seconds.append(worker.start())
            worker.time_calls(0)
            peaks.append(worker.peak_bytes())  # Before the outputs are copied to be sent.
            worst_error(worker.outputs(), expected)
    return Start(seconds[0], seconds[1], peaks[0])


class _Contest:
    def __init__(
        self, entrants: Mapping[str, Entrant], expected: Sequence[Array], method: Method
    ) -> None:
        self._entrants, self._expected, self._method = entrants, expected, method
        self._workers: dict[str, Worker] = {}
        self.measurements: dict[str, Measurement] = {}
        self.failures: dict[str, EngineError] = {}

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def start(self) -> None:
        """Loading is not timed and mostly takes one core, so engines load side by side."""
        cores = sorted(os.sched_getaffinity(0))
        seats: queue.SimpleQueue[list[int]] = queue.SimpleQueue()
        for first in range(len(cores)):
            seats.put((cores[first:] + cores)[: self._method.threads])

        def start_in_a_seat(name: str) -> None:
            seat = seats.get()
            self._start(name, seat)
            seats.put(seat)

        together = [name for name, entrant in self._entrants.items() if not entrant.loads_alone]
        for name, entrant in self._entrants.items():
            self._workers[name] = Worker(entrant.load, entrant.with_torch)
        pool = concurrent.futures.ThreadPoolExecutor(len(cores))
        try:
            list(pool.map(start_in_a_seat, together))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        for name in self._entrants.keys() - together:
            self._start(name, self._method.cores)
        ready = self.measurements
        self.measurements = {name: ready[name] for name in self._entrants if name in ready}

    def play_round(self, index: int) -> None:
        names = list(self.measurements)
        if index >= _ROUNDS_FOR_ALL:
            peers = {
                n: m.seconds for n, m in self.measurements.items() if self._entrants[n].is_peer
            }
            limit = _HOPELESS_RATIO * min(peers.values(), default=0)
            names = [name for name in names if peers.get(name, 0) <= limit]
        for name in names[:: -1 if index % 2 else 1]:
            with self._dropping_on_failure(name):
                times = self._workers[name].time_calls(self._method.round_seconds)
                self.measurements[name].round_seconds.append(statistics.median(times))

    def check_again(self) -> None:
        """A replay may take another path than the first call did."""
        for name, measurement in list(self.measurements.items()):
            with self._dropping_on_failure(name):
                error = worst_error(self._workers[name].outputs(), self._expected)
                measurement.error = max(measurement.error, error)

    def _start(self, name: str, cores: Sequence[int]) -> None:
        worker = self._workers[name]
        with self._dropping_on_failure(name):
            worker.pin(cores)
            worker.start(self._entrants[name].patience)
            self.measurements[name] = Measurement(worst_error(worker.outputs(), self._expected))
            worker.pin(self._method.cores)

    @contextlib.contextmanager
    def _dropping_on_failure(self, name: str) -> Iterator[None]:
        try:
            yield
        except EngineError as error:
            self.measurements.pop(name, None)
            self.failures[name] = error


def worst_error(outputs: Sequence[Array], expected: Sequence[Array]) -> float:
    if len(outputs) != len(expected):
        raise EngineError(f"it has {len(outputs)} outputs, not {len(expected)}")
    return max(map(checked_error, outputs, expected))


def checked_error(output: Array, expected: Array, tolerance: float = TOLERANCE) -> float:
    if output.shape != expected.shape:
        raise EngineError(f"its output has shape {output.shape}, not {expected.shape}")
    error = float(np.linalg.norm(output - expected) / np.linalg.norm(expected))
    if not error <= tolerance:
        raise EngineError(f"its relative L2 error is {error:.1e}, above {tolerance:.0e}")
    return error
