"""Tensors as Python objects. What the ops compute is the shared suite's business."""

import copy
import inspect
import operator
import pickle
import unittest

import numpy as np
from numpy.testing import assert_array_equal

import rondel as rd

A = np.array([[7, 2], [3, 5]])
B = np.array([[1, 2], [4, 3]])


class OperatorTest(unittest.TestCase):
    ARITHMETIC = ("add", "sub", "mul", "floordiv", "mod", "pow", "and", "or", "xor", "lshift")

    def test_binary_operators_take_arrays_and_scalars_on_either_side(self):
        for name in (*self.ARITHMETIC, "rshift", "truediv", "eq", "ne", "lt", "le", "gt", "ge"):
            function = getattr(operator, f"__{name}__")
            for other in (B, 3, np.int64(3)):
                with self.subTest(name=name, other=other):
                    left, right = function(rd.asarray(A), other), function(other, rd.asarray(A))
                    self.assertIsInstance(left, rd.Tensor)
                    self.assertIsInstance(right, rd.Tensor)
                    np.testing.assert_allclose(left.numpy(), function(A, other), rtol=1e-6)
                    np.testing.assert_allclose(right.numpy(), function(other, A), rtol=1e-6)

    def test_matmul_and_unary_operators(self):
        x = rd.asarray(A - 4)
        assert_array_equal((B @ x).numpy(), B @ (A - 4))
        for function in (operator.neg, operator.pos, operator.invert, abs):
            assert_array_equal(function(x).numpy(), function(A - 4))

    def test_in_place_operators_write_through_views(self):
        for name in (*self.ARITHMETIC, "rshift", "matmul"):
            with self.subTest(name=name):
                function = getattr(operator, f"__i{name}__")
                base = rd.asarray(A)
                view = base.T
                self.assertIs(function(view, B), view)
                assert_array_equal(base.numpy().T, function(A.T.copy(), B))

    def test_numpy_scalars_take_the_tensors_dtype_and_arrays_keep_theirs(self):
        x = rd.ones((2,), dtype=rd.float16)
        self.assertIs((x * np.float64(2)).dtype, rd.float16)
        self.assertIs((x * np.ones(2)).dtype, rd.float64)

    def test_other_types_get_their_turn(self):
        class Other:
            def __radd__(self, tensor):
                return "mine"

        x = rd.ones((2,))
        self.assertEqual(x + Other(), "mine")
        self.assertIs(operator.eq(x, None), False)

    def test_hashes_by_identity(self):
        x, y = rd.ones((2,)), rd.ones((2,))
        self.assertEqual({x: 1, y: 2}[y], 2)
        self.assertNotIn(y, {x})


class IndexTest(unittest.TestCase):
    def test_every_kind_of_index_item(self):
        array = np.arange(24).reshape(2, 3, 4)
        x = rd.asarray(array)
        s = np.s_
        for index in (1, np.int32(1), s[::-1], s[..., None, 1], [1, 0], s[:, range(2)], array > 9):
            with self.subTest(index=index):
                assert_array_equal(x[index].numpy(), array[index], strict=True)

    def test_assigns_scalars_arrays_and_lists(self):
        x = rd.zeros((3, 2))
        x[0], x[1], x[2] = 1, np.array([2, 3], np.float32), [4, 5]
        x[2, 1] += 1
        self.assertEqual(x.tolist(), [[1, 1], [2, 3], [4, 6]])

    def test_iterates_over_views(self):
        x = rd.asarray(A)
        for row in x:
            row += 1
        self.assertEqual((len(x), x.tolist()), (2, (A + 1).tolist()))
        self.assertIn(8, x)
        with self.assertRaises(TypeError):
            iter(x[0, 0])


