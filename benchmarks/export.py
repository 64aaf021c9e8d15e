"""Writes what every engine starts from: a workload's inputs, its outputs and its ONNX file."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.workload import Workload

OPSET = 20


def export(workload: Workload, folder: Path) -> None:
    inputs = workload.prepare(folder)
    np.savez(folder / "inputs.npz", allow_pickle=False, **inputs)
    tensors = tuple(map(torch.from_numpy, inputs.values()))
    with torch.no_grad():
        outputs = as_sequence(workload.in_torch(folder)(*tensors))
    np.savez(folder / "expected.npz", *(output.contiguous().numpy() for output in outputs))

    model = workload.for_export(folder)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model(*tensors)
    moved = sum(x.nbytes for x in (*tensors, *outputs))
    work = {"flops": counter.get_total_flops(), "weights": _weight_bytes(model), "arrays": moved}
    (folder / "work.json").write_text(json.dumps(work))

    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            tensors,
            folder / "model.onnx",
            input_names=list(inputs),
            output_names=[f"output{i}" for i in range(len(outputs))],
            dynamic_axes=dict(workload.symbolic_axes),
            opset_version=OPSET,
            dynamo=False,
        )


def as_sequence(result: torch.Tensor | Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
    return (result,) if isinstance(result, torch.Tensor) else result


def _weight_bytes(model: torch.nn.Module) -> int:
    """Of the weights that a call reads whole, which leaves out tables that it only looks up."""
    tables = torch.nn.Embedding, torch.nn.EmbeddingBag
    modules = [module for module in model.modules() if not isinstance(module, tables)]
    return sum(x.nbytes for x in {x for module in modules for x in module.parameters(False)})
