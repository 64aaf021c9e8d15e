"""`jit` skips the body when that is safe, and only then."""

import abc
import collections
import dataclasses
import enum
import functools
import gc
import io
import itertools
import math
import operator
import random
import sys
import threading
import time
import types
import unittest
import warnings
import weakref

import numpy as np

import rondel as rd

SCALE = 2.0
CALLS = 0


def scaled(x):
    return x * SCALE


def one(value=1.0):
    return rd.asarray([value])


class Linear:
    def __init__(self, size):
        self.weight = rd.asarray(np.random.default_rng(size).random((size, size), np.float32))

    def __call__(self, x):
        return x @ self.weight


class Mode(enum.Enum):
    TRAIN = 1
    SERVE = 2


class Box:
    factor = 1.0

    def __init__(self, **attributes):
        vars(self).update(attributes)


class Case(unittest.TestCase):
    def assert_skips(self, f, *args, **kwargs):
        f(*args, **kwargs)
        before = f.stats.body_runs
        result = f(*args, **kwargs)
        self.assertEqual(f.stats.body_runs, before, f.explain())
        return result

    def assert_follows(self, body, *changes):
        """After each change, which shows in the result, the body is right and is skipped again."""
        f, last = rd.jit(body), None
        for change in (lambda: None, *changes):
            change()
            expected = repr(body(one()))
            self.assertNotEqual(expected, last)
            self.assertEqual(repr(f(one())), expected)
            self.assertEqual(repr(self.assert_skips(f, one())), expected)
            last = expected

    def assert_always_runs(self, body, reason, *args):
        f = rd.jit(body)
        results = [f(one(), *args) for _ in range(4)]
        self.assertEqual(f.stats.body_runs, 4)
        self.assertRegex(f.explain(), reason)
        return results


def setting(target, name, value):
    return lambda: setattr(target, name, value)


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


