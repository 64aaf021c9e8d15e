"""Compile a model to a saved program."""

import argparse
from pathlib import Path

import rondel as rd
from rondel._command import models, outputs
from rondel._command.terminal import CommandError, bytes_text, printable, progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_arguments(parser, runs=False)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="by default MODEL.rondel, in this folder"
    )
    parser.add_argument(
        "--target",
        action="append",
        help="x86-64-v3, x86-64-v4, or a GPU's such as sm_90; by default the first two",
    )


def execute(options: argparse.Namespace) -> None:
    output: Path = options.output or Path(f"{options.model.stem}.rondel")
    outputs.check(output, models.files(options))
    # It might be the model's external data.
    is_foreign = output.exists() and output.stat().st_size > 0 and not models.is_saved(output)
    if is_foreign and output.suffix != ".rondel":
        raise CommandError(f"{output} is not a saved program, so it will not be overwritten")

    program, _ = models.load(options)
    models.require_one_graph(program)
    with progress.showing(f"Saving {output.name}"), outputs.replacing(output) as draft:
        try:
            program.save(draft, targets=options.target)
        except rd.Error as error:
            raise CommandError(str(error).replace(str(draft), str(output))) from None
    print(printable(f"Saved {output}: {bytes_text(output.stat().st_size)}"))
