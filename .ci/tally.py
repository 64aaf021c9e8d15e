"""Prints the last line of a CI run and gives its exit status.

Usage: tally.py BAZEL_EVENTS BAZEL_STATUS [SCRIPT_OUTPUT SCRIPT_STATUS]...
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def with_status(outcomes: list[bool], succeeded: bool) -> list[bool]:
    """Adds a failure if a step failed with none to show, as after a crash or a build error."""
    return outcomes if succeeded or not all(outcomes) else [*outcomes, False]


def case_outcomes(report: Path) -> Iterator[bool]:
    """Yields whether each case of a JUnit report passed, leaving out those that did not run."""
    for case in ElementTree.parse(report).iter("testcase"):
        if case.find("skipped") is None and case.get("status") != "notrun":
            yield case.find("failure") is None and case.find("error") is None


def test_outcomes(events: Path) -> Iterator[bool]:
    """Yields each case of each test that Bazel ran. A test that reports no cases is one case."""
    if not events.exists():  # Bazel did not start.
        return
    for line in events.read_text().splitlines():
        if result := json.loads(line).get("testResult"):
            cases = [
                outcome
                for output in result.get("testActionOutput", [])
                if output["name"] == "test.xml"
                for outcome in case_outcomes(Path(unquote(urlparse(output["uri"]).path)))
            ]
            yield from with_status(cases, result["status"] == "PASSED")


def script_outcomes(output: Path) -> Iterator[bool]:
    for line in output.read_text().splitlines():
        if line.startswith(("PASSED ", "FAILED ")):
            yield line.startswith("PASSED ")


def main(events: str, bazel_status: str, *scripts: str) -> int:
    outcomes = with_status(list(test_outcomes(Path(events))), bazel_status == "0")
    for output, status in zip(scripts[::2], scripts[1::2], strict=True):
        outcomes += with_status(list(script_outcomes(Path(output))), status == "0")
    print(f"{outcomes.count(True)} passed, {outcomes.count(False)} failed")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
