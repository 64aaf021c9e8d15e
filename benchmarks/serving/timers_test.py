"""Each timer runs a saved program of several dtypes and outputs."""

import contextlib
import tempfile
import unittest
from pathlib import Path

import numpy as np

import rondel as rd
from benchmarks.serving import timers


class TimersTest(unittest.TestCase):
    def test_each_form_gives_the_outputs_of_its_timed_calls(self):
        x, ids = np.arange(6, dtype=np.float32).reshape(2, 3), np.array([2, 0])
        flag = np.array(True)
        model = Path(self.enterContext(tempfile.TemporaryDirectory()), "model.rondel")
        program = rd.compile(lambda x, ids, flag: (x * 2, rd.where(flag, ids + 1, 0)), x, ids, flag)
        program.save(model)
        garbage = {}
        for name, command in timers.RONDEL.items():
            timer = timers.Timer(command, model, 1, [x, ids, flag])
            with self.subTest(name), contextlib.closing(timer):
                seconds, garbage[name] = timer.take_turn(0)
                self.assertGreater(seconds, 0)
                np.testing.assert_equal(timer.finish([x, ids]), [x * 2, ids + 1])
        self.assertGreater(garbage["Java, `run`"], x.nbytes)
