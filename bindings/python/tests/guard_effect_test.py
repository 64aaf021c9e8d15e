"""`jit` always runs a body that has effects, or that it cannot see through."""

import functools
import gc
import io
import itertools
import operator
import random
import sys
import threading
import time

import numpy as np

import rondel as rd
from bindings.python.tests.guards import Box, Case, one, setting

SCALE = 2.0
CALLS = 0


def scaled(x):
    return x * SCALE


class EffectTest(Case):
    def test_a_counter_that_scales_the_result(self):
        box, count = Box(n=0), 0

        def in_attribute(x):
            box.n += 1
            return x * box.n

        def in_cell(x):
            nonlocal count
            count += 1
            return x * count

        def in_global(x):
            global CALLS
            CALLS += 1
            return x * CALLS

        def in_default(x, seen=[]):  # noqa: B006
            seen.append(None)
            return x * len(seen)

        def in_function(x):
            in_function.n += 1
            return x * in_function.n

        class Counting:
            n = 0

            @property
            def next(self):
                type(self).n += 1
                return self.n

        in_function.n, counting = 0, Counting()
        bodies = in_attribute, in_cell, in_global, in_default, in_function
        for body in (*bodies, lambda x: x * counting.next):
            with self.subTest(body.__name__):
                results = self.assert_always_runs(body, "it changes")
                self.assertEqual([x.item() for x in results], [1, 2, 3, 4])

    def test_a_write_that_changes_nothing_the_first_time(self):
        box, table = Box(ready=True), {"n": 1}

        def body(x, n):
            box.ready = True
            table["n"] = n
            return x + 1

        f = rd.jit(body)
        f(one(), 1), f(one(), 1)
        box.ready = False
        f(one(), 1)
        self.assertTrue(box.ready)
        f(one(), 2), f(one(), 1)
        self.assertEqual(table, {"n": 1})

    def test_a_write_that_is_undone(self):
        box = Box(factor=2.0)

        def body(x):
            old, box.factor = box.factor, 5.0
            y = x * box.factor
            box.factor = old
            return y + old

        self.assert_follows(body, setting(box, "factor", 3.0))

    def test_replacing_an_object_with_its_like(self):
        box = Box(state=one(0.0), items=[])

        def advance(x):
            box.state = box.state + x

        def reset(x):
            box.items = []
            return x + 1

        self.assert_always_runs(advance, "replaces `box.state`")
        self.assertEqual(box.state.item(), 4)
        self.assert_always_runs(reset, "replaces `box.items`")

    def test_storing_the_argument_that_was_there(self):
        x, y = one(), one()
        box = Box(last=x)

        @rd.jit
        def f(x):
            box.last = x
            return x + 1

        for given in (x, x, y, y, x):
            f(given)
            self.assertIs(box.last, given)

    def test_what_no_guard_can_vouch_for(self):
        array, stream, box, log = np.ones(1, np.float32), io.StringIO(), Box(n=1), []
        view = array[:]
        view.flags.writeable = False
        append, steps, generator = log.append, iter(range(9)), (i for i in range(9))
        cached, local = functools.cache(len), threading.local()
        program = rd.compile(rd.exp, one())

        def importing(x):
            import math

            return x * math.pi

        for reason, body in {
            "random.random": lambda x: x * random.random(),
            "Random": lambda x: x * random.gauss(),
            "time.time": lambda x: x * time.time(),
            "np.random": lambda x: x * np.random.default_rng().random(),
            "`array`": lambda x: x + array,
            "`view`": lambda x: x + view,
            "`stream`": lambda x: x * stream.tell(),
            "`print`": lambda x: print(end=""),
            "`append`": lambda x: append(1),
            "`steps`": lambda x: x * next(steps),
            "`generator`": lambda x: x * next(generator),
            "`cached`": lambda x: x * cached(()),
            "`local`": lambda x: x * (local is None),
            "`program`": lambda x: program(x),
            "rd.counters": lambda x: x * rd.counters().kernels,
            "`getattr`": lambda x: x * getattr(box, "N".lower()),
            "`hasattr`": lambda x: x * hasattr(box, "__dict__"),
            "`globals`": lambda x: x * globals()["SCALE"],
            "`vars`": lambda x: x * vars(box)["n"],
            "`eval`": lambda x: x * eval("SCALE"),
            "`id`": lambda x: x * (id(x) % 7),
            "`hash`": lambda x: x * (hash(x) % 7),
            "attrgetter": lambda x: x * operator.attrgetter("n")(box),
            "__dict__": lambda x: x * box.__dict__["n"],
            "__globals__": lambda x: x * scaled.__globals__["SCALE"],
            "format": lambda x: x * int("{0.n}".format(box)),  # noqa: UP030, UP032
            "imports": importing,
        }.items():
            with self.subTest(reason):
                self.assert_always_runs(body, reason)
        self.assertEqual(log, [1] * 4)

    def test_an_object_that_points_into_an_array(self):
        array = np.zeros(1, np.float32)
        box = Box(__array_interface__=array.__array_interface__)
        f = rd.jit(lambda x: x + rd.asarray(box))
        for value in (1, 2, 3):
            array[0] = value
            self.assertEqual(f(one()).item(), value + 1)

    def test_a_finalizer_that_runs_after_the_call(self):
        ended = []

        class Timer:
            def __init__(self):
                self.again = self

            def __del__(self):
                ended.append(1)

        self.assert_always_runs(lambda x: Timer() and x + 1, "`Timer`")
        gc.collect()
        self.assertEqual(ended, [1] * 4)

    def test_an_iterator_as_an_argument(self):
        results = self.assert_always_runs(lambda x, it: x * next(it), "`it`", itertools.count(1))
        self.assertEqual([x.item() for x in results], [1, 2, 3, 4])

    def test_a_profiler_is_left_alone(self):
        def profile(*_):
            return None

        sys.setprofile(profile)
        self.addCleanup(sys.setprofile, None)
        self.assert_always_runs(lambda x: x + 1, "profiler")
        self.assertIs(sys.getprofile(), profile)
