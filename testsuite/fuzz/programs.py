"""Small programs that use most of the graph's ops, as seeds of text and saved files."""

from collections.abc import Callable
from typing import Any

import rondel as rd

_BATCH = rd.Dim("batch", 0, 8)
_ROWS = rd.Spec((_BATCH, 3))
_SQUARE = rd.Spec((3, 3))
_IDS = rd.Spec((2,), rd.int64)
_IMAGE = rd.Spec((1, 2, 4, 4))


def _staged(x: rd.Tensor, check: rd.Check | None) -> object:
    def body(x_ref: rd.Tensor, o_ref: rd.Tensor, row: rd.Tensor, arrived: rd.Tensor) -> None:
        copy = rd.async_copy(x_ref.at[rd.program_id(0)], row, arrived)
        copy.start()
        copy.wait()
        rd.when(rd.program_id(0) >= 0, lambda: o_ref.assign(row[...] * 2))

    block = rd.Block((None, 3), lambda i: (i, 0))
    scratch = [rd.Spec((3,)), rd.Semaphore()]
    return rd.kernel(body, out=x, grid=3, out_blocks=block, scratch=scratch, check=check)(x)


def _write(cache: rd.Tensor, position: rd.Dim, scale: rd.Tensor) -> object:
    cache[position] = scale
    return {"mean": cache[: position + 1].mean(axis=0), "rest": (None, 1, "text")}


def _scatter(x: rd.Tensor, ids: rd.Tensor) -> object:
    y = x + 1
    y[ids] = 0.0
    return y


def programs() -> list[rd.Program[Any]]:
    w = rd.asarray([1.0, 2.0, 3.0])
    cases: list[tuple[Callable[..., object], tuple[Any, ...]]] = [
        (lambda x: rd.nn.relu(x @ w + 0.5), (_ROWS,)),
        (lambda x: rd.nn.softmax(x.T.reshape((-1,))[::2]), (_ROWS,)),
        (lambda x: rd.concat([rd.pad(x, (1, 2)), rd.pad(x, (2, 1))]), (_ROWS,)),
        (lambda x: (rd.cumulative_sum(x, axis=1), rd.argsort(x)), (_ROWS,)),
        (lambda x, ids: x[ids].astype(rd.int8) // 3, (_ROWS, _IDS)),
        (lambda x: rd.nn.conv2d(x, x[:, :, :3, :3]), (_IMAGE,)),
        (lambda x: rd.nn.max_pool2d(x, 2), (_IMAGE,)),
        (lambda x: rd.nn.attention(x, x, x), (_IMAGE,)),
        (lambda x: rd.cond(x.sum() > 0, lambda: x + 1, lambda: -x), (_ROWS,)),
        (lambda x: rd.while_loop(lambda y: y.sum() < 9, lambda y: y + 1, x), (_SQUARE,)),
        (lambda x: _staged(x, None), (_SQUARE,)),
        (lambda x: _staged(x, rd.Check()), (_SQUARE,)),
        (_scatter, (_SQUARE, _IDS)),
        (_write, (rd.Spec((4, 2), writable=True), rd.Dim("position", 0, 3), 0.5)),
    ]
    return [rd.compile(function, *specs) for function, specs in cases]
