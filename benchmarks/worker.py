"""Runs one engine in a process of its own, which is paused whenever it is not being asked."""

import functools
import itertools
import multiprocessing
import os
import re
import signal
import time
import traceback
from collections.abc import Callable, Collection, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from benchmarks.engine import Run
from benchmarks.workload import Array

# Reading the clock takes a twentieth of a microsecond, so quick calls are timed in groups.
_SHORTEST_SAMPLE_SECONDS = 20e-6

# These take seconds to import, so the processes that need them fork from one that has.
_TORCH_MODULES = [
    "torch._inductor.compile_fx",
    "transformers.models.bert.modeling_bert",
    "transformers.models.gpt2.modeling_gpt2",
]


class EngineError(Exception):
    """An engine gave a wrong result, or none."""


class UnableError(EngineError):
    """An engine cannot run the workload, through no fault of the benchmark's."""


class TooSlowError(UnableError):
    """An engine did not answer in time."""


class Remote:
    """An object in another process, which lives until `close`. `make` must be picklable."""

    def __init__(self, make: Callable[[], object], with_torch: bool = False) -> None:
        # Else a new interpreter, so that it holds no library but those that the engine imports.
        multiprocessing.set_forkserver_preload(_TORCH_MODULES)
        context: Any = multiprocessing.get_context("forkserver" if with_torch else "spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, make))
        self._process.start()
        theirs.close()
        self._pid: int = self._process.pid

    def kill(self) -> None:
        """Makes an `ask` that another thread waits in fail."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.join()
        self._connection.close()

    def pin(self, cores: Collection[int]) -> None:
        for thread in Path(f"/proc/{self._pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), cores)

    def ask(self, method: str, *arguments: object, patience: float | None = None) -> Any:
        try:
            os.kill(self._pid, signal.SIGCONT)
            self._connection.send((method, arguments))
            if not self._connection.poll(patience):
                self.kill()
                raise TooSlowError(f"it gave no result within {patience:g} s")
            answer = self._connection.recv()
            self._pause()
        except (EOFError, OSError):
            self._process.join()
            raise EngineError(f"its process ended with code {self._process.exitcode}") from None
        if isinstance(answer, EngineError):
            raise answer
        return answer

    def _status(self, field: str) -> str:
        status = Path(f"/proc/{self._pid}/status").read_text()
        return str(re.findall(rf"{field}:\s*(\w+)", status)[0])

    def _pause(self) -> None:
        """An idle pool spins, which would take cores from the engine whose turn is next."""
        os.kill(self._pid, signal.SIGSTOP)
        while self._status("State") not in "TZ":
            time.sleep(1e-4)


class Worker(Remote):
    def __init__(self, load: Callable[[], Run], with_torch: bool = False) -> None:
        super().__init__(functools.partial(_Server, load), with_torch)

    def start(self, patience: float | None = None) -> float:
        """Loads the engine and calls it once. Returns the seconds that took."""
        return float(self.ask("start", patience=patience))

    def time_calls(self, seconds: float) -> list[float]:
        """Warms the caches up, then times calls for about this long."""
        times: list[float] = self.ask("time_calls", seconds)
        return times

    def outputs(self) -> list[Array]:
        """Those of the first call, when first asked, and then those of a new call."""
        outputs: list[Array] = self.ask("outputs")
        return outputs

    def peak_bytes(self) -> int:
        """The most memory that was resident. Unlike getrusage, this leaves out the parent's."""
        return int(self._status("VmHWM")) * 1024


class _Server:
    """The worker's methods, inside its process."""

    def __init__(self, load: Callable[[], Run]) -> None:
        self._load = load

    def start(self) -> float:
        begin = time.perf_counter()
        self._run = self._load()
        self._first = self._run()
        return time.perf_counter() - begin

    def time_calls(self, seconds: float) -> list[float]:
        return time_calls(self._run, (), seconds)

    def outputs(self) -> list[Array]:
        first, self._first = self._first, ()
        return list(first or self._run())


def time_calls(run: Callable[..., object], inputs: Sequence[object], seconds: float) -> list[float]:
    """Warms the caches up, then times calls for about this long."""
    call = functools.partial(run, *inputs) if inputs else run
    quickest = min(_call_for(call, 1, seconds / 4))
    return _call_for(call, 1 + int(_SHORTEST_SAMPLE_SECONDS / quickest), seconds)


def _call_for(call: Callable[[], object], group: int, seconds: float) -> list[float]:
    clock = time.perf_counter
    times = []
    deadline = clock() + seconds
    while True:
        calls = itertools.repeat(None, group)
        begin = clock()
        for _ in calls:
            call()
        end = clock()
        times.append((end - begin) / group)
        if end >= deadline:
            return times


def _serve(connection: Connection, make: Callable[[], object]) -> None:
    os.dup2(2, 1)  # What an engine prints stays out of the report.
    server = make()
    while True:
        method, arguments = connection.recv()
        try:
            answer = getattr(server, method)(*arguments)
        except NotImplementedError as error:
            answer = UnableError(str(error))
        except Exception as error:
            traceback.print_exc()
            first_line = str(error).strip().partition("\n")[0]
            answer = EngineError(f"it raised {type(error).__name__}: {first_line:.200}")
        connection.send(answer)
