"""`jit` skips a body that would do the same again, on any thread."""

import abc
import dataclasses
import enum
import functools
import gc
import io
import itertools
import math
import operator
import sys
import threading
import time
import warnings
import weakref

import numpy as np

import rondel as rd
from bindings.python.tests.guards import Box, Case, Linear, Mode, one, setting

SCALE = 2.0


def scaled(x):
    return x * SCALE


class SkipTest(Case):
    def test_an_ordinary_model_runs_its_body_once(self):
        class Base(abc.ABC):
            @abc.abstractmethod
            def features(self, x): ...

            def forward(self, x):
                return scaled(self.features(x))

        class Model(Base):
            def __init__(self):
                self.layers = [Linear(4) for _ in range(3)]
                self.mode = Mode.SERVE
                self.log = io.StringIO()

            @property
            def depth(self):
                return len(self.layers)

            @staticmethod
            def activate(x):
                return rd.nn.relu(x)

            def features(self, x):
                for layer in self.layers:
                    if not isinstance(layer, Linear):
                        raise TypeError(f"bad layer {layer}")
                    x = self.activate(layer(x)) / np.sqrt(self.depth)
                return x if self.mode is Mode.SERVE else x * self.mode.value

            def forward(self, x):
                return super().forward(x) + 1

        model = Model()
        f = rd.jit(model.forward)
        for i in range(4):
            x = rd.asarray(np.full((2, 4), i, np.float32))
            np.testing.assert_allclose(f(x).numpy(), model.forward(x).numpy(), rtol=1e-5)
        self.assertEqual((f.stats.captures, f.stats.body_runs), (1, 1), f.explain())

    def test_the_standard_library_and_local_changes(self):
        def body(x, y):
            count = 0

            def bump(by):
                nonlocal count
                count += by

            pairs = [a * b for a, b in itertools.product((x, y), repeat=2)]
            table = {f"k{i}": t for i, t in enumerate(pairs)}
            table["extra"] = functools.partial(operator.add, x)(y)
            for size in sorted({3, 1, 2} | set(x.shape)):
                bump(size)
            total = functools.reduce(operator.add, (table[key] for key in sorted(table)))
            return total * math.sqrt(count + 3) + rd.finfo(x.dtype).bits, rd.top_k(x, 1).values

        f = rd.jit(body)
        for i in range(4):
            self.assertEqual(repr(f(one(i + 0.5), one(2.0))), repr(body(one(i + 0.5), one(2.0))))
        self.assertEqual(f.stats.body_runs, 1, f.explain())

    def test_lines_that_do_not_run_may_do_anything(self):
        box = Box(verbose=False, stream=io.StringIO())

        def body(x):
            if x.ndim != 1:
                warnings.warn("bad rank {}".format(x.ndim), stacklevel=1)  # noqa: UP032
                raise ValueError(type(box).__name__)
            for _ in range(2):
                if box.verbose:
                    print("*", end="", file=box.stream)
            return x + 1

        f = rd.jit(body)
        self.assert_skips(f, one())
        box.verbose = True
        f(one()), f(one())
        self.assertEqual(box.stream.getvalue(), "****")

    def test_tables_that_numpy_makes(self):
        def body(x):
            mask = np.triu(np.ones((2, 2), np.float32)) * np.finfo(np.float32).eps
            steps = np.arange(np.prod(mask.shape), dtype=np.float32).reshape(2, 2)
            return x * mask + steps + isinstance(x, np.ndarray)

        self.assertEqual(repr(self.assert_skips(rd.jit(body), one())), repr(body(one())))

    def test_classes_that_borrow_native_methods(self):
        class Options(dict):
            __getattr__, __setattr__ = dict.__getitem__, dict.__setitem__

        level, options = enum.IntEnum("Level", "LOW HIGH"), Options(gain=2)
        self.assert_follows(
            lambda x: (x * options.gain * level.HIGH, Options), setting(options, "gain", 3)
        )

    def test_a_batch_with_a_tensor_that_goes_unused(self):
        batch = dataclasses.make_dataclass("Batch", ("ids", "labels"))
        f = rd.jit(lambda given: (given.ids + 1, given))
        for i in range(3):
            total, same = f(batch(one(i), one(-i)))
            self.assertEqual((total.item(), same.labels.item()), (i + 1, -i))
        self.assertEqual(f.stats.body_runs, 1, f.explain())

    def test_a_hit_runs_no_python_code(self):
        class Model:
            @rd.jit
            def step(self, x, *, y):
                return {"sum": [x + y]}

        model, x, y, events = Model(), one(), np.ones(1, np.float32), []
        model.step(x, y=y)
        sys.setprofile(lambda frame, event, _: events.append(event))
        result = model.step(x, y=y)
        sys.setprofile(None)
        self.assertNotIn("call", events)
        self.assertEqual(result["sum"][0].item(), 2)

    def test_a_swapped_tensor_needs_no_recording(self):
        box = Box(weight=one(2.0))
        f = rd.jit(lambda x: x * (box.weight + 1))
        for value in (2.0, 3.0, 4.0):
            box.weight = one(value)
            self.assertEqual(f(one()).item(), value + 1)
        self.assertEqual(f.stats.body_runs, 1)
        box.weight = rd.asarray([1, 2])
        self.assertEqual(f(one()).tolist(), [2, 3])

    def test_a_jitted_helper_is_followed(self):
        box = Box()
        helper = rd.jit(lambda x: x * box.factor)
        self.assert_follows(lambda x: helper(x) + 1, setting(box, "factor", 3.0))

    def test_random_draws_stay_fresh(self):
        def draws(f):
            rd.manual_seed(5)
            return [f(one()).tolist() for _ in range(4)]

        def seeded(x):
            rd.manual_seed(1)
            return x + rd.rand((2,))

        for body in (lambda x: x + rd.rand((2,)), seeded):
            f = rd.jit(body)
            self.assertEqual(draws(f), draws(body))
            self.assertEqual(f.stats.body_runs, 1, f.explain())

    def test_states_that_come_back_are_remembered(self):
        f = rd.jit(lambda x, n: x * 2 if n % 2 else x + n)
        for n in list(range(12)) * 6:
            self.assertEqual(f(one(), n).item(), 2 if n % 2 else 1 + n)
        before = f.stats.body_runs
        for n in range(12):
            f(one(), n)
        self.assertEqual(f.stats.body_runs, before)

    def test_a_changing_dim_runs_the_body_with_one_capture(self):
        position = rd.Dim("position", 0, 99)
        f = rd.jit(lambda x, at: x[at] * 2)
        x = rd.asarray(np.arange(100))
        results = [f(x, position.bind(i)).item() for i in range(100)]
        self.assertEqual(results, list(range(0, 200, 2)))
        self.assertEqual((f.stats.captures, f.stats.body_runs), (1, 100))
        self.assertIn("`at` changed", f.explain())

    def test_nothing_keeps_arguments_alive(self):
        f = rd.jit(lambda box, x: [box.weight * x, box])
        box, x = Box(weight=one()), one()
        self.assert_skips(f, box, x)
        references = [weakref.ref(value) for value in (box, x, box.weight)]
        gc.disable()
        self.addCleanup(gc.enable)
        del box, x
        self.assertEqual([reference() for reference in references], [None] * 3)


