"""What a jitted function makes of Python's arguments and results, and how it reports."""

import collections
import copy
import dataclasses
import functools
import pickle
import unittest
import warnings

import numpy as np

import rondel as rd

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass
class Record:
    value: object


def floats(*values):
    return rd.asarray(values, dtype=rd.float32)


@rd.jit
def doubled(x):
    return x * 2


class Scaler:
    def __init__(self):
        self.weight = floats(2)
        self.step = rd.jit(self.scale, dynamic={"x": {0: "n"}})

    def scale(self, x):
        return x * self.weight

    @rd.jit
    def shift(self, x):
        return x + self.weight


class FunctionTest(unittest.TestCase):
    def test_the_copy_of_a_model_has_its_own_weights(self):
        for duplicate in (copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))):
            model = Scaler()
            twin = duplicate(model)
            twin.weight += 1
            self.assertEqual([m.step(floats(1)).item() for m in (model, twin) * 2], [2, 3, 2, 3])
            self.assertEqual(twin.step(floats(1, 2)).tolist(), [3, 6])
            self.assertEqual(twin.step.stats.captures, 1)

    def test_decorated_functions_and_methods_can_be_pickled(self):
        self.assertIs(pickle.loads(pickle.dumps(doubled)), doubled)
        self.assertEqual(pickle.loads(pickle.dumps(Scaler().shift))(floats(1)).item(), 3)

    def test_the_methods_of_one_object_are_equal(self):
        a, b = Scaler(), Scaler()
        self.assertEqual(len({a.shift, a.shift, b.shift, Scaler.shift, doubled}), 4)

    def test_the_attributes_of_the_function_are_kept(self):
        def body(x):
            return x

        body.route = "/score"
        self.assertEqual(rd.jit(body).route, "/score")


