import concurrent.futures
import pathlib
import tempfile

import numpy as np

import rondel as rd
from jit.onnx.tests.support import ModelTest, compiles, floats, ints, load

RESHAPE = """g (int64[rank] shape, float[n] x) => (float y) <float[1] w = {2}> {
    scaled = Mul(x, w)
    y = Reshape(scaled, shape)
}"""


class SpecializationTest(ModelTest):
    def setUp(self):
        self.program = load(RESHAPE)

    def check(self, shape, n=12, factor=2):
        self.assert_gives(self.program(ints(*shape), floats(n)), factor * floats(n).reshape(shape))

    def test_each_value_compiles_once_and_other_sizes_stay_symbolic(self):
        self.check((-1, 2))
        self.check((2, 3, 2))
        before = compiles()
        self.check((-1, 2), n=20)
        self.check((2, 3, 2))
        self.assertEqual(compiles(), before)

    def test_the_cache_drops_what_was_used_longest_ago(self):
        for size in range(1, 34):
            self.check((-1, 1))
            self.check((size,), n=size)
        before = compiles()
        self.check((-1, 1))
        self.check((33,), n=33)
        self.assertEqual(compiles(), before)
        self.check((1,), n=1)
        self.assertEqual(compiles(), before + 1)

    def test_a_bad_value_is_an_error_of_that_call_alone(self):
        with self.assertRaisesRegex(ValueError, "Reshape 'y'.*only one size may be -1"):
            self.check((-1, -1))
        with self.assertRaises(ValueError):
            self.check((5, 5))
        with self.assertRaisesRegex(TypeError, "argument 'shape'"):
            self.program(floats(2), floats(12))
        self.check((3, 4))

    def test_dims_may_fix_the_size_of_a_deciding_input(self):
        self.program = load(RESHAPE, dims={"rank": 2, "n": 12})
        self.check((3, 4))

    def test_threads_share_it(self):
        shapes = [(-1, 1), (2, -1), (3, 4), (2, 2, 3)] * 8
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(self.check, shapes))

    def test_all_see_new_weights(self):
        self.check((3, 4))
        self.program.replace_weights({"w": np.float32([5])})
        self.check((3, 4), factor=5)
        self.check((4, 3), factor=5)

    def test_run_into_on_arrays_and_tensors(self):
        for convert in (np.asarray, rd.asarray):
            out = np.empty((3, 4), np.float32)
            self.program.run_into(out, convert(ints(3, 4)), convert(floats(12)))
            np.testing.assert_array_equal(out, 2 * floats(12).reshape(3, 4))

    def test_inside_jit_it_reads_the_value(self):
        function = rd.jit(lambda shape, x: self.program(shape, x + 1)[0].sum(axis=0))
        for shape in [(3, 4), (2, 6)]:
            got = function(rd.asarray(ints(*shape)), rd.asarray(floats(12)))
            self.assert_gives((got,), (2 * floats(12) + 2).reshape(shape).sum(axis=0))

    def test_what_needs_one_graph_needs_specialize(self):
        self.assertEqual(self.program.outputs["y"].dtype, rd.float32)
        with self.assertRaisesRegex(AttributeError, "depends on the inputs' values"):
            _ = self.program.outputs["y"].shape
        one = self.program.specialize(ints(-1, 2), floats(4))
        self.assertEqual(list(one.inputs), ["x"])
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "model.rondel")
            for refused in (
                lambda: self.program.save(path),
                lambda: self.program.kernel_count,
                lambda: self.program.memory(n=2, rank=1),
                lambda: str(self.program),
            ):
                with self.assertRaisesRegex(rd.UnsupportedError, "Reshape 'y' needs .* 'shape'"):
                    refused()
            one.save(path)
            self.assert_gives(rd.load(path)(floats(6)), 2 * floats(6).reshape(3, 2))

    def test_squeeze_with_no_axes_follows_the_sizes(self):
        text = "g (float[n, 1] x) => (float y) { y = Squeeze(x) }"
        program = self.assert_as_reference(text, [floats(1, 1)], [floats(3, 1)], specializes=True)
        with self.assertRaises(ValueError):
            program.specialize(floats(3, 1))(floats(1, 1))
        self.assertFalse(load(text, dims={"n": (2, 100)}).specializes)
