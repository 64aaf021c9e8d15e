"""Times saved programs from C in the runtime-only library, beside ONNX Runtime from Python."""

import argparse
import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import rondel as rd
from benchmarks.compare import names_among
from benchmarks.engine import import_engine
from benchmarks.job import Job
from benchmarks.measure import checked_error
from benchmarks.preparation import prepare_job
from benchmarks.report import duration
from benchmarks.worker import Remote, time_calls
from benchmarks.workload import Array, Workload, all_workloads

TIME_SAVED = Path(__file__).parent / "time_saved"
MAX_RANK = 16
DTYPE_CODES = {"bool": 0, "int32": 3, "int64": 4, "float32": 11}

# The seconds to the first result, the median call, and the output.
Trial = tuple[float, float, Array]


class Peer:
    """ONNX Runtime, in a new process. Importing it is not timed."""

    def trial(self, job: Job, seconds: float) -> Trial:
        engine = import_engine(_peer_name(job))
        begin = time.perf_counter()
        run = engine.load(job)
        (output,) = run()
        first = time.perf_counter() - begin
        return first, statistics.median(time_calls(run, (), seconds)), output


def _peer_name(job: Job) -> str:
    return "onnxruntime_fused" if job.workload.transformer_options(job.folder) else "onnxruntime"


def _peer_trial(job: Job, seconds: float) -> Trial:
    with contextlib.closing(Remote(Peer)) as peer:
        trial: Trial = peer.ask("trial", job, seconds)
    return trial


def _rondel_trial(job: Job, seconds: float) -> Trial:
    paths = [job.scratch / name for name in ("model.rondel", "output", *job.inputs())]
    command = [TIME_SAVED, paths[0], job.threads, seconds, *paths[1:]]
    first, *calls = map(float, subprocess.check_output(list(map(str, command))).split())
    return first, statistics.median(calls), np.fromfile(paths[1], np.float32)


def _prepare(job: Job) -> None:
    function, specs = job.workload.in_rondel(job.folder)
    rd.compile(function, *specs).save(job.scratch / "model.rondel")
    for name, array in job.inputs().items():
        spec = np.zeros(3 + MAX_RANK, np.int64)
        spec[: 3 + array.ndim] = DTYPE_CODES[array.dtype.name], 0, array.ndim, *array.shape
        (job.scratch / name).write_bytes(spec.tobytes() + array.tobytes())
    import_engine(_peer_name(job)).prepare(job)


def _print_rows(name: str, job: Job, rounds: int) -> None:
    _prepare(job)
    (expected,) = job.expected()
    engines = {"rondel, from C": _rondel_trial, "onnxruntime": _peer_trial}
    trials = [[trial(job, 0.2) for trial in engines.values()] for _ in range(rounds)]
    for engine, own in zip(engines, zip(*trials, strict=True), strict=True):
        firsts, calls, outputs = zip(*own, strict=True)
        error = max(checked_error(output.reshape(expected.shape), expected) for output in outputs)
        first, call = statistics.median(firsts), statistics.median(calls)
        print(
            f"| {name} | {engine} | {duration(call)} | {duration(first)} | {error:.1e} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="serving", description=__doc__)
    default = "deep_wide_b1,deep_wide_b32,minilm_s16"
    known = [n for n, x in all_workloads().items() if type(x).in_rondel is not Workload.in_rondel]
    parser.add_argument("--workloads", type=names_among(known), default=default)
    parser.add_argument("--threads", type=int, default=2, help="and cores, for each engine")
    parser.add_argument("--rounds", type=int, default=7, help="new processes of each engine")
    options = parser.parse_args()
    if options.threads < 1 or options.rounds < 1:
        parser.error("--threads and --rounds must be positive")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    print("| Workload | Engine | Median call | First result | Error |\n|---|---|---|---|---|")
    for name in options.workloads:
        with tempfile.TemporaryDirectory() as scratch:
            _print_rows(name, prepare_job(name, options.threads, Path(scratch)), options.rounds)


if __name__ == "__main__":
    main()
