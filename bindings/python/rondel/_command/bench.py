"""Time a model's calls."""

import argparse
import math
import time
from pathlib import Path
from typing import Any

import numpy as np

import rondel as rd
from rondel._command import arrays, models, outputs, run, sizes
from rondel._command.terminal import CommandError, print_lines, print_table, progress, seconds_text

_FEWEST_CALLS = 3


def _duration(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a positive number, not '{text}'")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_arguments(parser, runs=True)
    sizes.add_arguments(parser)
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--seconds", type=_duration, default=2.0, help="how long; by default 2")
    length.add_argument("--calls", type=models.positive, metavar="N", help="how many calls")
    parser.add_argument("--profile", action="store_true", help="time each kernel too")
    parser.add_argument("--trace", type=Path, metavar="FILE.json", help="write that for Perfetto")


def _made_up(spec: rd.Spec, chosen: dict[str, int], random: np.random.Generator) -> Any:
    if isinstance(spec, rd.Scalar) and spec.dim is not None:
        return sizes.evaluate(spec.dim, chosen)
    if isinstance(spec, rd.Scalar) and spec.default is not None:
        return spec.default
    shape = [sizes.evaluate(size, chosen) for size in spec.shape]
    if rd.isdtype(spec.dtype, "real floating"):
        values = random.random(shape, np.float32)
        return values if spec.dtype is rd.bfloat16 else values.astype(spec.dtype.name)
    # Any table has a row 0, and a mask of True hides nothing.
    return np.full(shape, spec.dtype is rd.bool, spec.dtype.name)


def _time(
    program: rd.Program[Any], inputs: dict[str, Any], options: argparse.Namespace
) -> list[float]:
    buffers = [result._read_bits()[0] for result in run.call(program, inputs).values()]
    values = [inputs.get(name) for name in program.inputs]
    calls, seconds = (options.calls, 0) if options.calls else (_FEWEST_CALLS, options.seconds)
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < calls or time.perf_counter() < end:
        start = time.perf_counter()
        program.run_into(buffers, *values)
        times.append(time.perf_counter() - start)
    return times


def execute(options: argparse.Namespace) -> None:
    if options.trace:
        outputs.check(options.trace, models.files(options), [".json"])
    if options.inputs and options.at:
        raise CommandError("--at sizes made-up inputs, so it cannot go with given ones")
    start = time.perf_counter()
    program, inputs = models.load(options)
    load_seconds = time.perf_counter() - start
    models.require_one_graph(program)

    title = "on the given inputs"
    if not options.inputs:
        chosen, random = sizes.choose(program, options.at), np.random.default_rng(0)
        named = {name: _made_up(spec, chosen, random) for name, spec in program.inputs.items()}
        inputs = arrays.by_name(program, [], named)
        title = f"on made-up inputs{sizes.text(chosen)}"
    try:
        times = _time(program, inputs, options)
    except (rd.InvalidValueError, rd.OutOfRangeError) as error:
        if options.inputs:
            raise
        raise CommandError(f"calls {title} fail, so use --at or give inputs: {error}") from None

    percentiles = {"fastest": 0, "median": 50, "90th percentile": 90, "slowest": 100}
    print_table(
        f"Calls {title}",
        [
            ("load", seconds_text(load_seconds)),
            ("threads", min(options.threads or math.inf, rd.get_threads())),
            ("calls", len(times)),
            *((k, seconds_text(float(np.percentile(times, p)))) for k, p in percentiles.items()),
        ],
    )
    if options.profile or options.trace:
        with progress.showing("Profiling"):
            profile = program.profile(*(inputs.get(name) for name in program.inputs))
        if options.trace:
            outputs.write_text(options.trace, profile.trace)
        if options.profile:
            print_lines(f"\n{profile.table}")
