"""The forms that make, run and describe programs."""

import dataclasses
import gc
import pathlib
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import rondel as rd
from testsuite.adapters.python import forms, syntax

_Pairs = Sequence[tuple[str, Any]]


def _untagged(nest: Any, results: Sequence[rd.Tensor]) -> Any:
    """Turns a nest of the protocol into Python's own values, and `_tagged` does the reverse."""
    if not isinstance(nest, tuple):
        return nest
    tag, *items = (_untagged(item, results) for item in nest)
    if tag == "map":
        return dict(zip(items[::2], items[1::2], strict=True))
    return results[items[0]] if tag == "result" else tuple(items) if tag == "tuple" else items


def _tagged(result: Any) -> Any:
    if isinstance(result, dict):
        return ["map", *(_tagged(part) for pair in result.items() for part in pair)]
    if isinstance(result, tuple | list):
        return [type(result).__name__, *map(_tagged, result)]
    return result


def _compile(
    function: Any,
    interpret: bool,
    target: str | None,
    switches: Sequence[str],
    weights: _Pairs,
    nest: Any,
    *specs: Any,
) -> rd.Program[Any]:
    def body(*inputs: Any) -> Any:
        results = function(*(x for x in inputs if isinstance(x, rd.Tensor)))
        if nest is not None:
            return _untagged(nest, results)
        return results[0] if len(results) == 1 else results

    return rd.compile(
        forms.with_parameters(body, [name for name, _ in specs]),
        *(spec for _, spec in specs),
        weights=dict(weights),
        target=target,
        interpret=interpret,
        switches=switches,
    )


def _load_onnx(source: Any, dims: Any, *options: Any) -> rd.Program[Any]:
    names = "device", "threads", "max_concurrency", "memory_limit", "max_target"
    return rd.load_onnx(
        source if isinstance(source, str) else source.data,
        dims={name: least if least == most else (least, most) for name, least, most in dims},
        **dict(zip(names, options, strict=True)),
    )


def _load(path: str, *options: Any) -> rd.Program[Any]:
    names = (
        "device",
        "threads",
        "max_concurrency",
        "memory_limit",
        "max_target",
        "copy_weights",
        "fresh_seed",
    )
    return rd.load(path, **dict(zip(names, options, strict=True)))


def _run(program: rd.Program[Any], *arrays: Any) -> tuple[NDArray[Any], ...]:
    inputs = (
        forms.tensor_of(a, "cpu") if isinstance(a, syntax.Bfloat16Bits) else a for a in arrays
    )
    return tuple(map(syntax.to_host, forms.call(program, *inputs)))


def _run_into(program: rd.Program[Any], outputs: Any, positional: Any, named: _Pairs) -> None:
    program.run_into(outputs, *positional, **dict(named))


def _bytes(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(text.encode(), np.uint8)


def _profile(program: rd.Program[Any], runs: int, *arguments: Any) -> list[Any]:
    profile = program.profile(*arguments, runs=runs)
    steps = [
        [_bytes(s.label), s.device, round(s.seconds * 1e9), s.ops, s.bytes_moved, s.bytes_live]
        for s in profile.steps
    ]
    texts = _bytes(profile.table), _bytes(profile.trace)
    return [steps, round(profile.call_seconds * 1e9), profile.runs, *texts]


def _writable(named: tuple[str, rd.Spec]) -> tuple[str, rd.Spec]:
    return named[0], dataclasses.replace(named[1], writable=True)


def _scalar(name: str, dtype: rd.DType, device: str, default: Any) -> tuple[str, rd.Spec]:
    return name, rd.Scalar(dtype, default, device=device)


# As in forms.py.
FORMS: dict[str, tuple[int, Callable[..., Any]]] = {
    "batches": (0, lambda program: program.batches),
    "close": (0, rd.Program.close),
    "collect": (0, gc.collect),
    "compile": (0, _compile),
    "dim-input": (0, lambda name, dim, default: (name, rd.Scalar(dim, default))),
    "draw-graph": (0, lambda program: _bytes(program.draw_graph())),
    "draw-memory": (0, lambda program, dims: _bytes(program.draw_memory(**dict(dims)))),
    "free-intermediates": (0, rd.Program.free_intermediates),
    "invoke": (0, lambda program, listed, named: _tagged(program(*listed, **dict(named)))),
    "kernel-count": (0, lambda program: program.kernel_count),
    "load": (0, _load),
    "mappings": (0, lambda: pathlib.Path("/proc/self/maps").read_bytes().count(b"\n")),
    "load-onnx": (0, _load_onnx),
    "memory": (0, lambda program, dims: dataclasses.astuple(program.memory(**dict(dims)))),
    "names": (0, lambda program, part: list(getattr(program, part))),
    "output-shapes": (0, lambda program, dims: [*program.output_shapes(**dict(dims)).values()]),
    "profile": (0, _profile),
    "replace-weights": (0, lambda program, arrays: program.replace_weights(dict(arrays))),
    "run": (0, _run),
    "run-into": (0, _run_into),
    "save": (0, lambda program, path, *targets: program.save(path, targets=targets or None)),
    "scalar-input": (0, _scalar),
    "seed-program": (0, rd.Program.manual_seed),
    "send": (0, lambda program: pickle.loads(pickle.dumps(program))),
    "specialize": (0, rd.Program.specialize),
    "target": (0, lambda program: program.target),
    "writable": (0, _writable),
}
