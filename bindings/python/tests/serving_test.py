"""What a service needs of Python alone: pickles, closing, the GIL, and Ctrl-C."""

import collections
import concurrent.futures
import functools
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
import unittest

import numpy as np

import rondel as rd

Pair = collections.namedtuple("Pair", "first second")
X = np.array([1, 2], np.float32)


def call(program):
    with_limit = False
    try:
        program(np.ones(1 << 16, np.float32))
    except MemoryError:
        with_limit = True
    return program(X).tolist(), with_limit


class PickleTest(unittest.TestCase):
    def test_a_spawned_process_gets_the_weights_and_the_options(self):
        scale, n = rd.asarray(2.0), rd.Dim("n", 0, 1 << 20)
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "model.rondel")
            rd.compile(lambda x: x * scale, rd.Spec((n,))).save(path)
            program = rd.load(path, memory_limit=4096)
        program.replace_weights({"scale": np.float32(5)})
        context = multiprocessing.get_context("spawn")
        with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
            self.assertEqual(pool.submit(call, program).result(), ([5, 10], True))

    def test_the_result_keeps_its_types(self):
        program = rd.compile(lambda x: {"pair": Pair(x + 1, range(3))}, X)
        pair = pickle.loads(pickle.dumps(program))(X)["pair"]
        self.assertEqual((type(pair), pair.first.tolist(), pair.second), (Pair, [2, 3], range(3)))

    def test_damage_anywhere_is_an_error(self):
        load, (data, *_) = rd.compile(lambda x: x + 1, X).__reduce__()
        for place in (*range(0, 128, 7), len(data) // 2, len(data) - 1):
            flipped = data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]
            self.assertRaises(rd.InvalidValueError, load, flipped)
            self.assertRaises(rd.InvalidValueError, load, data[:place])


class LifetimeTest(unittest.TestCase):
    def test_a_with_block_frees_the_program(self):
        before = rd.counters().bytes_live
        weight = rd.asarray(np.ones(1 << 16, np.float32))
        with rd.compile(weight.__add__, rd.asarray(1.0)) as program:
            del weight
            self.assertGreater(rd.counters().bytes_live, before + (1 << 17))
        self.assertLess(rd.counters().bytes_live, before + 1024)
        self.assertRaises(rd.ClosedError, program.__call__, 1.0)
        self.assertRaises(rd.ClosedError, program.run_into, np.empty(1 << 16, np.float32), X[0])

    def test_a_million_calls_leave_nothing(self):
        program, out = rd.compile(lambda x: x + 1, X), np.empty(2, np.float32)

        def requests(count):
            for _ in range(count):
                program(X)
                for _ in range(49):
                    program.run_into(out, X)

        requests(1)
        before, blocks = rd.counters(), sys.getallocatedblocks()
        requests(20_000)
        after = rd.counters()
        self.assertLessEqual(after.handles_live, before.handles_live)
        self.assertLessEqual(after.bytes_live, before.bytes_live)
        self.assertLess(sys.getallocatedblocks(), blocks + 100)


class GilTest(unittest.TestCase):
    def assert_lets_others_run(self, work):
        """With no switching by the clock, another thread runs only if the GIL is given up."""
        steps, is_over = [], threading.Event()

        def step():
            while not is_over.wait(0.0002):
                steps.append(None)

        interval, other = sys.getswitchinterval(), threading.Thread(target=step)
        sys.setswitchinterval(1000)
        other.start()
        try:
            for size in range(1000, 1200):
                action = work(size)
                before = len(steps)
                action()
                if len(steps) > before:
                    return
            self.fail("no other thread ran")
        finally:
            is_over.set()
            other.join()
            sys.setswitchinterval(interval)

    def test_whatever_compiles_or_runs_releases_it(self):
        def product(x):
            return (x @ x.T).sum()

        def ready(size):
            x = rd.ones((size, 256))
            x.realize()
            return x

        n = rd.Dim("n", 0, 2000)
        program = rd.compile(product, rd.Spec((n, 256)))
        jitted, dynamic = rd.jit(product), rd.jit(lambda x: x, dynamic={"x": {0: "n"}})
        ids, out = rd.asarray([1]), np.empty((), np.float32)
        prepare = {
            "plain": lambda x: product(x).realize,
            "jit": lambda x: lambda: jitted(x),
            "dynamic": lambda x: lambda: dynamic(x @ x.T),
            "program": lambda x: lambda: program(x),
            "run_into": lambda x: functools.partial(program.run_into, out, x.numpy()),
            "compile": lambda x: lambda: rd.compile(product, x),
            "pickle": lambda x: rd.compile(product, x).__reduce__,
            "checked write": lambda x: functools.partial(x.assign, (x @ x.T)[ids, 0]),
        }
        for name, make in prepare.items():
            with self.subTest(name):
                self.assert_lets_others_run(lambda size, make=make: make(ready(size)))


