import functools
import itertools
import multiprocessing
import os
import pathlib
import tempfile
import unittest

import numpy as np

from benchmarks import report
from benchmarks.engine import Job, load_engine
from benchmarks.measure import Measurement, measure
from benchmarks.worker import Worker
from benchmarks.workloads.gemm import Gemm

X = np.arange(6, dtype=np.float32)


def right():
    return lambda x: x * 2


def slightly_wrong():
    return lambda x: x * 2.001


def wrong_on_replay():
    calls = itertools.count()
    return lambda x: x * (np.nan if next(calls) else 2)


def wrong_when_warm(cache):
    factor = 3 if cache.exists() else 2
    cache.touch()
    return lambda x: x * factor


def wrong_shape():
    return lambda x: x[None] * 2


def crashing():
    os._exit(7)


def own_pid():
    return lambda: np.array(os.getpid())


class MeasureTest(unittest.TestCase):
    def test_only_a_right_engine_has_a_time(self):
        engines = [slightly_wrong, right, wrong_on_replay, wrong_shape, crashing]
        measurements, failures = measure({f.__name__: f for f in engines}, [X], X * 2, 3, 0.001)
        self.assertEqual(list(measurements), ["right"])
        self.assertEqual(len(measurements["right"].round_seconds), 3)
        self.assertGreater(measurements["right"].peak_bytes, 1e6)
        self.assertIn("error is 5.0e-04", failures["slightly_wrong"])
        self.assertIn("error is nan", failures["wrong_on_replay"])
        self.assertIn("shape (1, 6)", failures["wrong_shape"])
        self.assertIn("code 7", failures["crashing"])
        self.assertEqual(multiprocessing.active_children(), [])

    def test_refuses_to_time_zeros(self):
        with self.assertRaisesRegex(ValueError, "zeros"):
            measure({"right": right}, [X * 0], X * 0, 1, 0.001)

    def test_a_waiting_engine_is_paused(self):
        worker = Worker(own_pid, [])
        self.addCleanup(worker.close)
        _, pid = worker.start()
        self.assertNotEqual(pid, os.getpid())
        status = pathlib.Path(f"/proc/{pid}/status")
        self.assertIn("(stopped)", status.read_text())
        worker.time_calls(0.001)
        self.assertIn("(stopped)", status.read_text())

    def test_measures_rondel_on_a_workload(self):
        folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        workload = Gemm(19)
        job = Job(workload, folder, workload.prepare(folder), threads=2)
        x = job.inputs["x"]
        loaders = {"rondel": functools.partial(load_engine, "rondel", job)}
        expected = x @ np.load(folder / "weight.npy")
        measurements, failures = measure(loaders, [x], expected, 1, 0.001)
        self.assertEqual((list(measurements), failures), (["rondel"], {}))
        self.assertEqual(len(list(folder.glob("rondel-programs/*.rondel-entry"))), 1)

    def test_checks_the_process_that_starts_warm(self):
        cache = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()), "cache")
        loaders = {"stale": functools.partial(wrong_when_warm, cache)}
        _, failures = measure(loaders, [X], X * 2, 1, 0.001)
        self.assertIn("error is 5.0e-01", failures["stale"])

    def test_reports_the_peers_time_over_rondels(self):
        measurements = {
            "peer": Measurement(0.5, 0.25, 1e-6, 90_000_000, [0.006, 0.002, 0.008]),
            "rondel": Measurement(1.5, 0.1, 0, 50_000_000, [0.002, 0.002, 0.002]),
        }
        row = report.rows("sum", 600_000_000, measurements)[0]
        self.assertEqual(
            [cell.strip() for cell in row.split("|")[1:-1]],
            [
                *("sum", "peer", "6.00 ms", "3.00 (2.00-3.50)", "100"),
                *("500.00 ms", "250.00 ms", "90 MB", "1.0e-06"),
            ],
        )
