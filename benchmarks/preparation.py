"""Exports each workload once, into a folder that later runs find."""

import contextlib
import hashlib
import importlib
import shutil
import sys
from pathlib import Path

from benchmarks.job import Job, writing
from benchmarks.worker import Remote
from benchmarks.workload import Workload, all_workloads

# Beside the peers' environment, and named for it, so that new pins start afresh.
DEFAULT_CACHE = Path(sys.prefix).with_name("benchmarks") / Path(sys.prefix).name


def prepare_job(
    name: str,
    threads: int,
    scratch: Path,
    cache: Path = DEFAULT_CACHE,
    max_target: str | None = None,
) -> Job:
    workload = all_workloads()[name]
    sources = [Path(__file__).with_name("export.py"), *workload.sources()]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    folder = cache / "models" / name / digest[:12]
    if not folder.exists():
        shutil.rmtree(folder.parent, ignore_errors=True)
        with writing(folder) as partial, contextlib.closing(Remote(_Exporter, True)) as exporter:
            partial.mkdir(parents=True)
            exporter.ask("export", name, partial)
    return Job(workload, folder, scratch, cache, threads, max_target)


class _Exporter:
    """Keeps PyTorch out of the process that only gives orders."""

    def export(self, name: str, folder: Path) -> None:
        workload: Workload = all_workloads()[name]
        importlib.import_module("benchmarks.export").export(workload, folder)
