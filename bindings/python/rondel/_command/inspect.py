"""Show a model's signature, kernels and memory, or the ops that keep it from loading."""

import argparse
from pathlib import Path
from typing import Any

import rondel as rd
from rondel import _onnx
from rondel._command import models, outputs, sizes
from rondel._command.terminal import CommandError, bytes_text, print_lines, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_arguments(parser, runs=False)
    sizes.add_arguments(parser)
    parser.add_argument("--graph", type=Path, metavar="FILE.dot", help="draw the graph")
    parser.add_argument("--memory", type=Path, metavar="FILE.svg", help="draw the memory plan")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--text", action="store_true", help="print the graph instead")
    instead.add_argument("--code", metavar="TARGET", help="print the kernels' assembly instead")


def _row(name: str, spec: rd.Spec) -> tuple[str, str, str]:
    notes = ["writable"] if spec.writable else []
    if spec.device != "cpu":
        notes.append(f"on {spec.device}")
    if isinstance(spec, rd.Scalar) and spec.dim is not None:
        notes.append(f"the dim {spec.dim}")
    if isinstance(spec, rd.Scalar) and spec.default is not None:
        notes.append(f"by default {spec.default}")
    return name, f"{spec.dtype}{list(spec.shape)}", ", ".join(notes)


def _print_summary(program: rd.Program[Any], at: list[tuple[str, int]]) -> None:
    if program.specializes:
        print_table("Inputs", (_row(*item) for item in program.inputs.items()))
        print_table("Outputs", ((name, spec.dtype) for name, spec in program.outputs.items()))
        print("It is compiled for each value that decides a shape. Give it inputs to see more.")
        return
    print_table("Inputs", (_row(*item) for item in program.inputs.items()))
    print_table("Outputs", (_row(*item) for item in program.outputs.items()))
    if bounds := sizes.bounds(program):
        print_table("Dims", ((name, f"{low} to {high}") for name, (low, high) in bounds.items()))
    print_table("Code", [("target", program.target), ("kernels", program.kernel_count)])
    try:
        chosen = sizes.choose(program, at)
    except sizes.UnsuitableError as error:
        if at:
            raise
        print_table("Memory", [[error]])
        return
    memory = program.memory(**chosen)
    print_table(
        f"Memory{sizes.text(chosen)}",
        ((part, bytes_text(count)) for part, count in vars(memory).items()),
    )


def execute(options: argparse.Namespace) -> None:
    for path, suffixes in ((options.graph, [".dot", ".gv"]), (options.memory, [".svg"])):
        if path:
            outputs.check(path, models.files(options), suffixes)
    try:
        program, _ = models.load(options)
    except rd.UnsupportedError:
        lacking = [] if models.is_saved(options.model) else _onnx.unsupported(options.model)
        if not lacking:
            raise
        print_table("Unsupported ops", ((op, f"x{count}", why) for op, count, why in lacking))
        raise CommandError(f"{options.model} has ops that are not supported") from None

    if options.graph or options.memory or options.text or options.code or options.at:
        models.require_one_graph(program)
    if options.graph:
        outputs.write_text(options.graph, program.draw_graph())
    if options.memory:
        chosen = sizes.choose(program, options.at)
        outputs.write_text(options.memory, program.draw_memory(**chosen))
    if options.text:
        print_lines(str(program))
    elif options.code:
        print_lines(program.code(options.code).expandtabs())
    else:
        _print_summary(program, options.at)