class ArgumentTest(unittest.TestCase):
    def test_a_dataclass_that_its_parts_refer_back_to(self):
        root = Record([floats(2)])
        root.value.append(Record(root))
        f = rd.jit(lambda x, node: (x * node.value[0], node))
        for i in range(3):
            product, same = f(floats(i), root)
            self.assertEqual(product.item(), 2 * i)
            self.assertIs(same, root)

    def test_any_spelling_of_a_call_is_one_capture(self):
        default = floats(10)

        @rd.jit
        def f(x, y, z=default, *, scale=2):
            return (x - y) * scale + z * z

        x, y = floats(5), floats(3)
        results = f(x, y), f(x, y=y), f(y=y, x=x), f(x, y, default), f(x, scale=2, z=default, y=y)
        self.assertEqual([result.item() for result in results], [104] * 5)
        self.assertEqual(f.stats.captures, 1)

    def test_containers_keep_their_types_and_identities(self):
        def pack(x):
            inner = collections.defaultdict(list, key=collections.deque([Record(x)], maxlen=3))
            return Pair([collections.OrderedDict(b=inner, a=(x, "text"))], {1: None})

        def body(tree):
            x = tree.first[0]["b"]["key"][0].value + tree.first[0]["a"][0]
            return pack(x), tree.first

        f = rd.jit(body)
        for i in range(4):
            tree = pack(floats(i))
            result = f(tree)
            self.assertEqual(repr(result), repr(body(tree)))
            self.assertIs(result[1], tree.first)
            self.assertIs(result[0].first[0]["b"]["key"][0].value, result[0].first[0]["a"][0])
        self.assertEqual((f.stats.captures, f.stats.body_runs), (1, 1), f.explain())

    def test_partials(self):
        def scale(x, by, shift=0):
            return x * by + shift

        def body(p, q, x):
            return p(x) - q(x)

        f, x = rd.jit(body), floats(1, 2)
        p, q = (functools.partial(scale, by=floats(n, n)) for n in (2, 5))
        others = (
            functools.partial(scale, by=floats(3)),
            functools.partial(lambda x, by: x / by, by=floats(2, 2)),
            functools.partial(scale, by=floats(2, 2), shift=floats(1, 1)),
        )
        calls = [(p, q), (q, p), *((p, other) for other in others)]
        for call, captures in zip(calls, (1, 1, 2, 3, 4), strict=True):
            self.assertEqual(f(*call, x).tolist(), body(*call, x).tolist())
            self.assertEqual(f.stats.captures, captures)

    def test_a_default_that_the_body_writes(self):
        def body(x, total=floats(0), *, count=floats(0)):  # noqa: B008
            total += x
            count += 1
            return total + count

        f = rd.jit(body)
        self.assertEqual([g(floats(2)).item() for g in (f, body) * 3], [3, 6, 9, 12, 15, 18])
        self.assertEqual(f.stats.captures, 1)
        body.__defaults__ = (floats(0, 1),)
        self.assertEqual([f(floats(2)).tolist() for _ in range(2)], [[9, 10], [12, 13]])
        self.assertEqual(f.stats.captures, 2)
        body.__kwdefaults__ = {"count": floats(0, 0)}
        self.assertEqual([f(floats(2)).tolist() for _ in range(2)], [[7, 8], [10, 11]])
        self.assertEqual(f.stats.captures, 3)

    def test_identity_and_sets_of_tensors(self):
        for same in (lambda x, y: x is y, lambda x, y: x in {y}):
            f = rd.jit(lambda x, y, same: x * y if same(x, y) else x + y)
            for _ in range(3):
                x, y = floats(3), floats(3)
                self.assertEqual((f(x, y, same).item(), f(x, x, same).item()), (6, 9))
            self.assertEqual(f.stats.captures, 2)
            self.assertEqual(f(x, x[...], same).item(), 6)

    def test_arrays_are_copied_into_tensors(self):
        f = rd.jit(lambda x, y: (x + y, x is y, x))
        for dtype in "?bhilqBHILQefd":
            array = np.arange(1, 7).reshape(2, 3).astype(dtype)
            for given in (
                array,
                array.T,
                array.astype(array.dtype.newbyteorder()),
                array[0, 0, ...],
            ):
                tensor = rd.jit(lambda x: x)(given)
                self.assertEqual(tensor.dtype, rd.asarray(given).dtype)
                self.assertEqual(tensor.tolist(), given.tolist())
        array = np.ones(2, np.float32)
        for value in (1, 2, 3):
            array[:] = value
            total, is_same, x = f(array, y=array)
            array[:] = 0
            self.assertEqual(
                (total.tolist(), is_same, x.tolist()), ([2 * value] * 2, True, [value] * 2)
            )
        self.assertEqual(f.stats.body_runs, 1)
        names = np.array(["a", "b"])
        self.assertIs(rd.jit(lambda x: x)(names), names)

    def test_keywords_that_are_no_identifiers(self):
        f = rd.jit(lambda **named: named["a\nb"] + 1)
        self.assertEqual(f(**{"a\nb": floats(1), "\0\ud800": iter(())}).item(), 2)

    def test_a_call_that_does_not_fit_fails_as_plain_code_does(self):
        f = rd.jit(lambda x: x + 1)
        f(floats(1))
        self.assertRaisesRegex(TypeError, "missing 1 required", f)
        self.assertRaisesRegex(TypeError, "multiple values", f, floats(1), x=floats(1))


