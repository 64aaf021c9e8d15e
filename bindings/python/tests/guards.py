"""What the tests of when `jit` skips its body share."""

import enum
import unittest

import numpy as np

import rondel as rd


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
