"""Rondel's entrants: users' kernels, and the built-in ops that they stand beside."""

from collections.abc import Callable, Sequence

import rondel as rd
from benchmarks.engine import Run
from benchmarks.workload import Array

_PRODUCT_BLOCK = 256
_SOFTMAX_ROWS = 8


def built_in_matmul(a: rd.Tensor, b: rd.Tensor) -> rd.Tensor:
    return a @ b


def built_in_softmax(x: rd.Tensor) -> rd.Tensor:
    return rd.nn.softmax(x)


def blocked_matmul(a: rd.Tensor, b: rd.Tensor) -> object:
    def accumulate(a_ref: rd.Tensor, b_ref: rd.Tensor, o_ref: rd.Tensor) -> None:
        rd.when(rd.program_id(2) == 0, lambda: o_ref.assign(0.0))
        o_ref[...] += a_ref[...] @ b_ref[...]

    (m, depth), n = a.shape, b.shape[1]
    block = (_PRODUCT_BLOCK, _PRODUCT_BLOCK)
    return rd.kernel(
        accumulate,
        out=rd.Spec((m, n)),
        grid=[(size + _PRODUCT_BLOCK - 1) // _PRODUCT_BLOCK for size in (m, n, depth)],
        parallel=(0, 1),
        in_blocks=[
            rd.Block(block, lambda i, j, k: (i, k)),
            rd.Block(block, lambda i, j, k: (k, j)),
        ],
        out_blocks=rd.Block(block, lambda i, j, k: (i, j)),
    )(a, b)


def row_softmax(x: rd.Tensor) -> object:
    def normalize(x_ref: rd.Tensor, o_ref: rd.Tensor) -> None:
        rows = x_ref[...]
        powers = rd.exp(rows - rd.max(rows, axis=1, keepdims=True))
        o_ref[...] = powers / rd.sum(powers, axis=1, keepdims=True)

    block = rd.Block((_SOFTMAX_ROWS, x.shape[1]), lambda i: (i, 0))
    steps = (x.shape[0] + _SOFTMAX_ROWS - 1) // _SOFTMAX_ROWS
    return rd.kernel(normalize, out=x, grid=steps, parallel=0, in_blocks=block, out_blocks=block)(x)


def _in_quarters(a: rd.Tensor, b: rd.Tensor, check: rd.Check | None) -> object:
    def multiply(a_ref: rd.Tensor, b_ref: rd.Tensor, o_ref: rd.Tensor) -> None:
        o_ref[...] = a_ref[...] @ b_ref[...]

    (m, depth), n = a.shape, b.shape[1]
    return rd.kernel(
        multiply,
        out=rd.Spec((m, n)),
        grid=(2, 2),
        parallel=(0, 1),
        in_blocks=[
            rd.Block((m // 2, depth), lambda i, j: (i, 0)),
            rd.Block((depth, n // 2), lambda i, j: (0, j)),
        ],
        out_blocks=rd.Block((m // 2, n // 2), lambda i, j: (i, j)),
        check=check,
    )(a, b)


def quartered_matmul(a: rd.Tensor, b: rd.Tensor) -> object:
    return _in_quarters(a, b, None)


def checked_matmul(a: rd.Tensor, b: rd.Tensor) -> object:
    return _in_quarters(a, b, rd.Check())


_ENTRANTS: tuple[Callable[..., object], ...] = (
    built_in_matmul,
    built_in_softmax,
    blocked_matmul,
    row_softmax,
    quartered_matmul,
    checked_matmul,
)


def load(name: str, inputs: Sequence[Array], threads: int) -> Run:
    rd.set_threads(threads)
    function = next(entrant for entrant in _ENTRANTS if entrant.__name__ == name)
    program = rd.compile(function, *(rd.Spec(x.shape, x.dtype) for x in inputs))
    return lambda: [program.run(*inputs)]
