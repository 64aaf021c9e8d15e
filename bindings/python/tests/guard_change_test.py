"""`jit` runs the body again when anything that it reads has changed."""

import abc
import collections
import itertools
import math
import operator
import sys
import types

import numpy as np

import rondel as rd
from bindings.python.tests.guards import Box, Case, one, setting

SCALE = 2.0


def scaled(x):
    return x * SCALE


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
