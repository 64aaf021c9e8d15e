"""Drives the programs that time a model from C, Go and Java.

Each is run as `TIMER FORM MODEL THREADS INPUT...`, in a folder whose files input0, input1... hold
the elements. An INPUT is a dtype and its sizes, such as `float32,1,50`. The timer prints the
seconds from before the load to the first result. For each number that it then reads, it makes that
many calls, and prints their seconds and the bytes of garbage that they made. When its input ends,
it writes the last call's outputs to output0, output1...
"""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from benchmarks.workload import Array

# Not resolved, since the timers lie beside this file's link.
_HERE = Path(__file__).parent
_ONNX_RUNTIME = "1.29.0"

# A burst of calls is this long, so that neither the clock nor the pipe is part of their time.
_BURST_SECONDS = 5e-3

Command = Sequence[str | Path]

# The ways to call a saved program.
QUICKEST: dict[str, Command] = {
    "C": [_HERE / "time_saved", "run"],
    "Go, prepared": [_HERE / "go/go", "prepared"],
    "Java, prepared on direct buffers": [_HERE / "java/java", "buffers"],
}
RONDEL: dict[str, Command] = {
    **QUICKEST,
    "Go, `RunInto`": [_HERE / "go/go", "run-into"],
    "Java, prepared on arrays": [_HERE / "java/java", "arrays"],
    "Java, `run`": [_HERE / "java/java", "run"],
}
PEER = f"ONNX Runtime {_ONNX_RUNTIME} from Java"


def peer_command() -> Command:
    """It takes an ONNX file. Its jar is fetched on first use, and kept beside the toolchain."""
    jar = Path(sys.prefix).with_name("jars") / f"onnxruntime-{_ONNX_RUNTIME}.jar"
    if not jar.exists():
        artifact = f"-Dartifact=com.microsoft.onnxruntime:onnxruntime:{_ONNX_RUNTIME}"
        maven = _HERE.parent.parent / "examples/environments/mvn"
        command = [str(maven), "dependency:copy", artifact, f"-DoutputDirectory={jar.parent}"]
        subprocess.run(command, check=True)
    java, folder = Path(os.environ["JAVA_HOME"], "bin/java"), _HERE / "java"
    return [java, "-cp", f"{jar}:{folder}/timer.jar", folder / "TimeOnnxRuntime.java", "pinned"]


class Timer:
    """A timer's process. It is paused between turns, as an idle pool may spin."""

    def __init__(
        self, command: Command, model: Path, threads: int, inputs: Iterable[Array]
    ) -> None:
        self._folder = tempfile.TemporaryDirectory()
        arguments = [*command, model, str(threads)]
        for index, array in enumerate(inputs):
            array.tofile(Path(self._folder.name, f"input{index}"))
            arguments.append(",".join(map(str, (array.dtype.name, *array.shape))))
        self._process = subprocess.Popen(
            arguments,
            cwd=self._folder.name,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._burst = 1
        (self.first_result_seconds,) = self._read()
        self._process.send_signal(signal.SIGSTOP)

    def take_turn(self, seconds: float) -> tuple[float, float]:
        """Returns the median seconds of a call, and its mean bytes of garbage: NaN from C."""
        self._process.send_signal(signal.SIGCONT)
        self._call_for(seconds / 4)
        times, garbage = zip(*self._call_for(seconds), strict=True)
        self._process.send_signal(signal.SIGSTOP)
        return statistics.median(times), statistics.fmean(garbage)

    def finish(self, like: Sequence[Array]) -> list[Array]:
        """Ends the process, and returns the outputs of its last call."""
        self._process.send_signal(signal.SIGCONT)
        self._process.communicate()
        return [
            np.fromfile(Path(self._folder.name, f"output{index}"), x.dtype).reshape(x.shape)
            for index, x in enumerate(like)
        ]

    def close(self) -> None:
        with self._folder, self._process:
            self._process.kill()

    def _call_for(self, seconds: float) -> list[tuple[float, float]]:
        bursts: list[tuple[float, float]] = []
        deadline = time.monotonic() + seconds
        while not bursts or time.monotonic() < deadline:
            print(self._burst, file=self._process.stdin, flush=True)
            elapsed, garbage = self._read()
            bursts.append((elapsed / self._burst, garbage / self._burst))
            if elapsed < _BURST_SECONDS:
                self._burst *= 2
        return bursts

    def _read(self) -> list[float]:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise RuntimeError(f"{self._process.args!r} ended with status {self._process.wait()}")
        return [float(word) for word in line.split()]
