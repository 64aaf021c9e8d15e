import unittest
from typing import Any

import numpy as np
from onnx import TensorProto, helper

import rondel as rd
from testsuite.onnx import harness
from testsuite.onnx.examples import (
    EXAMPLES,
    SIZES,
    Example,
    data,
    floats,
    indices,
    ints,
    node,
    scalar,
    weights,
)


def load(example: Example) -> rd.Program:
    return rd.load_onnx(example.model().SerializeToString())


class ExamplesTest(unittest.TestCase):
    def test_one_compile_is_right_at_every_size(self) -> None:
        for example in EXAMPLES:
            with self.subTest(str(example)):
                random = np.random.default_rng(0)
                program = load(example)
                compiles = rd.counters().compiles
                for sizes in SIZES:
                    feeds = example.draw(random, sizes)
                    actual = harness.run(program, feeds)
                    harness.assert_close(actual, example.expected(feeds), rtol=1e-4, atol=1e-5)
                self.assertEqual(rd.counters().compiles, compiles)


class EdgesTest(unittest.TestCase):
    def test_reductions_of_nothing(self) -> None:
        identities = {"Sum": 0, "Prod": 1, "Max": -np.inf, "Min": np.inf, "LogSumExp": -np.inf}
        for name, identity in identities.items():
            program = load(node(f"Reduce{name}", 18, data("n")))
            np.testing.assert_array_equal(harness.run(program, {"x0": floats()}), [[identity]])

    def test_a_scale_is_the_fraction_that_it_stands_for(self) -> None:
        options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        program = load(node("Resize", 13, data("w"), None, floats(0.7), **options))
        (y,) = harness.run(program, {"x0": np.arange(90, dtype=np.float32)})
        np.testing.assert_array_equal(y, np.arange(63) * 10 // 7)

    def test_a_deep_stack_of_rounded_sizes_stays_simple(self) -> None:
        for options in ({"auto_pad": "SAME_UPPER"}, {"ceil_mode": 1}):
            model = node(
                "MaxPool", 12, data(1, 1, "w"), kernel_shape=[2], strides=[2], **options
            ).model()
            first = model.graph.node.pop()
            for i in range(12):
                first.input[0], first.output[0] = f"x{i}", f"x{i + 1}"
                model.graph.node.append(first)
            model.graph.output[0].name = "x12"
            x = np.arange(5000, dtype=np.float32)[None, None]
            actual = harness.run(rd.load_onnx(model.SerializeToString()), {"x0": x})
            np.testing.assert_array_equal(actual, [[[[4095, 4999]]]])

    def test_a_long_transform_and_a_large_scatter_need_no_square_matrix(self) -> None:
        count = 300_007
        x = weights(1, count, 1, dtype=np.float64)
        (y,) = harness.run(load(node("DFT", 17, data(*x.shape, dtype=np.float64))), {"x0": x})
        np.testing.assert_allclose(y[0] @ [1, 1j], np.fft.fft(x[0, :, 0]), atol=1e-8)

        where = np.random.default_rng(0).integers(0, count, count)
        add = node("ScatterElements", 16, *[indices("n", high=1)] * 3, reduction="add")
        (y,) = harness.run(load(add), {"x0": where * 0, "x1": where, "x2": where * 0 + 1})
        np.testing.assert_array_equal(y, np.bincount(where, minlength=count))

    def test_indices_that_are_one_expanded_vector(self) -> None:
        rows = data("n", "h", 3)
        for example in [
            node("GatherElements", 13, rows, indices("w", 1, high=4), axis=1),
            node(
                "ScatterElements",
                16,
                rows,
                indices("w", 1, low=-4, high=4),
                data("n", "w", 3),
                axis=1,
                reduction="add",
            ),
        ]:
            model = example.model()
            model.graph.input.append(
                helper.make_tensor_value_info("like", TensorProto.FLOAT, ["n", "w", 3])
            )
            model.graph.node[0].input[1] = "expanded"
            model.graph.node.insert(0, helper.make_node("Shape", ["like"], ["shape"]))
            model.graph.node.insert(1, helper.make_node("Expand", ["x1", "shape"], ["expanded"]))
            feeds = example.draw(np.random.default_rng(0), SIZES[0])
            actual = harness.run(
                rd.load_onnx(model.SerializeToString()), feeds | {"like": weights(2, 5, 3)}
            )
            where = np.broadcast_to(feeds["x1"], (2, 5, 3))
            gathered = [np.take_along_axis(feeds["x0"], where, 1)]
            expected = example.expected(feeds | {"x1": where}) if "x2" in feeds else gathered
            harness.assert_close(actual, expected, rtol=1e-5, atol=1e-6)

    def test_integer_products_are_exact_at_any_depth(self) -> None:
        for depth in (0, 1024, 1025, 3000, 40_000):
            # Sums near the largest that there can be, with a zero point for each row and column.
            a, b = (
                weights(2, depth, dtype=np.uint8, low=0, high=2),
                weights(depth, 3, dtype=np.int8, low=-128, high=-126),
            )
            zeros = np.uint8([255, 7]), np.int8([127, -5, 0])
            expected = (a - np.int64(zeros[0])[:, None]) @ (b - np.int64(zeros[1]))
            actual = harness.run(load(node("MatMulInteger", 10, a, b, *zeros)), {})
            np.testing.assert_array_equal(actual, [expected.astype(np.int32)])

    def test_an_index_out_of_range_is_an_error(self) -> None:
        bad = ints(3)
        for example in [
            node("GatherElements", 13, data(3), bad),
            node("GatherND", 13, data(3), bad),
            node("ScatterND", 16, data(3), bad, data(), reduction="add"),
            node("TensorScatter", 24, data(1, 4, 2), data(1, 2, 2), bad),
            node("ReverseSequence", 10, data(2, 1), bad),
            node("SoftmaxCrossEntropyLoss", 13, data(1, 3), bad),
            node("MaxUnpool", 11, data(1, 1, 1), bad[None, None], kernel_shape=[2]),
            node("RoiAlign", 16, data(1, 1, 2, 2), data(1, 4), bad),
            node("RNN", 14, data(2, 1, 1), data(1, 1, 1), data(1, 1, 1), None, np.int32(bad)),
        ]:
            with self.subTest(example.op), self.assertRaisesRegex(IndexError, "index 3"):
                harness.run(load(example), example.draw(np.random.default_rng(0), {}))

    def test_a_masked_key_stays_masked_under_a_cap(self) -> None:
        rows = data(1, 1, 3, 2)
        example = node("Attention", 23, rows, rows, rows, is_causal=1, softcap=1.0)
        feeds = example.draw(np.random.default_rng(0), {})
        (y,) = harness.run(load(example), feeds)
        np.testing.assert_allclose(y[0, 0, 0], feeds["x2"][0, 0, 0], rtol=1e-6)


class PackedIntegersTest(unittest.TestCase):
    TYPES = {"INT4": (-8, 7), "UINT4": (0, 15), "INT2": (-2, 1), "UINT2": (0, 3)}

    @staticmethod
    def packed(name: str, values: Any) -> harness.Array:
        return np.asarray(values).astype(
            helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
        )

    def test_weights_are_dequantised_by_blocks(self) -> None:
        random = np.random.default_rng(0)
        for name, (least, most) in self.TYPES.items():
            w, zero = (random.integers(least, most + 1, shape) for shape in ((5, 7), (3, 7)))
            inputs = self.packed(name, w), weights(3, 7), self.packed(name, zero)
            example = node("DequantizeLinear", 25, *inputs, axis=0, block_size=2)
            expected = (w - zero.repeat(2, 0)[:5]) * inputs[1].repeat(2, 0)[:5]
            with self.subTest(name):
                np.testing.assert_allclose(harness.run(load(example), {}), [expected], rtol=1e-6)

    def test_quantisation_saturates_at_their_own_range(self) -> None:
        x = np.arange(-20, 20, dtype=np.float32)
        for name, (least, most) in self.TYPES.items():
            model = node("QuantizeLinear", 25, data("n"), scalar(1), self.packed(name, 1)).model()
            model.graph.node.append(helper.make_node("DequantizeLinear", ["y0", "x1", "x2"], ["z"]))
            model.graph.output[0].name = "z"
            with self.subTest(name):
                actual = harness.run(rd.load_onnx(model.SerializeToString()), {"x0": x})
                np.testing.assert_array_equal(actual, [x.clip(least - 1, most - 1)])

    def test_other_operators_refuse_them(self) -> None:
        with self.assertRaisesRegex(rd.UnsupportedError, "4 bits"):
            load(node("CastLike", 25, data(2), self.packed("INT4", [1])))


class RandomTest(unittest.TestCase):
    def test_draws_are_fresh_and_have_the_right_moments(self) -> None:
        count = 40_000
        chances = np.full(count, 0.2, np.float32)
        logs = np.log(floats(0.25, 0.75))[None]
        for example, mean, variance in [
            (node("RandomUniform", 11, shape=[count], low=1.0, high=4.0), 2.5, 0.75),
            (node("RandomUniformLike", 11, chances), 0.5, 1 / 12),
            (node("RandomNormal", 11, shape=[count], mean=3.0, scale=0.5), 3, 0.25),
            (node("RandomNormalLike", 11, chances), 0, 1),
            (node("Bernoulli", 15, chances), 0.2, 0.16),
            (node("Multinomial", 11, logs, sample_size=count), 0.75, 0.1875),
            (node("Dropout", 13, chances * 5, scalar(0.2), scalar(True, np.bool_)), 1, 0.25),
        ]:
            with self.subTest(example.op):
                rd.manual_seed(0)
                program = load(example)
                (first,), (second,) = harness.run(program, {}), harness.run(program, {})
                self.assertFalse(np.array_equal(first, second))
                np.testing.assert_allclose([first.mean(), first.var()], [mean, variance], atol=0.03)
