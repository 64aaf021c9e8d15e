"""`jit` as a decorator, and the scopes and handles beneath it."""

import collections
import contextvars
import dataclasses
import gc
import inspect
import os
import subprocess
import sys
import threading
import unittest
import weakref

import numpy as np

import rondel as rd

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Batch:
    features: object
    label: str


class JitTest(unittest.TestCase):
    def test_a_write_to_an_array_argument_is_refused_and_not_lost(self):
        @rd.jit
        def grow(x):
            x += 1

        tensor = rd.zeros((2,))
        for _ in range(3):
            grow(tensor)
        self.assertEqual((tensor.tolist(), grow.stats.body_runs), ([3, 3], 1))
        with self.assertRaisesRegex(ValueError, "read-only copy of an array"):
            grow(np.zeros(2, np.float32))

    def test_tensors_in_containers_are_arguments_and_results(self):
        @rd.jit
        def f(batch, *, more):
            total = batch.features.first + batch.features.second[0] + more["x"]
            return {"batch": Batch(Pair(total, [total * 2]), batch.label), "same": more["x"]}

        for i in range(4):
            x = rd.asarray([float(i)])
            result = f(Batch(Pair(rd.asarray([1.0]), [rd.asarray([2.0])]), "a"), more={"x": x})
            self.assertEqual(result["batch"].features.second[0].item(), 6 + 2 * i)
            self.assertIs(result["same"], x)
        self.assertEqual(f.stats, rd.JitStats(captures=1, replays=3, body_runs=1))

    def test_a_method_uses_each_objects_weights(self):
        class Model:
            def __init__(self, weight):
                self.weight = rd.asarray([weight])

            @rd.jit(fullgraph=True)
            def scale(self, x):
                """Scales."""
                return x * self.weight

        models = [Model(2.0), Model(3.0)] * 2
        self.assertEqual([m.scale(rd.asarray([5.0])).item() for m in models], [10, 15, 10, 15])
        self.assertEqual((Model.scale.__name__, Model.scale.__doc__), ("scale", "Scales."))
        self.assertEqual(list(inspect.signature(models[0].scale).parameters), ["x"])
        self.assertEqual(models[0].scale.stats.body_runs, 2)

    def test_a_tensor_that_the_body_leaves_behind_is_computed(self):
        kept = []
        f = rd.jit(lambda x: kept.append(x + 1))
        for i in range(3):
            f(rd.asarray(i))
        self.assertEqual([x.item() for x in kept], [1, 2, 3])

    def test_any_exception_closes_the_capture(self):
        @rd.jit(fullgraph=True)
        def f(x):
            x += 1
            raise KeyboardInterrupt

        x = rd.asarray(0)
        self.assertRaises(KeyboardInterrupt, f, x)
        self.assertEqual(x.item(), 1)  # Inside the capture, this would be a JitError.

    def test_bad_options_and_arguments(self):
        cycle = {}
        cycle["self"] = cycle
        self.assertRaisesRegex(ValueError, "holds itself", rd.jit(len), cycle)
        self.assertRaisesRegex(ValueError, "max_captures", rd.jit, len, max_captures=0)
        self.assertRaisesRegex(TypeError, "function", rd.jit, 3)


class ScopeTest(unittest.TestCase):
    def test_a_thread_with_a_copied_context_stays_out_of_the_capture(self):
        seen = []

        def read():
            seen.append((rd.asarray(1) + 1).item())

        @rd.jit(fullgraph=True)
        def f(x):
            thread = threading.Thread(target=contextvars.copy_context().run, args=(read,))
            thread.start()
            thread.join()
            return x + 1

        self.assertEqual((f(rd.asarray(4)).item(), seen), (5, [2]))

    def test_handles_die_with_their_objects(self):
        def work():
            n = rd.Dim("n", 0, 4).bind(2)
            x = rd.jit(lambda x: rd.unstack(x[:n] + 1))(rd.ones((4, 2)))[0]
            self.assertRaises(ValueError, rd.add, x, rd.ones((3,)).numpy())
            self.assertEqual(x[:n].shape, (2,))
            return weakref.ref(rd.compile(lambda x: {"y": rd.top_k(x, 1)}, x)(x)["y"].values)

        work()
        gc.collect()
        before = rd.counters().handles_live
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        del thread  # From Python 3.14, it holds its context.
        self.assertIsNone(work()())
        gc.collect()
        self.assertEqual(rd.counters()["handles_live"], before)

    def test_exit_is_clean_with_live_objects_and_a_busy_thread(self):
        script = """if True:
            import threading, numpy as np, rondel as rd
            x = rd.ones((64, 64))
            cycle = [x, np.from_dlpack(x), rd.Dim("n", 0, 4).bind(1), rd.jit(rd.exp)]
            cycle.append(cycle)
            program = rd.compile(lambda y: y @ x, x)
            started = threading.Event()
            def serve():
                while True:
                    program(x).numpy()
                    started.set()
            threading.Thread(target=serve, daemon=True).start()
            started.wait()
        """
        environment = {"PYTHONPATH": os.pathsep.join(sys.path)}
        ended = subprocess.run(
            [sys.executable, "-Bc", script], env=environment, capture_output=True
        )
        self.assertEqual((ended.returncode, ended.stderr), (0, b""))
