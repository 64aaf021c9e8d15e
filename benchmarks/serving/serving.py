"""Times saved programs from C, Go and Java, beside ONNX Runtime's Java API."""

import argparse
import contextlib
import math
import os
import signal
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.compare import names_among
from benchmarks.engines import onnxruntime_fused, rondel_saved
from benchmarks.job import Job
from benchmarks.measure import worst_error
from benchmarks.preparation import prepare_job
from benchmarks.report import duration
from benchmarks.serving import timers
from benchmarks.workload import GROUPS, all_workloads

_TURNS, _TURN_SECONDS = 5, 0.1
_WARM_UP_SECONDS = 1.0  # For Java's compiler.

# By the name of the engine, then by the kind of figure.
Figures = defaultdict[str, defaultdict[str, list[float]]]


def _peer_model(job: Job) -> Path:
    if job.workload.transformer_options(job.folder) is None:
        return job.onnx
    onnxruntime_fused.prepare(job)
    return job.folder / "fused.onnx"


def _play_round(job: Job, commands: dict[str, timers.Command], figures: Figures) -> None:
    with contextlib.ExitStack() as stack:
        running = {}
        for name, command in commands.items():
            model = _peer_model(job) if name == timers.PEER else job.scratch / "model.rondel"
            timer = running[name] = timers.Timer(command, model, job.threads, job.inputs().values())
            stack.callback(timer.close)
            figures[name]["first"].append(timer.first_result_seconds)
            timer.take_turn(_WARM_UP_SECONDS)
        for turn in range(_TURNS):
            for name in list(running)[:: -1 if turn % 2 else 1]:
                seconds, garbage = running[name].take_turn(_TURN_SECONDS)
                figures[name]["call"].append(seconds)
                figures[name]["garbage"].append(garbage)
        expected = job.expected()
        for name, timer in running.items():
            figures[name]["error"].append(worst_error(timer.finish(expected), expected))


def _print_rows(workload: str, figures: Figures) -> None:
    for name, own in figures.items():
        call, first = (duration(statistics.median(own[kind])) for kind in ("call", "first"))
        garbage = statistics.fmean(own["garbage"])
        cells = [call, "" if math.isnan(garbage) else f"{garbage:.0f} B", first]
        print(
            f"| `{workload}` | {name} | {' | '.join(cells)} | {max(own['error']):.1e} |", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="serving", description=__doc__)
    workloads = names_among(all_workloads(), GROUPS)
    parser.add_argument("--workloads", type=workloads, default="deep_wide_b1")
    parser.add_argument("--threads", type=int, default=2, help="and cores, for each engine")
    parser.add_argument("--rounds", type=int, default=3, help="new processes of each engine")
    parser.add_argument("--brief", action="store_true", help="only each language's quickest form")
    options = parser.parse_args()
    if options.threads < 1 or options.rounds < 1:
        parser.error("--threads and --rounds must be positive")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    # Unwinds as for Ctrl-C, or the paused processes would be left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    forms = timers.QUICKEST if options.brief else timers.RONDEL
    commands = {**forms, timers.PEER: timers.peer_command()}
    print("| Workload | From | Call | Garbage | First result | Error |\n|---|---|---|---|---|---|")
    for name in options.workloads:
        with tempfile.TemporaryDirectory() as scratch:
            job = prepare_job(name, options.threads, Path(scratch))
            rondel_saved.prepare(job)
            figures: Figures = defaultdict(lambda: defaultdict(list))
            for _ in range(options.rounds):
                _play_round(job, commands, figures)
            _print_rows(name, figures)


if __name__ == "__main__":
    main()