class InterruptTest(unittest.TestCase):
    def test_what_is_no_exception_leaves_a_python_op_as_itself(self):
        failures = []

        def fail(x):
            if failures:
                failures.pop()()

        op = rd.register_op("serving.fail", "u", fail)

        def body(x):
            y = x + 1
            op(y)
            return y

        program, out = rd.compile(body, X), np.empty(2, np.float32)

        def run_into(x):
            program.run_into(out, x.numpy())
            return out

        for function in (body, rd.jit(body), program, run_into):
            for kind, action in (
                (KeyboardInterrupt, lambda: signal.raise_signal(signal.SIGINT)),
                (SystemExit, sys.exit),
            ):
                self.assertEqual(function(rd.asarray(X)).tolist(), [2, 3])
                failures.append(action)
                with self.assertRaises(kind):
                    function(rd.asarray(X))
        self.assertEqual(program(X).tolist(), [2, 3])

    def interrupt(self, work):
        """Ctrl-C comes once a kernel has begun."""
        kernels = rd.counters().kernels

        def handler(*_):
            if rd.counters().kernels > kernels:
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise KeyboardInterrupt

        before = signal.signal(signal.SIGALRM, handler)
        try:
            with self.assertRaises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
                work()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before)

    def test_ctrl_c_stops_a_long_run_that_has_no_loop(self):
        weight, reached = rd.asarray(np.eye(1024, dtype=np.float32)), rd.zeros(())
        rd.set_threads(1)
        self.addCleanup(rd.set_threads, 0)

        def body(x):
            for _ in range(24):
                x = x @ weight
            return x.max()

        def writing(x):
            reached.assign(body(x))

        x = rd.asarray(np.ones((2048, 1024), np.float32))
        reached.realize()
        for function in (rd.compile(writing, x), rd.jit(lambda x: writing(x[:, rd.arange(1024)]))):
            self.interrupt(lambda function=function: function(x))
            self.assertEqual(reached.item(), 0)
        pending = body(x)
        self.interrupt(pending.realize)
        kernels = rd.counters().kernels
        self.assertEqual(pending.item(), 1)
        self.assertGreater(rd.counters().kernels, kernels + 20)

    def test_ctrl_c_and_deadlines_end_a_wait_for_another_thread(self):
        entered, released, count = threading.Event(), threading.Event(), rd.zeros(2)
        op = rd.register_op("serving.wait", "u", lambda _: (entered.set(), released.wait()))
        program = rd.compile(lambda: op(count))
        other = threading.Thread(target=program)
        other.start()
        entered.wait()
        before = signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            for waits in (program, count.tolist, lambda: rd.jit(rd.negative)(count)):
                with self.assertRaises(rd.DeadlineError), rd.Canceller(0.005):
                    waits()
                with self.assertRaises(KeyboardInterrupt):
                    signal.setitimer(signal.ITIMER_REAL, 0.01)
                    waits()
        finally:
            released.set()
            other.join()
            signal.signal(signal.SIGALRM, before)
        self.assertEqual(count.tolist(), [0, 0])

    def test_a_call_that_would_wait_for_its_own_thread_is_an_error(self):
        actions, count = [], rd.zeros(2)
        op = rd.register_op("serving.reenter", "u", lambda _: actions and actions.pop()())
        program, jitted = rd.compile(lambda: op(count)), rd.jit(lambda: op(count))

        def body(x):
            y = x + 1
            op(y)
            return y

        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "model.rondel")
            rd.compile(body, X).save(path)
            alone, roomy = (rd.load(path, max_concurrency=limit) for limit in (1, 2))
        for outer, inner in (
            (program, count.tolist),
            (program, program),
            (program, program.__reduce__),
            (jitted, count.tolist),
            (lambda: alone(X), lambda: alone(X)),
        ):
            outer()
            actions.append(inner)
            with self.assertRaisesRegex(ValueError, "its own thread"):
                outer()
        actions.append(lambda: roomy(X))
        self.assertEqual((roomy(X).tolist(), count.tolist(), actions), ([2, 3], [0, 0], []))
