"""Parses the command line, runs a subcommand, and turns whatever ends it into a status."""

import argparse
import contextlib
import io
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NoReturn

import rondel as rd
from rondel._command import bench, compile, inspect, outputs, run
from rondel._command.terminal import CommandError, printable, progress

_SUBCOMMANDS = {"compile": compile, "inspect": inspect, "run": run, "bench": bench}
_SECONDS_PER_FRAME = 0.1


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _complain(f"{message} (see `{self.prog} --help`)")
        sys.exit(2)


def _parse() -> argparse.Namespace:
    parser = _Parser(prog="rondel", description="Works with ONNX models and saved programs.")
    parser.add_argument("--version", action="version", version=f"rondel {rd.__version__}")
    choices = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    for name, module in _SUBCOMMANDS.items():
        module.add_arguments(choices.add_parser(name, help=module.__doc__))
    name = parser.parse_known_args()[0].command
    # Only a parser with no subcommands lets options come between its positional arguments.
    parser = _Parser(prog=f"rondel {name}")
    _SUBCOMMANDS[name].add_arguments(parser)
    return parser.parse_intermixed_args(sys.argv[2:], argparse.Namespace(command=name))


def _complain(message: str) -> None:
    with contextlib.suppress(OSError):
        print("rondel:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def _describe(error: Exception) -> str:
    if isinstance(error, (rd.Error, CommandError)):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'cannot write the output'}: {error.strerror or error}"
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"internal error: {error!r}"


def _stop(number: int, _: object) -> None:
    """Dies of the signal, as a shell's loop expects, even in the middle of a compile."""
    outputs.discard_drafts()
    progress.stop()
    _complain("interrupted" if number == signal.SIGINT else "terminated")
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _execute() -> None:
    try:
        options = _parse()
        # The engine's work cannot be interrupted, so this thread stays free for signals.
        with ThreadPoolExecutor(1) as pool:
            work = pool.submit(_SUBCOMMANDS[options.command].execute, options)
            while wait([work], _SECONDS_PER_FRAME).not_done:
                progress.draw()
        work.result()
    finally:
        if sys.stdout is not None:
            sys.stdout.flush()


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _execute()
    except Exception as error:
        _complain(_describe(error))
        os._exit(1)  # Python would try again to flush an output that has failed.
