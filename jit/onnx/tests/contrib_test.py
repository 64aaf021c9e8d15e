"""The com.microsoft operators, against their definitions in NumPy."""

import math

import numpy as np
from onnx import helper, numpy_helper

from jit.onnx.tests.support import ModelTest, load


def normal(*shape, generator=np.random.default_rng(0)):  # noqa: B008
    return generator.standard_normal(shape).astype(np.float32)


def model_of(op, inputs, outputs, **attributes):
    """One node. An input is an array or None, and an output says whether it is wanted."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    results = [f"y{i}" if wanted else "" for i, wanted in enumerate(outputs)]
    domain = "" if op == "SimplifiedLayerNormalization" else "com.microsoft"
    node = helper.make_node(op, names, results, domain=domain, **attributes)
    tensors = [numpy_helper.from_array(x, n) for x, n in zip(inputs, names, strict=True) if n]
    infos = [helper.make_empty_tensor_value_info(name) for name in results if name]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], "g", [], infos, tensors)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def rms(x, weight):
    return x / np.sqrt((x * x).mean(-1, keepdims=True)) * weight


def layer_norm(x, weight, bias):
    return rms(x - x.mean(-1, keepdims=True), weight) + bias


def heads(x, count):
    return x.reshape(*x.shape[:2], count, -1).swapaxes(1, 2)


def side_by_side(x):
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)


def attend(q, k, v, visible):
    weights = np.exp(q @ k.swapaxes(2, 3) / math.sqrt(q.shape[-1])) * visible
    return side_by_side(weights / weights.sum(-1, keepdims=True) @ v)


def rotate(x, positions, cos, sin, interleaved=False):
    half = cos.shape[1]
    pairs = (
        np.s_[0 : 2 * half : 2, 1 : 2 * half : 2] if interleaved else np.s_[:half, half : 2 * half]
    )
    turned = (x[..., pairs[0]] + 1j * x[..., pairs[1]]) * (cos + 1j * sin)[positions][:, None]
    y = x.copy()
    y[..., pairs[0]], y[..., pairs[1]] = turned.real, turned.imag
    return y


class ContribTest(ModelTest):
    def check(self, op, inputs, expected, **attributes):
        model = model_of(op, inputs, [y is not None for y in expected], **attributes)
        self.assert_gives(load(model)(), *(y for y in expected if y is not None))

    def test_activations(self):
        x, bias = normal(2, 4), normal(4)
        y = x + bias
        exact = y / 2 * (1 + np.float32(np.vectorize(math.erf)(y / math.sqrt(2))))
        self.check("Gelu", [y], [exact])
        self.check("BiasGelu", [x, bias], [exact])
        fast = y / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y**3)))
        self.check("FastGelu", [x, bias], [fast])
        self.check("QuickGelu", [x], [x / (1 + np.exp(-1.5 * x))], alpha=1.5)

    def test_norms(self):
        x, skip, (gamma, beta, bias) = normal(2, 3, 4), normal(1, 3, 4), normal(3, 4)
        total = x + skip + bias
        self.check("SimplifiedLayerNormalization", [x, gamma], [rms(x, gamma)], epsilon=1e-12)
        results = [layer_norm(total, gamma, beta), None, None, total]
        self.check("SkipLayerNormalization", [x, skip, gamma, beta, bias], results)
        results[0] = rms(total, gamma)
        self.check("SkipSimplifiedLayerNormalization", [x, skip, gamma, bias], results)

    def test_embeddings(self):
        ids, segments, mask = np.int32([[[4, 1], [0, 2]], [[0, 1], [1, 1]], [[1, 1], [1, 0]]])
        (words, places, kinds), (gamma, beta) = normal(3, 5, 4), normal(2, 4)
        y = layer_norm(words[ids] + places[:2] + kinds[segments], gamma, beta)
        inputs = [ids, segments, words, places, kinds, gamma, beta, mask]
        self.check("EmbedLayerNormalization", inputs, [y, np.int32([2, 1])])

    def test_fused_product(self):
        a, b = normal(3, 2, 4), normal(5, 2, 4)
        y = a.transpose(1, 0, 2) @ b.transpose(1, 2, 0) * 0.5
        self.check("FusedMatMul", [a, b], [y], alpha=0.5, transBatchA=1, transBatchB=1, transB=1)

    def test_product_with_packed_weights(self):
        generator = np.random.default_rng(1)
        numbers = generator.integers(0, 16, (2, 3, 16), np.uint8)
        zeros = generator.integers(0, 16, (2, 4), np.uint8)
        packed, packed_zeros = (x[..., ::2] | x[..., 1::2] << 4 for x in (numbers, zeros))
        x, scales = normal(3, 40), normal(2, 3) / 16
        for given, zero in [(None, 8), (packed_zeros, zeros[:, :3, None])]:
            weight = ((np.float32(numbers) - zero) * scales[..., None]).reshape(2, 48)[:, :40]
            inputs = [x, packed, scales, given]
            self.check("MatMulNBits", inputs, [x @ weight.T], K=40, N=2, bits=4, block_size=16)

    def test_attention_with_lengths_or_a_past(self):
        x, weight, bias = normal(2, 3, 4), normal(4, 12) / 2, normal(12)
        q, k, v = (heads(part, 2) for part in np.split(x @ weight + bias, 3, -1))
        lengths = np.int32([3, 2])
        y = attend(q, k, v, np.arange(3) < lengths[:, None, None, None])
        self.check("Attention", [x, weight, bias, lengths], [y], num_heads=2)
        past = normal(2, 2, 2, 1, 2)
        present = np.concatenate([past, [k, v]], 3)
        results = [attend(q, *present, np.tri(3, 4, 1, bool)), present]
        self.check(
            "Attention", [x, weight, bias, None, past], results, num_heads=2, unidirectional=1
        )

    def test_multi_head_attention(self):
        qkv, bias, past = normal(3, 2, 1, 4), normal(3, 4), normal(2, 2, 2, 2, 2)
        q, k, v = (heads(x, 2) for x in qkv + bias[:, None, None])
        present, mask = np.concatenate([past, [k, v]], 3), np.int32([[1, 1, 1], [0, 1, 1]])
        y = attend(q, *present, mask[:, None, None] > 0)
        inputs = [*qkv, bias.ravel(), mask, None, *past]
        self.check("MultiHeadAttention", inputs, [y, *present], num_heads=2)

    def test_rotary_embedding(self):
        x, tables, positions = normal(2, 2, 12), normal(2, 9, 2), np.int64([[3, 4], [0, 8]])
        options = {"num_heads": 2, "rotary_embedding_dim": 4}
        y = side_by_side(rotate(heads(x, 2), positions, *tables, interleaved=True))
        self.check("RotaryEmbedding", [x, positions, *tables], [y], interleaved=1, **options)
        x = normal(1, 3, 2, 4)
        self.check(
            "RotaryEmbedding", [x, np.int64([3]), *tables], [rotate(x, positions[:1], *tables)]
        )

    def test_grouped_queries(self):
        tables = normal(2, 9, 8) / 2
        for batch, old, new, window in [(2, 0, 3, -1), (2, 4, 1, -1), (1, 2, 3, 2)]:
            packed, past = normal(batch, new, 64), normal(2, batch, 1, old, 16)
            q, k, v = np.split(heads(packed, 4), [2, 3], 1)
            q, k = (rotate(x, np.arange(old, old + new)[None], *tables) for x in (q, k))
            present = np.concatenate([past, [k, v]], 3)
            visible = np.tri(new, old + new, old, bool)
            if window > 0:
                visible &= ~np.tri(new, old + new, old - window, bool)
            last, total = np.full(batch, old + new - 1, np.int32), np.array(old + new, np.int32)
            self.check(
                "GroupQueryAttention",
                [packed, None, None, *past, last, total, *tables],
                [attend(q, *present, visible), *present],
                num_heads=2,
                kv_num_heads=1,
                do_rotary=1,
                local_window_size=window,
            )
