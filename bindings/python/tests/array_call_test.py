"""Calls from NumPy arrays, which take native paths that must behave as the general one does."""

import os
import resource
import subprocess
import sys
import threading
import unittest

import numpy as np

import rondel as rd

N = rd.Dim("n", 0, 1 << 26)
X = np.array([1, 2, 3], np.float32)
DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
# Around the limits of an inline buffer, of a read in one call, and of recycling.
LENGTHS = 0, 1, 16, 17, 128, 129, 1024, 1025, 8191, 8192, 300_000


def scale(x, by=2.0):
    return {"scaled": x * by, "parts": (x.sum(), "plain")}


class ArrayCallTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.program = rd.compile(scale, rd.Spec((N,)), rd.Scalar(rd.float32, default=2.0))
        cls.double = rd.compile(lambda x: x * 2, rd.Spec((N,)))

    def ways(self):
        jitted = rd.jit(lambda x: x * 2, dynamic={"x": {0: "n"}})
        return self.double.run, lambda x: self.double(x).numpy(), lambda x: jitted(x).numpy()

    def test_run_gives_arrays_in_the_structure_of_the_result(self):
        strided, misaligned = (
            np.repeat(X, 2)[::2],
            np.frombuffer(b"." + X.tobytes(), "f4", offset=1),
        )
        for x in (X, strided, misaligned, X.astype(">f4"), X.tolist(), rd.asarray(X)):
            for result in (self.program.run(x, 3), self.program.run(by=3.0, x=x)):
                self.assertIs(type(result["scaled"]), np.ndarray)
                self.assertEqual(result["scaled"].tolist(), [3, 6, 9])
                self.assertEqual(result["parts"], (np.array(6, np.float32), "plain"))
            self.assertEqual(self.program.run(x)["scaled"].tolist(), [2, 4, 6])
            self.assertEqual(self.program(x)["scaled"].tolist(), [2, 4, 6])

    def test_tuples_lists_and_many_outputs(self):
        for kind, count in (tuple, 1), (list, 2), (tuple, 64), (tuple, 65):
            program = rd.compile(lambda x, k=kind, n=count: k(x + i for i in range(n)), X)
            for result in (program.run(X), program(X)):
                self.assertIs(type(result), kind)
                self.assertEqual([y.tolist()[0] for y in result], list(range(1, count + 1)))

    def test_every_dtype(self):
        for dtype in DTYPES:
            x = np.array([[0, 1, 5], [7, 0, 2]]).astype(dtype)
            program = rd.compile(lambda x: x.T, x)
            for y in (program.run(x), program(x).numpy()):
                np.testing.assert_array_equal(y, x.T, strict=True)
        narrow = rd.compile(lambda x: rd.astype(x / 4, rd.bfloat16), X)
        for y in (narrow.run(X), narrow(X).numpy()):
            np.testing.assert_array_equal(y, X / 4, strict=True)

    def test_any_byte_but_zero_is_true(self):
        flags = np.array([0, 1, 2, 255], np.uint8).view(bool)
        program = rd.compile(lambda x: (x, rd.astype(x, rd.int32)), flags)
        for outputs in (program(flags), program.run(flags)):
            same, counted = map(np.asarray, outputs)
            self.assertEqual((same.tolist(), counted.tolist()), ([0, 1, 1, 1], [0, 1, 1, 1]))

    def test_errors_are_those_of_a_call_on_tensors(self):
        def error_of(call, *args):
            with self.assertRaises(rd.Error) as caught:
                call(*args)
            return type(caught.exception), str(caught.exception)

        take = rd.compile(lambda x, i: x[i], rd.Spec((rd.Dim("n", 1, 4),)), np.array([0]))
        index = np.array([1])
        for args in (
            (X.astype(np.float64), index),
            (X[None], index),
            (np.tile(X, 2), index),
            (X, 1),
            (X,),
            (X, index, X),
            (X, index + 7),
        ):
            tensors = [rd.asarray(x) if isinstance(x, np.ndarray) else x for x in args]
            with self.subTest(args=args):
                self.assertEqual(error_of(take, *args), error_of(take, *tensors))
                self.assertEqual(error_of(take.run, *args), error_of(take, *tensors))
        self.assertEqual((take.run(X, index).item(), take(X, index).item()), (2, 2))

    def test_the_caller_owns_each_output(self):
        for way in self.ways():
            for length in LENGTHS:
                x = np.zeros(length, np.float32)
                kept = []
                for i in range(4):
                    x.fill(i)
                    way(x).fill(-1)
                    kept.append(way(x))
                for i, y in enumerate(kept):
                    np.testing.assert_array_equal(y, np.full(length, 2 * i, "f4"), strict=True)
                    self.assertTrue(y.flags.owndata and y.flags.carray)

    def test_a_result_shares_nothing_with_an_input_or_a_read(self):
        same = rd.compile(lambda x: x, rd.Spec((N,)))
        for length in LENGTHS[1:]:
            x = np.ones(length, np.float32)
            references = sys.getrefcount(x)
            tensor, array = same(x), same.run(x)
            x.fill(5)
            tensor.numpy().fill(7)
            self.assertEqual((tensor.numpy().max(), array.max()), (1, 1))
            tensor += 1
            self.assertEqual((tensor.numpy().min(), x.max()), (2, 5))
            self.assertEqual(sys.getrefcount(x), references)

    def test_a_large_output_can_be_resized(self):
        y = self.double.run(np.ones(100_000, np.float32))
        y.resize(200_001, refcheck=False)
        self.assertEqual(y.sum(), 200_000)

    def test_state_and_writable_arrays(self):
        total = rd.zeros((3,))

        def step(cache, x):
            cache += x
            total.assign(total + 1)
            return cache + total

        program, cache = rd.compile(step, rd.Spec((3,), writable=True), X), np.zeros(3, np.float32)
        self.assertEqual([program.run(cache, X)[2] for _ in range(2)], [4, 8])
        self.assertEqual((cache.tolist(), total.tolist()), ([2, 4, 6], [2, 2, 2]))

    def test_a_call_on_arrays_inside_a_capture_is_inlined(self):
        outer = rd.compile(lambda y: self.double(X) + y, X)
        self.assertEqual(outer(X).tolist(), [3, 6, 9])
        x = X.copy()
        for call in (self.double, self.double.run):
            jitted = rd.jit(lambda y, call=call: y + call(x))
            for i in range(4):
                x.fill(i)
                self.assertEqual(jitted(X).tolist(), (X + 2 * i).tolist())

    def test_reading_a_computed_tensor_is_still_a_graph_break(self):
        ready = self.double(X)
        with self.assertRaises(rd.JitError):
            rd.compile(lambda y: y + float(ready.numpy()[0]), X)

    def test_recycled_memory_is_not_live(self):
        x = np.ones(1 << 20, np.float32)
        self.double(x)
        before = rd.counters()
        y = self.double(x)
        self.assertEqual(rd.counters().bytes_live - before.bytes_live, x.nbytes)
        del y
        self.double.run(x)
        after = rd.counters()
        self.assertEqual(after.bytes_live, before.bytes_live)
        self.assertEqual(after.handles_live, before.handles_live)

    def test_large_outputs_stop_faulting_and_little_is_kept(self):
        def faults():
            return resource.getrusage(resource.RUSAGE_SELF).ru_minflt

        def resident():
            with open("/proc/self/statm") as sizes:
                return int(sizes.read().split()[1]) * resource.getpagesize()

        x = np.ones(10 << 20, np.float32)  # Over the most that malloc ever keeps.
        for call in (self.double.run, self.double):
            call(x)
            before = faults()
            for _ in range(10):
                call(x)
            self.assertLess(faults() - before, 50)
        self.double.free_intermediates()
        before = resident()
        kept = [self.double.run(x) for _ in range(6)]
        del kept
        self.assertTrue(x.nbytes <= resident() - before <= 136 << 20)
        self.double.free_intermediates()
        self.assertLess(resident() - before, x.nbytes / 2)

    def test_a_new_process_reuses_one_block_at_any_size(self):
        script = """if True:
            import numpy as np, rondel as rd
            double = rd.compile(lambda x: x * 2, rd.Spec((rd.Dim("n", 0, 1 << 26),)))
            for kibibytes in (32, 130, 2000, 2048, 3072, 4096, 6144):
                x = np.ones(kibibytes << 8, np.float32)
                print(len({double.run(x).ctypes.data for _ in range(5)}))
        """
        # With this, each block is a mapping of its own, whose unused end malloc cannot trim.
        environment = os.environ | {"MALLOC_MMAP_THRESHOLD_": "16384"}
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)
        printed = subprocess.check_output([sys.executable, "-c", script], env=environment)
        self.assertEqual(printed.split(), [b"1"] * 7)

    def test_threads_get_their_own_outputs(self):
        wrong = []

        def work(value):
            x = np.full(20_000, value, np.float32)
            for way in self.ways():
                wrong.extend(value for _ in range(50) if (way(x) != 2 * value).any())

        threads = [threading.Thread(target=work, args=(i,)) for i in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(wrong, [])
