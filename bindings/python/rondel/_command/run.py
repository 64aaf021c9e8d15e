"""Run a model on arrays from .npy and .npz files."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

import rondel as rd
from rondel._command import arrays, models, outputs
from rondel._command.terminal import CommandError, print_lines, printable, progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_arguments(parser, runs=True)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="a .npz for the outputs by name, or a .npy for the only one; else they are printed",
    )


def call(program: rd.Program[Any], inputs: dict[str, Any]) -> dict[str, rd.Tensor]:
    """The outputs by name, however the program nests them."""
    with progress.showing("Running"):
        return dict(zip(program.outputs, program._convert_and_call((), inputs), strict=True))


def execute(options: argparse.Namespace) -> None:
    output: Path | None = options.output
    if output:
        outputs.check(output, models.files(options), [".npz", ".npy"])
    program, inputs = models.load(options)
    if output and output.suffix == ".npy" and len(program.outputs) != 1:
        raise CommandError(f"a .npy holds one array, so {list(program.outputs)} need a .npz")

    results = call(program, inputs)
    if output:
        arrays.write(output, {name: result.numpy() for name, result in results.items()})
        return
    for name, result in results.items():
        print(f"{printable(name)}: {result.dtype}{list(result.shape)}")
        print_lines(np.array2string(result.numpy()))
