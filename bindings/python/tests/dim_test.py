"""Dims as Python numbers."""

import unittest

import numpy as np

import rondel as rd

N = rd.Dim("n", 1, 8)


class DimTest(unittest.TestCase):
    def test_equal_expressions_are_equal_keys(self):
        self.assertEqual({N + 1: "found"}[(2 * N + 3) - N - np.int64(2)], "found")
        self.assertEqual(str(N + 1), "n + 1")
        self.assertIs(type(N - N), int)
        self.assertNotEqual((N, 2), (3, 2))

    def test_comparisons_use_the_bounds(self):
        self.assertTrue(0 < N <= 8 and N)
        self.assertFalse(N >= 9)
        self.assertRaisesRegex(rd.JitError, "n < 4", lambda: N < 4)
        self.assertRaises(rd.JitError, int, N)

    def test_a_compiled_body_cannot_branch_on_a_size(self):
        with self.assertRaisesRegex(rd.JitError, "n == 1"):
            rd.compile(lambda x: x if x.shape[0] == 1 else -x, rd.Spec((N,)))

    def test_a_bound_dim_acts_as_its_value(self):
        n = N.bind(5)
        results = (n + 1, 7 - n, n * 2, n // 2, 11 % n, -n, n.minimum(3), n.maximum(3))
        self.assertEqual([int(x) for x in results], [6, 2, 10, 2, 1, -5, 3, 5])
        self.assertEqual(
            (n / 2, 0.5 * n, n**2, n < 5.5, {5: "five"}[n]), (2.5, 2.5, 25, True, "five")
        )
        self.assertEqual((n * rd.arange(8)[:n]).tolist(), [0, 5, 10, 15, 20])
        self.assertRaises(ValueError, N.bind, 9)

    def test_a_bound_dim_has_the_operators_of_an_integer(self):
        def use(n):
            signs = abs(2 - n), ~n, round(n), round(3 * n, -1), *divmod(n, 2), *divmod(17, n)
            bits = n & (n - 1), 2 | n, n ^ 1, 1 << n, n << 1, n >> 1, 99 >> n
            return [int(x) for x in (*signs, *bits)], f"{n:03d}"

        self.assertEqual(use(N.bind(5)), use(5))
        self.assertRaises(rd.JitError, lambda: N & 1)