class DynamicTest(unittest.TestCase):
    def test_a_dynamic_axis_never_captures_again(self):
        @rd.jit(dynamic={"x": {0: "batch"}, "y": {-1: "batch"}})
        def f(x, y):
            x += 1
            return x.sum(axis=1) * y, x

        for size in (2, 5, 5, 1, 0, 2):
            x = rd.asarray(np.ones((size, 3), np.float32))
            total, same = f(x, y=np.arange(size, dtype=np.float32))
            self.assertEqual((total.shape, total.tolist()), ((size,), list(range(0, 6 * size, 6))))
            self.assertIs(same, x)
        self.assertEqual(f.stats.captures, 1, f.explain())
        self.assertLess(f.stats.body_runs, 6, f.explain())

    def test_results_have_the_types_and_identities_of_plain_code(self):
        class Span(tuple):
            def __new__(cls, start, stop):
                return super().__new__(cls, (start, stop))

        def body(x, at, table):
            return x, table, x.shape, Span(0, 2 * x.size + 1), at + 1

        f, table = rd.jit(body, dynamic={"x": {0: "n"}}), {"key": [floats(1)]}
        at = rd.Dim("at", 0, 9).bind(4)
        for x in (floats(1, 2), floats(3, 4), floats(1, 2, 3)):
            result = f(x, at, table)
            self.assertEqual(repr(result), repr(body(x, at, table)))
            self.assertTrue(result[0] is x and result[1] is table)

    def test_a_returned_size_does_not_make_the_body_run(self):
        f = rd.jit(lambda x: (x + 1, x.shape[0]), dynamic={"x": {0: "n"}})
        self.assertEqual([f(np.ones(n))[1] for n in (2, 2, 3, 3, 2)], [2, 2, 3, 3, 2])
        self.assertEqual((f.stats.captures, f.stats.body_runs), (1, 2), f.explain())

    def test_bad_declarations(self):
        def body(x):
            return x

        self.assertRaisesRegex(ValueError, r"'y'.*\(x\)", rd.jit, body, dynamic={"y": {0: "n"}})
        self.assertRaisesRegex(TypeError, "dynamic", rd.jit, body, dynamic={"x": [0]})
        f = rd.jit(body, dynamic={"x": {1: "n"}})
        self.assertRaisesRegex(ValueError, "'x'.*no axis 1", f, floats(1))
        self.assertRaisesRegex(TypeError, "'x'.*tensor", f, [floats(1)])


class ReportTest(unittest.TestCase):
    def test_explain_names_the_argument_that_changed(self):
        f = rd.jit(lambda x, batch: x + batch["rows"].first.sum())
        for rows in (floats(1, 2), floats(1, 2, 3)):
            f(floats(1), {"rows": Pair(rows, None)})
        self.assertRegex(f.explain(), r"batch\['rows'\]\.first.*2.*3")

    def test_each_read_is_a_break_that_explain_locates(self):
        reads = (
            lambda t: float(t[0]),
            lambda t: int(t[1]),
            lambda t: [5, 6, 7, 8, 9][t[0].astype(rd.int32)],
            lambda t: min(t),
            lambda t: max(t[0], 3),
            lambda t: 1 if -10 < t[0] else 0,  # noqa: SIM300
            lambda t: float(np.sum(t)),
            lambda t: t[t > 2].sum(),
            lambda t: rd.nonzero(t - 2)[0].sum(),
        )
        for read in reads:
            with self.subTest(read.__code__.co_firstlineno):
                f = rd.jit(lambda x, read: x * read(x + 1))
                for i in range(4):
                    x = floats(i, 2 - i)
                    self.assertEqual(f(x, read).tolist(), (x * read(x + 1)).tolist())
                self.assertGreaterEqual(f.stats.graph_breaks, 4)
                self.assertIn(f"{__file__}:{read.__code__.co_firstlineno}", f.explain())
                self.assertRaises(rd.JitError, rd.jit(f.__wrapped__, fullgraph=True), x, read)

    def test_len_and_sum_read_nothing(self):
        f = rd.jit(lambda x: sum(x) * len(x), fullgraph=True)
        self.assertEqual([f(floats(i, 1)).item() for i in range(4)], [2, 4, 6, 8])
        self.assertRaisesRegex(TypeError, "one element", rd.jit(float), floats(1, 2))

    def test_one_warning_names_what_varies(self):
        f = rd.jit(lambda rows: rows + 1, max_captures=2)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for size in (1, 2, 3, 4, 1):
                self.assertEqual(f(np.zeros(size)).tolist(), [1] * size)
        (warning,) = caught
        self.assertEqual((warning.category, warning.filename), (RuntimeWarning, __file__))
        self.assertIn("rows", str(warning.message))
        self.assertEqual((f.stats.captures, f.stats.evictions), (5, 3))

    def test_the_program_of_the_last_call(self):
        weight = floats(2, 3)
        f = rd.jit(lambda x: x * weight + 1)
        self.assertRaises(rd.Error, lambda: f.program)
        f(floats(1, 1)), f(floats(1, 1))
        self.assertEqual((list(f.program.inputs), f.program.kernel_count), (["x"], 1))
        self.assertEqual(f.program(floats(2, 2))[0].tolist(), [5, 7])
