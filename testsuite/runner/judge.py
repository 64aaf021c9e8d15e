"""Decides whether the lines that an adapter printed meet a case's expectations."""

import numpy as np

from testsuite.runner import forms
from testsuite.runner.script import Expectation, Raised


def judge(expectations: list[Expectation], lines: list[str]) -> list[str]:
    """Returns what went wrong, which is nothing if the case passed."""
    if not any(expectation.must_happen for expectation in expectations):
        return ["the case expects nothing"]
    problems = []
    reached: set[int] = set()
    where = "the start"
    for line in lines:
        kind, _, rest = line.partition(" ")
        if kind == "failed":
            problems.append(f"after {where}: {rest.replace(' ', ' error: ', 1)}")
            continue
        try:
            number, observation = _read(kind, rest)
            expectation = expectations[number]
        except (ValueError, IndexError) as error:
            problems.append(f"the adapter printed {line[:80]!r}: {error}")
            continue
        reached.add(number)
        where = expectation.where
        with np.errstate(all="ignore"):
            if problem := expectation.judge(observation):
                problems.append(f"{where}: {problem}")
    # An error explains why the rest was not reached.
    return problems or [
        f"{expectation.where}: never reached"
        for number, expectation in enumerate(expectations)
        if expectation.must_happen and number not in reached
    ]


def _read(kind: str, rest: str) -> tuple[int, object]:
    number, _, rest = rest.partition(" ")
    if kind == "value":
        return int(number), forms.read_value(rest)
    if kind == "ok":
        return int(number), None
    if kind == "error":
        code, _, message = rest.partition(" ")
        return int(number), Raised(code, message)
    raise ValueError("no such line in the protocol")
