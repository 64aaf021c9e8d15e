"""Saving and loading programs."""

import collections
import gc
import os
import pathlib
import tempfile
import threading
import unittest

import numpy as np

import rondel as rd

X = np.array([1, 2], np.float32)
Pair = collections.namedtuple("Pair", "first second")


class SavedTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        # Over a megabyte, so that its file is mapped.
        table = rd.asarray(np.arange(1 << 19, dtype=np.float32))
        cls.lookup = rd.compile(
            lambda i: table[i] * 2, rd.Spec((rd.Dim("n", 0, 1 << 20),), rd.int64)
        )

    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.folder / "model.rondel"

    def reloaded(self, program, **options):
        program.save(self.path, targets="x86-64-v3")
        return rd.load(self.path, **options)

    def test_keeps_the_signature_and_the_nesting(self):
        def f(x, scale=0.5):
            y = x * scale
            return {"a": (y, [y, Pair(-y, "text")]), 3: [None, True, -7, 0.25], ("k", 1): {}}

        program = rd.compile(f, rd.Spec((rd.Dim("n", 0, 9) + 1,)), float)
        loaded = self.reloaded(program)
        self.assertEqual((loaded.inputs, loaded.outputs), (program.inputs, program.outputs))
        self.assertEqual(repr(loaded(X)), repr(program(X)))
        self.assertEqual(loaded(X, scale=2)["a"][1][1].first.tolist(), [-2, -4])
        self.assertEqual(str(loaded), str(program))

    def test_refuses_a_result_that_a_file_cannot_hold(self):
        program = rd.compile(lambda x: (x, print), X)
        self.assertIs(program(X)[1], print)
        self.assertRaisesRegex(TypeError, "builtin_function", program.save, self.path)

    def test_state_goes_on_from_where_it_was_and_can_be_inlined_and_saved_again(self):
        total = rd.asarray(X)

        def add(x):
            total.assign(total + x)
            return total

        program = rd.compile(add, X)
        program(X)
        loaded = self.reloaded(program)
        self.assertEqual(loaded(X).tolist(), [3, 6])
        self.assertEqual(rd.jit(lambda x: loaded(x * 2) + 1)(X).tolist(), [6, 11])
        loaded.save(self.path)
        self.assertEqual(rd.load(self.path)(X).tolist(), [6, 12])
        self.assertEqual(total.tolist(), [2, 4])

    def test_a_loaded_program_has_its_own_generator(self):
        first, second = self.reloaded(rd.compile(lambda: rd.rand((4,)))), rd.load(self.path)
        self.assertEqual(first().tolist(), second().tolist())
        second.replace_weights({"random.seed": np.uint64(2**63 + 12345)})
        self.assertNotEqual(first().tolist(), second().tolist())

    def test_picks_the_best_code_and_compiles_nothing(self):
        self.lookup.save(self.path)
        compiles = rd.counters().compiles
        self.assertEqual(rd.load(self.path).target, self.lookup.target)
        capped = rd.load(self.path, max_target="x86-64-v3", threads=1)
        self.assertEqual((capped.target, capped(np.array([5])).tolist()), ("x86-64-v3", [10]))
        self.assertEqual(rd.counters().compiles, compiles)

    def test_holds_ptx_with_no_gpu(self):
        rd.compile(rd.negative, X).save(self.path, targets=["sm_80", "x86-64-v3"])
        self.assertIn(b".target sm_80", self.path.read_bytes())
        self.assertEqual(rd.load(self.path).target, "x86-64-v3")

    def test_a_mapped_file_may_be_saved_over_and_a_copied_one_cut_short(self):
        def is_mapped():
            return str(self.path) in pathlib.Path("/proc/self/maps").read_text()

        copied = self.reloaded(self.lookup, copy_weights=True)
        self.assertFalse(is_mapped())
        os.truncate(self.path, 0)
        mapped = self.reloaded(self.lookup)
        self.assertTrue(is_mapped())
        rd.compile(rd.negative, X).save(self.path)
        for program in (copied, mapped):
            self.assertEqual(program(np.array([-1])).tolist(), [2**20 - 2])
        del mapped, program
        gc.collect()
        self.assertFalse(is_mapped())

    def test_a_mapped_weight_that_outlives_its_program_can_be_written(self):
        table = rd.ones(1 << 19)
        loaded = [self.reloaded(rd.compile(lambda: table))]
        result = rd.jit(lambda: loaded.pop()())()
        gc.collect()
        result[0] = 5
        self.assertEqual((result[0].item(), rd.load(self.path)()[0].item()), (5, 1))

    def test_a_failed_save_leaves_the_old_file_and_nothing_else(self):
        self.path.write_text("old")
        self.path.chmod(0o600)
        self.assertRaisesRegex(ValueError, "z80", self.lookup.save, self.path, targets=["z80"])
        self.assertRaisesRegex(OSError, "No such", self.lookup.save, self.folder / "a" / "b")
        self.assertRaisesRegex(OSError, "not a regular file", self.lookup.save, self.folder)
        self.assertEqual(self.path.read_text(), "old")
        self.assertRaisesRegex(ValueError, "model.rondel.*not a saved", rd.load, self.path)
        self.lookup.save(self.path)
        self.assertEqual(list(self.folder.iterdir()), [self.path])
        self.assertEqual(self.path.stat().st_mode & 0o777, 0o600)

    def test_a_reader_never_sees_half_a_save(self):
        self.reloaded(self.lookup)
        saver = threading.Thread(target=lambda: [self.lookup.save(self.path) for _ in range(5)])
        saver.start()
        while saver.is_alive():
            self.assertEqual(rd.load(self.path)(np.array([1])).tolist(), [2])

    def test_memory_limit(self):
        memory = self.lookup.memory(n=100)
        limit = memory.weights + memory.arena + memory.outputs
        loaded = self.reloaded(self.lookup, memory_limit=limit, max_concurrency=1)
        self.assertRaisesRegex(MemoryError, f"limit of {limit}", loaded, np.zeros(101, np.int64))
        self.assertEqual(loaded(np.ones(100, np.int64)).sum().item(), 200)
        self.assertRaisesRegex(MemoryError, "weights", rd.load, self.path, memory_limit=1000)
        self.assertRaisesRegex(ValueError, "threads", rd.load, self.path, threads=-1)

    def test_a_packed_weight_leaves_memory_and_keeps_its_value(self):
        def resident_bytes():
            mapping = pathlib.Path("/proc/self/smaps").read_text().partition(str(self.path))[2]
            return int(mapping.partition("Rss:")[2].split()[0]) << 10

        weight, x = rd.ones((2048, 2048)).realize(), np.ones((8, 2048), np.float32)
        loaded = self.reloaded(rd.compile(lambda x: x @ weight, x))
        self.assertEqual(loaded.run(x).min(), 2048)
        self.assertLess(resident_bytes(), 8 << 20)
        (saved,) = loaded.weight_tensors().values()
        for value in (2, 3):
            saved += 1
            self.assertEqual(loaded.run(x).min(), 2048 * value)
            self.assertEqual(saved.numpy().min(), value)
