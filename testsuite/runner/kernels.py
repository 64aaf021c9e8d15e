"""The words for users' kernels and their checker."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from testsuite.runner import forms, regions, vocabulary
from testsuite.runner.expectations import with_names
from testsuite.runner.forms import Form
from testsuite.runner.proxies import (
    Effect,
    Items,
    Proxy,
    Tensor,
    as_function,
    call_op,
    device_form,
    to_form,
)
from testsuite.runner.script import current
from testsuite.runner.vocabulary import Spec

_Body = Callable[..., Any]


@dataclass(frozen=True)
class Block:
    """A size of None drops its axis. The map gives a tuple of tensors and integers."""

    shape: Sequence[Any]
    index_map: _Body

    def form(self, grid_rank: int) -> Form:
        def index(*step: Tensor) -> list[Proxy]:
            parts = self.index_map(*step)
            return [x if isinstance(x, Tensor) else call_op("full", (), x) for x in parts]

        shape = [-1 if size is None else size for size in self.shape]
        return to_form([shape, as_function(index, grid_rank).callee])


@dataclass(frozen=True)
class Semaphore:
    shape: Sequence[int] = ()


@dataclass(frozen=True)
class Check:
    races: bool = True
    copies: str = "on_wait"
    uninitialized: str = "error"
    skip_floating_point: bool = False
    seed: int = 0

    def form(self) -> Form:
        copies = _choice(self.copies, "on_wait", "on_start")
        uninitialized = _choice(self.uninitialized, "error", "nan", "zero")
        return to_form([self.races, copies, uninitialized, self.skip_floating_point, self.seed])


def _choice(name: str, *names: str) -> Proxy:
    return Proxy(("choice", forms.string(name), names.index(name)))


def _spec(name: str, spec: Spec | Semaphore) -> Proxy:
    spec = spec if isinstance(spec, Spec) else Spec(spec.shape)
    parts = to_form(spec.dtype), to_form(spec.shape), device_form(spec.device)
    return Proxy(("spec", forms.string(name), *parts))


def kernel(
    body: _Body,
    out: Spec | Sequence[Spec] = (),
    *,
    grid: Sequence[Any] = (),
    parallel: Sequence[int] = (),
    blocks: Block | Sequence[Block | None] | None = None,
    scratch: Sequence[Spec | Semaphore] = (),
    aliases: Mapping[int, int] | None = None,
    writes: Sequence[int] = (),
    check: Check | None = None,
) -> Callable[..., Proxy]:
    """As Python's, but `blocks` lists the inputs' and then the outputs', or is one for all.

    The kernel has the name of the body, and each reference that of its parameter.
    """
    outputs = [out] if isinstance(out, Spec) else list(out)
    alias_of = {output: source for source, output in (aliases or {}).items()}

    def call(*arguments: Any) -> Proxy:
        count = len(arguments) + len(outputs)
        traced = as_function(body)
        names = iter(traced.parameters)
        each = blocks if isinstance(blocks, Sequence) else [blocks] * count
        if len(each) != count or len(traced.parameters) != count + len(scratch):
            raise TypeError(f"the blocks or the references do not fit {traced.parameters}")
        views = (block and Proxy(block.form(len(grid))) for block in each)
        tensors = (x if isinstance(x, Proxy) else vocabulary.tensor(x) for x in arguments)
        operands = (
            traced.python.__name__,
            traced.callee,
            check and Proxy(check.form()),
            [[size, axis in parallel] for axis, size in enumerate(grid)],
            [[next(names), x, next(views), i in writes] for i, x in enumerate(tensors)],
            [[_spec(next(names), x), next(views), alias_of.get(j)] for j, x in enumerate(outputs)],
            [[_spec(next(names), x), isinstance(x, Semaphore)] for x in scratch],
        )
        form = ("kernel", *map(to_form, operands))
        if isinstance(out, Spec):
            return Items(form, Tensor)[0]
        return Items(form, Tensor) if outputs else Effect(form)

    return call


def when(predicate: Any, body: _Body) -> Proxy:
    return regions.cond(predicate, body, lambda: None)


def ds(start: Any, size: Any) -> slice:
    """The slice of `size` elements from `start`, which may be a tensor."""
    return slice(start, start + size)


class Finding(NamedTuple):
    kind: str
    kernel: str
    reference: str
    element: tuple[int, ...]
    accesses: list[tuple[str, tuple[int, ...]]]  # Each is a kind and a step.


def finds(function: _Body, *inputs: Any, holds: Callable[[Finding], Any]) -> Effect:
    """In every mode, calling the function meets a finding for which the predicate holds."""
    holds = with_names(holds)

    def judge(got: Any) -> str | None:
        if got is None:
            return "expected a finding, got none"
        kind, name, reference, element, accesses = got
        sides = [(access, tuple(step)) for access, step in accesses]
        finding = Finding(kind, name, reference, tuple(element), sides)
        return None if holds(finding) else f"the condition does not hold for {finding}"

    arrays = [vocabulary.array(source) for source in inputs]
    steps = []
    for mode in vocabulary.modes():
        results = vocabulary.staged(mode, function, *arrays)(*arrays)
        first = results[0] if isinstance(results, Items) else results
        computes = as_function(lambda: call_op("realize", first))  # noqa: B023
        steps.append(("observe", current().expect(judge, mode), ("finding", computes.callee.form)))
    return Effect(("do", *steps))
