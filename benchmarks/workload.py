"""What a workload is, and the list of them."""

import abc
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from benchmarks import workloads

if TYPE_CHECKING:
    import torch

    import rondel as rd

Array = NDArray[Any]

# Each group has a table and a mean of its own. The further models show what carries over.
GROUPS = {
    "main": (
        *("deep_wide_b1", "deep_wide_b32", "chain83", "ranker_b1", "ranker_b256", "softmax"),
        *("bias_gelu_layernorm", "gemm_1024", "minilm_s16", "minilm_s128", "resnet18_b1"),
        "gpt2_decode",
    ),
    "further": (
        *("resnet50_b1", "mobilenet_v2_b1", "vit_tiny_b1", "distilbert_s64", "llama_prefill"),
        *("llama_decode", "retriever_b16", "prime_mlp"),
    ),
}


class Workload(abc.ABC):
    """A model, and an input to time it on.

    A method imports its own library, so that no engine's process pays for another engine.
    """

    # For each input that has any, the names of its symbolic axes. They must agree with `in_rondel`.
    symbolic_axes: Mapping[str, dict[int, str]] = MappingProxyType({})

    def sources(self) -> list[Path]:
        """The files that define the model. When one changes, it is prepared again."""
        return [Path(inspect.getfile(type(self)))]

    @abc.abstractmethod
    def prepare(self, folder: Path) -> dict[str, Array]:
        """Puts the weights in an empty folder, and returns the inputs in order, by name."""

    def in_rondel(self, folder: Path) -> "tuple[Callable[..., rd.Tensor], tuple[rd.Spec, ...]]":
        """The model as a function to compile, and its specs."""
        raise NotImplementedError("it is not written in Rondel")

    @abc.abstractmethod
    def in_torch(self, folder: Path) -> "torch.nn.Module":
        """The model that every engine is checked against."""

    def in_jax(self, folder: Path) -> Callable[..., Any] | None:
        """The model as a function for `jax.jit`, or None to have its ONNX file translated."""
        return None

    def for_export(self, folder: Path) -> "torch.nn.Module":
        """The same model, in the form that peers which import it optimise best."""
        return self.in_torch(folder)

    def transformer_options(self, folder: Path) -> dict[str, Any] | None:
        """The arguments of ONNX Runtime's transformer optimizer, for a model that it knows."""
        return None


def all_workloads() -> dict[str, Workload]:
    """Gathers the dict `WORKLOADS` of each module in workloads/."""
    found: dict[str, Workload] = {}
    for module in pkgutil.iter_modules(workloads.__path__, f"{workloads.__name__}."):
        found |= importlib.import_module(module.name).WORKLOADS
    return found
