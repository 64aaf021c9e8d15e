"""What a workload is, and the list of them."""

import abc
import importlib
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


class Workload(abc.ABC):
    """A model with one output, and an input to time it on.

    A method imports its own library, so that no engine's process pays for another engine.
    """

    # For each input that has any, the names of its symbolic axes. They must agree with `in_rondel`.
    symbolic_axes: Mapping[str, dict[int, str]] = MappingProxyType({})

    @abc.abstractmethod
    def prepare(self, folder: Path) -> dict[str, Array]:
        """Puts the weights in an empty folder, and returns the inputs in order, by name."""

    @abc.abstractmethod
    def flops(self, folder: Path) -> int:
        """The floating-point operations of the model's matrix products, in one call."""

    @abc.abstractmethod
    def in_rondel(self, folder: Path) -> "tuple[Callable[..., rd.Tensor], tuple[rd.Spec, ...]]":
        """The model as a function to compile, and its specs."""

    @abc.abstractmethod
    def in_torch(self, folder: Path) -> "torch.nn.Module":
        """The model that every engine is checked against."""

    def in_jax(self, folder: Path) -> Callable[..., Any]:
        """The model as a function for `jax.jit`."""
        raise NotImplementedError("it is not written in JAX")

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
