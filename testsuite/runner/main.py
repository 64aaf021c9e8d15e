"""Runs the shared suite through one adapter."""

import argparse
import collections
import os
import pathlib
import sys
import tempfile
import time
import traceback
from xml.etree import ElementTree

from testsuite.runner import cases, forms
from testsuite.runner.adapter import Adapter
from testsuite.runner.judge import judge
from testsuite.runner.script import MissingAbilityError

_PROBLEMS_SHOWN = 8


def run_case(
    case: cases.Case, adapter: Adapter, abilities: frozenset[str]
) -> tuple[str, list[str]]:
    """Returns "passed", "failed" or "skipped", and the reasons."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            script = case.lower(abilities, pathlib.Path(folder))
            problems = judge(script.expectations, adapter.run(script.form))
        except MissingAbilityError as ability:
            return "skipped", [f"the adapter lacks {ability}"]
        except Exception:  # A fault in one case must not hide the others.
            problems = [traceback.format_exc(limit=-2)]
    return "failed" if problems else "passed", problems


def _junit_case(name: str, verdict: str, reasons: list[str]) -> ElementTree.Element:
    case = ElementTree.Element("testcase", name=name)
    if verdict != "passed":
        tag = "failure" if verdict == "failed" else "skipped"
        ElementTree.SubElement(case, tag, message=ascii(reasons[0]))
    return case


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="a stem, a glob for stem/case, or a .case file")
    parser.add_argument("--adapter", required=True, help="the program to drive")
    parser.add_argument("--ability", action="append", default=[], help="one that the adapter has")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for each case")
    parser.add_argument("--show", action="store_true", help="print the lowered cases; run nothing")
    return parser.parse_args()


def main() -> int:
    arguments = _parse_arguments()
    abilities = frozenset(arguments.ability)
    try:
        chosen = [case for pattern in arguments.patterns or ["*"] for case in cases.select(pattern)]
    except (OSError, SyntaxError, ValueError) as error:
        sys.exit(f"cannot load the cases: {error}")
    if arguments.show:
        with tempfile.TemporaryDirectory() as folder:
            for case in chosen:
                print(forms.render(case.lower(abilities, pathlib.Path(folder)).form))
        return 0

    adapter = Adapter([arguments.adapter], arguments.timeout)
    counts: collections.Counter[str] = collections.Counter()
    report = ElementTree.Element("testsuite", name=arguments.adapter)
    for case in chosen:
        start = time.monotonic()
        verdict, reasons = run_case(case, adapter, abilities)
        counts[verdict] += 1
        report.append(_junit_case(case.name, verdict, reasons))
        if len(reasons) > _PROBLEMS_SHOWN:
            reasons[_PROBLEMS_SHOWN:] = [f"and {len(reasons) - _PROBLEMS_SHOWN} more"]
        heading = f"{verdict:7} {case.name} ({time.monotonic() - start:.1f} s)"
        print(heading, *reasons, sep="\n    ", flush=True)
    if status := adapter.close():
        print(f"failed  the adapter exited with status {status}")
        counts["failed"] += 1
    if path := os.environ.get("XML_OUTPUT_FILE"):  # Where Bazel looks for the result of each case.
        ElementTree.ElementTree(report).write(path)
    print(", ".join(f"{counts[verdict]} {verdict}" for verdict in ("passed", "failed", "skipped")))
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
