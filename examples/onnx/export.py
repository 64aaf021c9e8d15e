"""Exports a network through either of PyTorch's exporters, once."""

import contextlib
import hashlib
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from numpy.typing import NDArray

EXPORTERS = ["dynamo", "torchscript"]

# The names of a tensor's dynamic axes.
Axes = dict[int, str]


def _cache_folder() -> Path:
    """Has another name whenever the exports might differ."""
    digest = hashlib.sha256(f"{torch.__version__} {transformers.__version__}".encode())
    for source in ("export.py", "models.py", "networks.py"):
        digest.update(Path(__file__).with_name(source).read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "rondel" / f"exports-{digest.hexdigest()[:12]}"


@dataclass(frozen=True)
class Export:
    network: Callable[[], torch.nn.Module]
    example: dict[str, NDArray[Any]]
    # In the order of the network's arguments and results.
    inputs: dict[str, Axes]
    outputs: dict[str, Axes]

    def file(self, name: str, exporter: str) -> Path:
        folder = _cache_folder() / f"{name}-{exporter}"
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            # The folder gets its name only when it is whole, external data included.
            with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
                self._write(Path(draft, "model.onnx"), exporter)
                Path(draft).rename(folder)
        return folder / "model.onnx"

    def _write(self, path: Path, exporter: str) -> None:
        torch.manual_seed(0)
        if exporter == "dynamo":
            options = {"dynamo": True, "dynamic_shapes": tuple(self.inputs.values())}
        else:
            options = {"dynamo": False, "dynamic_axes": self.inputs | self.outputs}
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(sys.stderr):
            torch.onnx.export(
                self.network().eval(),
                tuple(torch.from_numpy(self.example[name]) for name in self.inputs),
                path,
                input_names=list(self.inputs),
                output_names=list(self.outputs),
                verbose=False,
                **options,
            )
