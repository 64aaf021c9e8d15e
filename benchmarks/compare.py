"""Times Rondel beside other engines. docs/benchmarks.md describes the method."""

import argparse
import dataclasses
import importlib.metadata
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from benchmarks import chart, report
from benchmarks.engine import PEERS, TITLES
from benchmarks.measure import Method
from benchmarks.preparation import DEFAULT_CACHE, prepare_job
from benchmarks.results import Limits, Results, Row
from benchmarks.trial import time_engines, time_starts
from benchmarks.workload import GROUPS, all_workloads

_PACKAGES = "onnxruntime", "torch", "jax", "tinygrad"


def names_among(
    known: Collection[str], groups: Mapping[str, Sequence[str]] | None = None
) -> Callable[[str], list[str]]:
    """Parses names with commas between. The name of a group stands for its members."""

    def parse(text: str) -> list[str]:
        names = [name for word in text.split(",") for name in (groups or {}).get(word, [word])]
        for name in names:
            if name not in known:
                choices = ", ".join([*known, *(groups or {})])
                raise argparse.ArgumentTypeError(f"{name!r} is not among {choices}")
        return list(dict.fromkeys(names))

    return parse


def _user_path(text: str) -> Path:
    return Path(os.environ.get("BUILD_WORKING_DIRECTORY", ""), text).absolute()


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="compare", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    engines = TITLES, {"peers": list(PEERS), "none": []}
    for flag, (known, groups), default, meaning in (
        ("--workloads", (all_workloads(), GROUPS), "main,further", "what to run"),
        ("--engines", engines, "rondel,peers", "whose calls to time"),
        ("--startup", engines, "none", "whose first result and peak memory to measure"),
    ):
        choices = f"{meaning}: some of {', '.join([*groups, *known])}"
        parser.add_argument(flag, type=names_among(known, groups), default=default, help=choices)
    parser.add_argument("--threads", type=int, default=2, help="and cores, for each engine")
    parser.add_argument("--avx2", action="store_true", help="hold Rondel, but no peer, to AVX2")
    parser.add_argument("--rounds", type=int, default=10, help="turns of each engine")
    parser.add_argument("--round-seconds", type=float, default=0.1, help="length of a turn")
    parser.add_argument("--patience", type=float, default=15, help="tinygrad's seconds to start")
    parser.add_argument("--cache", type=_user_path, default=DEFAULT_CACHE, help="for the peers")
    parser.add_argument("--output", type=_user_path, help="a folder; by default in the cache")
    options = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    if not 1 <= options.threads <= cores:
        parser.error(f"--threads must be from 1 to {cores}, the cores that this process may use")
    if options.rounds < 1 or not 0 < options.round_seconds <= 3600:
        parser.error("--rounds must be positive, and --round-seconds above 0 and at most 3600")
    if not 0 < options.patience <= 86400:
        parser.error("--patience must be above 0 and at most 86400")
    return options


def _set_conditions(threads: int) -> None:
    """Sets what each engine's process inherits."""
    for name in [name for name in os.environ if name.startswith("OPENBLAS_")]:
        del os.environ[name]
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(threads)
    os.environ["PYTHONWARNINGS"] = "ignore"  # The peers warn of their own deprecations.


def _measure_limits(limits: dict[int, Limits], most_threads: int) -> None:
    """Keeps the best so far, since a busy neighbour would lower a limit and flatter Rondel."""
    for threads in sorted({1, most_threads}):
        command = [str(Path(__file__).with_name("limits")), str(threads)]
        new = Limits(**json.loads(subprocess.check_output(command)))
        old = limits.get(threads, new)
        flops = {name: max(rate, old.flops[name]) for name, rate in new.flops.items()}
        limits[threads] = Limits(flops, max(new.bandwidth, old.bandwidth))


def _measure(name: str, method: Method, options: argparse.Namespace) -> Row:
    max_target = "x86-64-v3" if options.avx2 else None
    with tempfile.TemporaryDirectory() as scratch:
        job = prepare_job(name, method.threads, Path(scratch), options.cache, max_target)
        row = time_engines(job, options.engines, method, options.patience)
        time_starts(job, options.startup, method, row)
    return row


def _write(results: Results, folder: Path) -> None:
    stem = f"threads-{results.method.threads}{'-avx2' * results.avx2}"
    (folder / f"{stem}.md").write_text(report.markdown(results))
    (folder / f"{stem}.svg").write_text(chart.svg(results))
    (folder / f"{stem}.json").write_text(json.dumps(dataclasses.asdict(results), indent=1))


def main() -> None:
    options = _parse_options()
    _set_conditions(options.threads)
    # Unwinds as for Ctrl-C, or the paused processes would be left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    output = options.output or options.cache / "results"
    output.mkdir(parents=True, exist_ok=True)

    results = Results(
        cpu=re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0],
        versions={name: importlib.metadata.version(name) for name in _PACKAGES},
        method=Method(options.threads, options.rounds, options.round_seconds),
        avx2=options.avx2,
        limits={},
    )
    _measure_limits(results.limits, options.threads)
    for name in options.workloads:
        begin = time.monotonic()
        row = results.rows[name] = _measure(name, results.method, options)
        print(f"{report.progress(name, row)} [{time.monotonic() - begin:.0f} s]", file=sys.stderr)
        _write(results, output)  # A run that is stopped keeps the rows that it has.
    _measure_limits(results.limits, options.threads)
    _write(results, output)
    print(report.markdown(results))
    print(f"This table, its chart and the raw figures are in {output}", file=sys.stderr)
    sys.exit(any(row.failed for row in results.rows.values()))


if __name__ == "__main__":
    main()