class ChangeTest(Case):
    def test_globals_and_what_helpers_read(self):
        module = sys.modules[__name__]
        self.addCleanup(vars(module).update, SCALE=SCALE, scaled=scaled)
        self.assert_follows(
            lambda x: scaled(x) + 1,
            setting(module, "SCALE", 5.0),
            setting(module, "scaled", lambda x: -x),
        )

    def test_a_global_that_hides_a_builtin(self):
        self.addCleanup(globals().pop, "abs")
        self.assert_follows(lambda x: abs(x), lambda: globals().update(abs=operator.neg))

    def test_attributes_items_and_modules(self):
        module = types.ModuleType("settings")
        module.shift = 0
        box = Box(inner=types.SimpleNamespace(table={"a": [1], 2: {3}}), queue=collections.deque())
        self.assert_follows(
            lambda x: (
                x * box.factor * sum(box.inner.table["a"]) + module.shift,
                sorted(box.inner.table[2]),
                len(box.queue),
            ),
            setting(Box, "factor", 2.0),
            setting(box, "factor", 3.0),
            lambda: delattr(box, "factor"),
            setting(Box, "factor", 1.0),
            setting(module, "shift", 7),
            lambda: box.inner.table["a"].append(2),
            lambda: box.inner.table[2].add(4),
            lambda: box.queue.append(0),
            setting(box, "inner", Box(table={"a": [9], 2: ()})),
        )

    def test_numbers_that_compare_equal_differ(self):
        box = Box(n=0.0)
        values = (-0.0, 0, False, 1, True, 1.0, np.float32(2), np.float32(3), math.nan, -math.inf)
        changes = (setting(box, "n", value) for value in values)
        self.assert_follows(lambda x: (1 / (x * box.n), box.n), *changes)

    def test_a_nan_is_found_by_identity(self):
        box = Box(n=math.nan)
        self.assert_follows(lambda x: (x + 1, box.n in [math.nan]), setting(box, "n", float("nan")))

    def test_the_order_of_a_dict(self):
        plain, ordered = {"a": 1, "b": 2}, collections.OrderedDict(a=1, b=2)
        self.assert_follows(
            lambda x: x * next(iter(plain.values())) + 10 * next(iter(ordered.values())),
            lambda: plain.update(a=plain.pop("a")),
            lambda: ordered.move_to_end("a"),
        )

    def test_the_order_of_keywords(self):
        f = rd.jit(lambda **terms: operator.sub(*terms.values()))
        self.assertEqual(self.assert_skips(f, a=one(3.0), b=one()).item(), 2)
        self.assertEqual(f(b=one(), a=one(3.0)).item(), -2)

    def test_identity_of_containers(self):
        box = Box(a=[], b=[])
        self.assert_follows(
            lambda x: x + (box.a is box.b), setting(box, "b", box.a), setting(box, "b", [])
        )

    def test_code_defaults_and_cells(self):
        factor = 2

        def helper(x, a=1, *, b=1):
            return x * factor + a + b

        def set_factor():
            nonlocal factor
            factor = 3

        self.assert_follows(
            lambda x: helper(x),
            set_factor,
            setting(helper, "__defaults__", (5,)),
            lambda: helper.__kwdefaults__.update(b=9),
            setting(helper, "__code__", (lambda x, a, *, b: -x * factor).__code__),
        )

    def test_methods_classes_and_slots(self):
        class Slotted:
            __slots__ = ("n",)

            def __call__(self, x):
                return self.apply(x)

            def apply(self, x):
                return x * self.n

        class Other(Slotted):
            __slots__ = ()

            def apply(self, x):
                return x - 50

        layer = Slotted()
        layer.n = 2
        self.assert_follows(
            lambda x: layer(x),
            setting(layer, "n", 3),
            setting(Slotted, "apply", lambda self, x: x + 7),
            setting(layer, "__class__", Other),
            setting(Slotted, "__call__", lambda self, x: -x),
        )

    def test_properties_and_getattr(self):
        table = {"computed": 1, "missing": 1}

        class Lazy:
            @property
            def computed(self):
                return table["computed"]

            def __getattr__(self, name):
                return table[name]

        lazy = Lazy()
        self.assert_follows(
            lambda x: x * lazy.computed + lazy.missing,
            lambda: table.update(computed=4),
            lambda: table.update(missing=9),
            setting(lazy, "missing", 20),
        )

    def test_getattr_and_hasattr_with_a_literal_name(self):
        box = Box(inner=Box())
        self.addCleanup(globals().pop, "hasattr", None)
        self.assert_follows(
            lambda x: (x * getattr(box.inner, "gain", 1), hasattr(box, "bias")),
            setting(box.inner, "gain", 2),
            setting(box.inner, "gain", 3),
            setting(box, "bias", None),
            lambda: globals().update(hasattr=lambda *_: "hidden"),
        )

    def test_registering_with_an_abstract_class(self):
        kind, box = abc.ABCMeta("Kind", (), {}), Box()
        self.assert_follows(lambda x: x + isinstance(box, kind), lambda: kind.register(Box))

    def test_each_line_of_a_statement_a_handler_and_a_generator(self):
        box = Box(a=1, b=1, c=1, d=1, e=1)

        def terms():
            yield box.a
            yield box.b

        def body(x):
            try:
                x = x + {}[0]
            except KeyError:
                x = x + box.c
            finally:
                x = x + box.d
            return x + sum(
                box.e * term  # On a line of its own.
                for term in terms()
            )

        self.assert_follows(body, *(setting(box, name, 2) for name in "abcde"))

    def test_a_debugger_is_left_alone(self):
        def trace(*_):
            return None

        box = Box()

        def body(x):
            return x * box.factor

        self.addCleanup(sys.settrace, sys.gettrace())
        sys.settrace(trace)
        self.assert_follows(body, setting(box, "factor", 2.0))
        self.assertIs(sys.gettrace(), trace)

    def test_a_branch_that_was_not_taken(self):
        log, box = [], Box(debug=False)

        def note():
            log.append(1)

        def body(x):
            if box.debug:
                note()
            return x + 1

        f = rd.jit(body)
        self.assert_skips(f, one())
        box.debug = True
        f(one()), f(one())
        self.assertEqual(log, [1, 1])

    def test_the_order_of_a_set_of_tensors(self):
        def body(x, y):
            first, second = {x, y}
            return first - second

        f, tensors = rd.jit(body), [one(float(i)) for i in range(12)]
        for x, y in itertools.combinations(tensors, 2):
            self.assertEqual(f(x, y).item(), body(x, y).item())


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
