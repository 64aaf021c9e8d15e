"""What an engine is, and the list of them."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from benchmarks import engines
from benchmarks.workload import Array, Workload

# Takes the inputs in order, and returns a new array that holds the finished output.
Run = Callable[..., Array]


@dataclass(frozen=True)
class Job:
    """A workload that has been prepared."""

    workload: Workload
    folder: Path
    inputs: dict[str, Array]
    threads: int


class Engine(Protocol):
    """A module of engines/."""

    VERSION: str

    def prepare(self, job: Job) -> None:
        """Converts the model to the engine's format, in the job's folder. This is not timed."""

    def load(self, job: Job) -> Run:
        """Gets ready to run, in the engine's own process."""


def engine_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(engines.__path__)]


def import_engine(name: str) -> Engine:
    return importlib.import_module(f"{engines.__name__}.{name}")


def load_engine(name: str, job: Job) -> Run:
    return import_engine(name).load(job)
