"""Measures one workload in each engine."""

import contextlib
import dataclasses
import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.engine import ON_TORCH, PEERS, load_engine, prepare_and_load
from benchmarks.job import Job
from benchmarks.measure import Entrant, Method, measure, measure_start
from benchmarks.results import Row
from benchmarks.worker import EngineError, TooSlowError, UnableError, Worker


def time_engines(job: Job, engines: Sequence[str], method: Method, patience: float) -> Row:
    row = Row(job.work())
    entrants = {}
    for engine in engines:
        if (gave_up := _mark(job, engine, f"over-{patience:g}-seconds")).exists():
            row.skipped[engine] = gave_up.read_text()
        else:
            entrants[engine] = _entrant(job, engine, patience)
    row.measurements, errors = measure(entrants, job.expected(), method)
    for engine in row.measurements:
        _mark(job, engine, "loaded").touch()
    for engine, error in errors.items():
        _record(row, engine, error)
        # A first try also fills the engine's cache, so only a second one is remembered.
        if isinstance(error, TooSlowError):
            if _mark(job, engine, "tried").exists():
                _mark(job, engine, f"over-{patience:g}-seconds").write_text(str(error))
            _mark(job, engine, "tried").touch()
    return row


def time_starts(job: Job, engines: Sequence[str], method: Method, row: Row) -> None:
    for engine in engines:
        if engine in row.skipped or engine in row.failed:
            continue
        try:
            if engine not in row.measurements:
                with contextlib.closing(Worker(_entrant(job, engine, 0).load)) as worker:
                    worker.start()  # It prepares the engine's files.
            with tempfile.TemporaryDirectory() as empty:
                cold = dataclasses.replace(job, caches=Path(empty))
                load = functools.partial(load_engine, engine, cold)
                row.starts[engine] = measure_start(load, job.expected(), method)
        except EngineError as error:
            _record(row, engine, error)


def _entrant(job: Job, engine: str, patience: float) -> Entrant:
    if engine not in PEERS:
        job = dataclasses.replace(job, caches=job.scratch)
    return Entrant(
        functools.partial(prepare_and_load, engine, job),
        is_peer=engine in PEERS,
        with_torch=engine in ON_TORCH,
        loads_alone=engine == "torch_compile" and not _mark(job, engine, "loaded").exists(),
        patience=patience if engine == "tinygrad" else None,
    )


def _mark(job: Job, engine: str, event: str) -> Path:
    """A file that tells later runs what happened."""
    return job.folder / f"{engine}-{job.threads}-{event}"


def _record(row: Row, engine: str, error: EngineError) -> None:
    (row.skipped if isinstance(error, UnableError) else row.failed)[engine] = str(error)