class ReadTest(unittest.TestCase):
    def test_attributes(self):
        x = rd.zeros((2, 3, 4), dtype=rd.int8, device="cpu:1")
        self.assertEqual((x.shape, x.ndim, x.size), ((2, 3, 4), 3, 24))
        self.assertEqual((x.dtype, x.device), (rd.int8, "cpu:1"))
        self.assertEqual((x.T.shape, x.mT.shape), ((4, 3, 2), (2, 4, 3)))
        self.assertIs(x.__array_namespace__(), rd)

    def test_methods(self):
        x = rd.arange(6).realize()
        self.assertEqual(x.reshape(2, -1).sum(1).tolist(), [3, 12])
        self.assertEqual(x.reshape((3, 2)).shape, (3, 2))
        self.assertEqual(x.top_k(2).indices.tolist(), [5, 4])

    def test_one_element_becomes_a_number(self):
        x = rd.asarray([2.5])
        self.assertEqual((float(x), int(x), bool(x), x.item()), (2.5, 2, True, 2.5))
        self.assertEqual(f"{x:.2f}", "2.50")
        self.assertEqual("abc"[rd.asarray(2)], "c")
        for function, error in ((float, TypeError), (int, TypeError), (bool, ValueError)):
            with self.assertRaisesRegex(error, r"one element, got shape \(2,\)"):
                function(rd.ones((2,)))
        with self.assertRaises(TypeError):
            operator.index(rd.asarray(2.0))

    def test_an_array_that_was_read_is_the_callers_own(self):
        x = rd.asarray(A)
        x.numpy()[0] = 0
        np.asarray(x)[1] = 0
        assert_array_equal(x.numpy(), A)

    def test_bfloat16_reads_as_float32(self):
        for value in (1.5, [1.5, -2.0]):
            x = rd.asarray(value, dtype=rd.bfloat16)
            assert_array_equal(x.numpy(), np.array(value, np.float32), strict=True)

    def test_numpy_functions_read_tensors_and_cannot_write_them(self):
        x = rd.asarray(A)
        self.assertEqual(np.sum(x), 17)
        assert_array_equal(np.concatenate([x, B]), np.concatenate([A, B]))
        assert_array_equal(np.negative(x), -A)
        with self.assertRaisesRegex(ValueError, "read-only"):
            np.copyto(x, B)

    def test_repr(self):
        self.assertEqual(repr(rd.asarray([1, 2])), "Tensor([1, 2], dtype=int64)")
        seen = []
        rd.compile(lambda x: seen.append(repr(x)) or x, rd.Spec((rd.Dim("n", 0, 4), 2)))
        self.assertEqual(seen, ["Tensor(shape=(n, 2), dtype=float32)"])

    def test_copies_and_pickles_are_independent(self):
        x = rd.asarray([1.0, 2.0], dtype=rd.bfloat16, device="cpu:1")
        copies = [copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))]
        x += 1
        for other in copies:
            self.assertEqual(
                (other.tolist(), other.dtype, other.device), ([1, 2], x.dtype, "cpu:1")
            )


class ErrorTest(unittest.TestCase):
    def test_errors_are_both_rondels_and_built_in(self):
        x = rd.ones((2, 3))
        cycle = []
        cycle += [cycle, cycle]
        for error, pattern, action in (
            (ValueError, "add", lambda: x + rd.ones((4,))),
            (TypeError, "bitwise_and", lambda: x & x),
            (IndexError, "5", lambda: x[5]),
            (OSError, "missing", lambda: rd.load_safetensors("missing.safetensors")),
            (TypeError, "not str", lambda: rd.add(x, "one")),
            (TypeError, "dtype", lambda: rd.zeros((2,), dtype=11)),
            (TypeError, "string", lambda: x.to(1)),
            (ValueError, "null", lambda: x.to("cpu\0:1")),
            (ValueError, "64 bits", lambda: x + 2**64),
            (ValueError, "holds itself", lambda: x[cycle]),
            (ValueError, "approximate", lambda: rd.nn.gelu(x, approximate="fast")),
            (MemoryError, "memory", lambda: rd.zeros((2**28, 2**28)).numpy()),
        ):
            with self.subTest(pattern=pattern):
                with self.assertRaisesRegex(error, pattern) as caught:
                    action()
                self.assertIsInstance(caught.exception, rd.Error)
                self.assertEqual(x.sum().item(), 6)


class NamespaceTest(unittest.TestCase):
    def test_ops_have_signatures_and_docstrings(self):
        parameters = inspect.signature(rd.sum).parameters
        self.assertEqual(list(parameters), ["x", "axis", "dtype", "keepdims"])
        self.assertIn("sum", rd.sum.__doc__)

    def test_limits(self):
        for name in ("float16", "float32", "float64"):
            ours, theirs = rd.finfo(getattr(rd, name)), np.finfo(name)
            for field in ("bits", "eps", "max", "min", "smallest_normal"):
                self.assertEqual(getattr(ours, field), getattr(theirs, field))
        self.assertEqual(rd.iinfo(rd.uint64).max, 2**64 - 1)
        self.assertEqual(rd.iinfo(rd.asarray(1)).min, -(2**63))
        self.assertRaises(TypeError, rd.finfo, rd.int8)

    def test_promotion_and_kinds(self):
        self.assertIs(rd.result_type(rd.int8, rd.asarray(1, dtype=rd.uint8), 7), rd.int16)
        self.assertIs(rd.result_type(rd.int8, 0.5), rd.float32)
        self.assertTrue(rd.can_cast(rd.int8, rd.int16))
        self.assertFalse(rd.can_cast(rd.int16, rd.int8))
        self.assertTrue(rd.isdtype(rd.bfloat16, ("integral", "real floating")))
        self.assertFalse(rd.isdtype(rd.bool, "numeric"))

    def test_inspection(self):
        info = rd.__array_namespace_info__()
        self.assertEqual(info.devices()[:2], ["cpu", "cpu:1"])
        self.assertEqual(info.dtypes(kind="bool"), {"bool": rd.bool})
