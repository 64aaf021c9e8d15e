"""The forms for users' kernels and their checker."""

from collections.abc import Callable
from typing import Any

import rondel as rd
from testsuite.adapters.python import forms


def _block(block: Any) -> rd.Block | None:
    if block is None:
        return None
    shape, index_map = block
    return rd.Block([None if size == -1 else size for size in shape], index_map)


def _kernel(
    name: str, function: Any, check: Any, grid: Any, inputs: Any, outputs: Any, scratch: Any
) -> Any:
    def store(*refs: rd.Tensor) -> None:
        function(*refs)

    names = [item[0] for item in inputs] + [item[0][0] for item in (*outputs, *scratch)]
    body = forms.with_parameters(store, names)
    body.__name__ = name
    call = rd.kernel(
        body,
        [spec for (_, spec), _, _ in outputs],
        grid=[size for size, _ in grid],
        parallel=[axis for axis, (_, is_parallel) in enumerate(grid) if is_parallel],
        in_blocks=[_block(block) for _, _, block, _ in inputs],
        out_blocks=[_block(block) for _, block, _ in outputs],
        scratch=[rd.Semaphore(spec.shape) if signals else spec for (_, spec), signals in scratch],
        aliases={alias: j for j, (_, _, alias) in enumerate(outputs) if alias is not None},
        writes=[i for i, (_, _, _, is_written) in enumerate(inputs) if is_written],
        check=check and rd.Check(*check),
    )
    return call(*(tensor for _, tensor, _, _ in inputs))


def _finding(function: Callable[[], object]) -> list[Any] | None:
    try:
        function()
    except rd.KernelCheckError as found:
        accesses = [[access.kind, access.step] for access in found.accesses]
        return [found.kind, found.kernel, found.reference, found.element, accesses]
    return None


FORMS: dict[str, tuple[int, Callable[..., Any]]] = {
    "finding": (0, _finding),
    "kernel": (0, _kernel),
}