class ResultTest(Case):
    def test_each_call_has_its_own_containers(self):
        @dataclasses.dataclass(frozen=True, slots=True)
        class Answer:
            value: rd.Tensor
            notes: list = dataclasses.field(default_factory=list)

        given = {"outer": 1}

        def body(x):
            shared = [x + 1]
            return shared, shared, given, Answer(shared[0]), x

        f, x = rd.jit(body), one()
        first = self.assert_skips(f, x)
        first[0].append("spoiled"), first[3].notes.append("spoiled"), first[0][0].assign(9)
        shared, again, outer, answer, same = f(x)
        self.assertEqual((len(shared), answer.notes, answer.value.item()), (1, [], 2))
        self.assertTrue(shared is again and outer is given and answer.value is shared[0])
        self.assertIs(same, x)

    def test_results_that_cannot_be_made_again(self):
        closures = self.assert_always_runs(lambda x: lambda: x + 1, "new function")
        self.assertEqual(closures[-1]().item(), 2)
        limits = self.assert_always_runs(lambda x: np.iinfo(np.int8), "new iinfo")
        self.assertEqual(limits[-1].max, 127)
        at = rd.Dim("at", 0, 9).bind(4)
        self.assertEqual(self.assert_always_runs(lambda x: at + 1, "new Dim"), [5] * 4)
        generators = self.assert_always_runs(lambda x: (x + i for i in (1, 2)), "new generator")
        self.assertEqual([[y.item() for y in g] for g in generators], [[2, 3]] * 4)


class ThreadTest(Case):
    def test_a_change_that_another_thread_undoes_is_not_frozen(self):
        box = Box()

        def meddle():
            while not stop:
                box.factor = 7.0
                time.sleep(0)
                box.factor = 1.0
                time.sleep(0)

        def body(x):
            sum(range(20_000)), x[0]
            y = x * box.factor
            sum(range(20_000)), x[0]
            return y

        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e-5)
        functions, stop = [rd.jit(body) for _ in range(40)], False
        thread = threading.Thread(target=meddle)
        thread.start()
        try:
            for f in functions:
                f(one())
        finally:
            stop = True
            thread.join()
        self.assertEqual([f(one()).item() for f in functions], [1] * 40)

    def test_threads_share_a_function(self):
        f, wrong = rd.jit(lambda x, n: x * n + 1), []

        def call(n):
            for i in range(300):
                if f(one(float(i)), n + i % 3).item() != i * (n + i % 3) + 1:
                    wrong.append((n, i))
            wrong.append(None)

        threads = [threading.Thread(target=call, args=(n,)) for n in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(wrong, [None] * 4)
