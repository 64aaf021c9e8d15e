import dataclasses
import functools
import itertools
import json
import multiprocessing
import os
import pathlib
import signal
import subprocess
import tempfile
import unittest
from xml.etree import ElementTree

import numpy as np

from benchmarks import chart, report
from benchmarks.job import Job, Work
from benchmarks.measure import Entrant, Measurement, Method, Start, measure, measure_start
from benchmarks.results import Limits, Results, Row
from benchmarks.trial import time_engines, time_starts
from benchmarks.worker import EngineError, UnableError, Worker
from benchmarks.workload import GROUPS, all_workloads
from benchmarks.workloads.gemm import Gemm

X = np.arange(6, dtype=np.float32)
EXPECTED = [X * 2, X + 1]
METHOD = Method(threads=1, rounds=3, round_seconds=0.001)


def right():
    return lambda: [X * 2, X + 1]


def slightly_wrong():
    return lambda: [X * 2, (X + 1) * 1.0005]


def wrong_on_replay():
    calls = itertools.count()
    return lambda: [X * (np.nan if next(calls) else 2), X + 1]


def wrong_when_warm(cache):
    factor = 3 if cache.exists() else 2
    cache.touch()
    return lambda: [X * factor, X + 1]


def wrong_shape():
    return lambda: [X[None] * 2, X + 1]


def short_of_an_output():
    return lambda: [X * 2]


def crashing():
    os._exit(7)


def unable():
    raise NotImplementedError("it has no such op")


def hanging():
    signal.pause()


def own_pid():
    return lambda: [np.array(os.getpid())]


class MeasureTest(unittest.TestCase):
    def test_only_a_right_engine_has_a_time(self):
        engines = slightly_wrong, right, wrong_on_replay, wrong_shape, short_of_an_output, crashing
        entrants = {f.__name__: Entrant(f) for f in (*engines, unable)}
        entrants["hanging"] = Entrant(hanging, patience=0.1)
        measurements, failures = measure(entrants, EXPECTED, METHOD)
        self.assertEqual(list(measurements), ["right"])
        self.assertEqual(len(measurements["right"].round_seconds), 3)
        for name, reason in {
            "slightly_wrong": "error is 5.0e-04",
            "wrong_on_replay": "error is nan",
            "wrong_shape": "shape (1, 6)",
            "short_of_an_output": "1 outputs, not 2",
            "crashing": "code 7",
            "unable": "no such op",
            "hanging": "within 0.1 s",
        }.items():
            self.assertIn(reason, str(failures[name]))
            self.assertEqual(isinstance(failures[name], UnableError), name in ("unable", "hanging"))
        self.assertEqual(multiprocessing.active_children(), [])

    def test_refuses_to_time_zeros(self):
        with self.assertRaisesRegex(ValueError, "zeros"):
            measure({"right": Entrant(right)}, [X, X * 0], METHOD)

    def test_a_waiting_engine_is_paused(self):
        worker = Worker(own_pid)
        self.addCleanup(worker.close)
        worker.start()
        (pid,) = worker.outputs()
        self.assertNotEqual(pid, os.getpid())
        status = pathlib.Path(f"/proc/{pid}/status")
        self.assertIn("(stopped)", status.read_text())
        worker.time_calls(0.001)
        self.assertIn("(stopped)", status.read_text())

    def test_measures_rondel_on_a_workload(self):
        folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        workload = Gemm(19)
        inputs = workload.prepare(folder)
        np.savez(folder / "inputs.npz", **inputs)
        np.savez(folder / "expected.npz", inputs["x"] @ np.load(folder / "weight.npy"))
        (folder / "work.json").write_text(json.dumps(dataclasses.asdict(Work(1, 2, 3))))
        job = Job(workload, folder, folder, folder, threads=1)
        row = time_engines(job, ["rondel_traced"], METHOD, patience=1)
        time_starts(job, ["rondel_traced"], METHOD, row)
        self.assertEqual((list(row.measurements), row.failed), (["rondel_traced"], {}))
        self.assertGreater(row.starts["rondel_traced"].peak_bytes, 1e6)
        self.assertEqual(len(list(folder.glob("rondel/*.rondel-entry"))), 1)

    def test_checks_the_process_that_starts_warm(self):
        cache = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()), "cache")
        with self.assertRaisesRegex(EngineError, "error is 5.0e-01"):
            measure_start(functools.partial(wrong_when_warm, cache), EXPECTED, METHOD)

    def test_every_member_of_a_group_exists(self):
        self.assertLessEqual({*GROUPS["main"], *GROUPS["further"]}, all_workloads().keys())

    def test_the_machine_has_limits(self):
        printed = subprocess.check_output([pathlib.Path(__file__).with_name("limits"), "1"])
        limits = Limits(**json.loads(printed))
        # No core is near these, but a loop that was optimised away would be over them.
        self.assertTrue(0 < limits.flops["AVX2"] < 1e12 and 0 < limits.bandwidth < 1e12)


def cells(markdown, first):
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in markdown.splitlines()]
    return [row[1:] for row in rows if row[:1] == [first]]


class ReportTest(unittest.TestCase):
    def setUp(self):
        def times(**rounds):
            return {name: Measurement(1e-6, seconds) for name, seconds in rounds.items()}

        product = times(rondel=[0.002] * 3, jax=[0.009] * 2, onnxruntime=[0.006, 0.002, 0.008])
        rows = {
            "gemm_1024": Row(Work(100_000_000, 1000, 1000), product),
            "gpt2_decode": Row(Work(1, 500_000_000, 0), times(rondel=[0.1], jax=[0.075])),
        }
        rows["gemm_1024"].starts["rondel"] = Start(1.5, 0.25, 90_000_000)
        rows["gpt2_decode"].skipped["tinygrad"] = "it is slow"
        limits = {1: Limits({"AVX-512": 200e9, "AVX2": 100e9}, 10e9)}
        self.results = Results("A <CPU>", {}, METHOD, False, limits, rows)

    def test_compares_with_the_fastest_peer_and_the_tighter_limit(self):
        text = report.markdown(self.results)
        self.assertEqual(
            cells(text, "`gemm_1024`"),
            [
                ["2.00 ms", "**6.00 ms**", "9.00 ms", "3.00 (2.00-3.50)", "25% of FMA"],
                ["1.50 s; 250 ms; 90 MB"],
            ],
        )
        self.assertEqual(
            cells(text, "`gpt2_decode`")[0][-2:], ["0.75 (0.75-0.75)", "50% of memory"]
        )
        self.assertIn("**1.50**", cells(text, "Geometric mean")[0])
        self.assertIn("10.0 tokens a second: 50% of the 20.0", text)
        self.assertIn("tinygrad has no time on `gpt2_decode`: it is slow.", text)
        self.results.avx2 = True
        self.assertIn("50% of FMA", report.markdown(self.results))

    def test_a_row_that_failed_leaves_no_mean(self):
        del self.results.rows["gpt2_decode"].measurements["rondel"]
        self.assertNotIn("mean", report.markdown(self.results) + chart.svg(self.results))

    def test_bars_are_as_long_as_ratios(self):
        root = ElementTree.fromstring(chart.svg(self.results))
        faster, slower = [int(bar.get("width")) for bar in root.findall("{*}rect")[1:]]
        self.assertAlmostEqual(faster / slower, 4, delta=0.05)
        self.assertIn("A <CPU>", "".join(root.itertext()))
