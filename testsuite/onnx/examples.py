"""Single nodes with what the package's own cases lack: old opsets, symbolic sizes, rare options.

Results come from onnx.reference. Where that lacks a feature or an old meaning, an example has a
formula of its own.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from testsuite.onnx.harness import Array

# Every example runs at each of these.
SIZES = [{"n": 2, "h": 7, "w": 5}, {"n": 1, "h": 4, "w": 10}, {"n": 3, "h": 9, "w": 6}]


@dataclasses.dataclass(frozen=True)
class Data:
    """An input of the model, whose elements are uniform in a range. A size may be a symbol."""

    shape: tuple[int | str, ...]
    dtype: Any = np.float32
    low: float = -2
    high: float = 2

    def draw(self, random: np.random.Generator, sizes: Mapping[Any, int]) -> Array:
        shape = [sizes.get(size, size) for size in self.shape]
        values = random.uniform(self.low, self.high, shape)
        return np.asarray(
            values if np.dtype(self.dtype).kind == "f" else np.floor(values), self.dtype
        )


@dataclasses.dataclass
class Example:
    op: str
    opset: int
    # An array is an initializer.
    inputs: tuple[Data | Array | None, ...]
    attributes: dict[str, Any]
    outputs: int = 1
    formula: Callable[..., Any] | None = None

    def __str__(self) -> str:
        return f"{self.op}-{self.opset} {self.attributes}"

    def model(self) -> onnx.ModelProto:
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.inputs)]
        named = list(zip(names, self.inputs, strict=True))
        results = [f"y{i}" for i in range(self.outputs)]
        graph = helper.make_graph(
            [helper.make_node(self.op, names, results, **self.attributes)],
            self.op,
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(np.dtype(x.dtype)), x.shape
                )
                for name, x in named
                if isinstance(x, Data)
            ],
            [helper.make_empty_tensor_value_info(name) for name in results],
            [numpy_helper.from_array(x, name) for name, x in named if isinstance(x, np.ndarray)],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)])

    def draw(self, random: np.random.Generator, sizes: Mapping[str, int]) -> dict[str, Array]:
        data = {f"x{i}": x for i, x in enumerate(self.inputs) if isinstance(x, Data)}
        return {name: x.draw(random, sizes) for name, x in data.items()}

    def expected(self, feeds: dict[str, Array]) -> list[Array]:
        if self.formula is None:
            results = ReferenceEvaluator(self.model()).run(None, feeds)
        else:
            results = self.formula(*[feeds.get(f"x{i}", x) for i, x in enumerate(self.inputs)])
        return [np.asarray(y) for y in (results if isinstance(results, list) else [results])]


def node(op: str, opset: int, *inputs: Data | Array | None, **attributes: Any) -> Example:
    outputs, formula = attributes.pop("outputs", 1), attributes.pop("formula", None)
    return Example(op, opset, inputs, attributes, outputs, formula)


def data(*shape: int | str, **options: Any) -> Data:
    return Data(shape, **options)


def indices(*shape: int | str, low: int = 0, high: int) -> Data:
    return Data(shape, np.int64, low, high)


def weights(*shape: int, **options: Any) -> Array:
    return Data(shape, **options).draw(np.random.default_rng(shape), {})


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def floats(*values: float) -> Array:
    return np.array(values, np.float32)


def scalar(value: float, dtype: Any = np.float32) -> Array:
    return np.array(value, dtype)


def reference(op: str, opset: int, *inputs: Array | None, **attributes: Any) -> list[Array]:
    return node(op, opset, *inputs, **attributes).expected({})


def flattened(op: str, axis: int) -> Callable[[Array], Array]:
    def formula(x: Array) -> Array:
        return reference(op, 13, x.reshape(*x.shape[:axis], -1))[0].reshape(x.shape)

    return formula


def transposed_by_groups(x: Array, w: Array) -> Array:
    parts = zip(np.split(x, 2, axis=1), np.split(w, 2), strict=True)
    return np.concatenate([reference("ConvTranspose", 11, *p, strides=[2, 3])[0] for p in parts], 1)


def normalized_by_groups(x: Array, scale: Array, bias: Array) -> Array:
    grouped = x.reshape(len(x), len(scale), -1)
    return reference("InstanceNormalization", 6, grouped, scale, bias)[0].reshape(x.shape)


def local_response(x: Array) -> Array:
    squares = np.pad(x * x, [(0, 0), (1, 2), (0, 0)])
    sums = np.lib.stride_tricks.sliding_window_view(squares, 4, axis=1).sum(-1)
    return x / (1 + 0.5 / 4 * sums) ** 0.75


def largest_with_positions(x: Array) -> list[Array]:
    def windows(whole: Array) -> Array:
        view = np.lib.stride_tricks.sliding_window_view(whole, (2, 3), axis=(2, 3))
        return view.reshape(*view.shape[:4], 6)

    choice = windows(x).argmax(-1, keepdims=True)
    positions = np.take_along_axis(windows(np.arange(x.size).reshape(x.shape)), choice, -1)
    return [windows(x).max(-1), positions[..., 0]]


def both_ways(op: str, outputs: int, **attributes: Any) -> Callable[..., list[Array]]:
    """Runs each sequence by itself, cut to its length, forward and then reversed."""

    def formula(x: Array, w: Array, r: Array, b: Array, lengths: Array) -> list[Array]:
        hidden = r.shape[2]
        y = np.zeros((len(x), 2, len(lengths), hidden), x.dtype)
        last = np.zeros(y.shape[1:], x.dtype)
        for i, length in enumerate(lengths):
            for side, step in enumerate((1, -1)):
                parameters = [p[side : side + 1] for p in (w, r, b)]
                sequence = x[:length, i : i + 1][::step]
                (h,) = reference(op, 14, sequence, *parameters, hidden_size=hidden, **attributes)
                y[:length, side, i], last[side, i] = h[::step, 0, 0], h[-1, 0, 0]
        return [y, last][:outputs]

    return formula


def recurrent(op: str, gates: int, **attributes: Any) -> list[Example]:
    def layer(sides: int) -> list[Any]:
        shapes = [(sides, 3 * gates, 4), (sides, 3 * gates, 3), (sides, 6 * gates)]
        return [data("h", "n", 4), *[weights(*shape) / 2 for shape in shapes]]

    lengths = Data(("n",), np.int32, 1, 5)
    formula = both_ways(op, 2, **attributes)
    attributes |= {"hidden_size": 3, "outputs": 2}
    return [
        node(op, 14, *layer(1), None, data(1, "n", 3), **attributes),
        node(op, 7, *layer(2), lengths, direction="bidirectional", formula=formula, **attributes),
    ]


ROWS = data("n", "h", 3)
IMAGES = data("n", 4, "h", "w")
BYTES = Data(("n", 4, "h", "w"), np.uint8, 0, 256)
WHOLE = Data(("n", "h"), np.int32, -9, 10)
CHANNELS = [weights(4), weights(4) + 1, weights(4) - 1, weights(4) ** 2]
FILTERS = weights(6, 4, 3, 2)
QUANTUM = (scalar(1 / 64), scalar(120, np.uint8))
HEADS = data("n", 2, "w", 4)

EXAMPLES = [
    # Element by element.
    node("Add", 7, ROWS, data("h", 1)),
    node("Div", 13, WHOLE, scalar(-4, np.int32)),
    node("Mod", 10, WHOLE, scalar(-4, np.int32), fmod=1),
    node("Pow", 7, ROWS, scalar(3)),
    node("Sum", 8, ROWS, data("h", 1), data(3)),
    node("Clip", 6, ROWS, min=-1.0, max=0.5),
    node("Clip", 11, ROWS, None, data()),
    node("Where", 9, Data(("h", 1), np.bool_, 0, 2), ROWS, data()),
    node("PRelu", 9, IMAGES, weights(4, 1, 1)),
    node("Selu", 6, ROWS),
    node("Dropout", 7, ROWS, ratio=0.3, formula=lambda x: x),
    node("Softmax", 11, ROWS, formula=flattened("Softmax", 1)),
    node("LogSoftmax", 11, IMAGES, axis=-2, formula=flattened("LogSoftmax", 2)),
    node("Hardmax", 11, ROWS, formula=flattened("Hardmax", 1)),
    node("Softmax", 13, ROWS, axis=1),
    # Reductions.
    node("ReduceSum", 11, ROWS, axes=[-2], keepdims=0),
    node("ReduceSum", 13, WHOLE, ints(0)),
    node("ReduceMean", 13, ROWS, axes=[0, 1]),
    node("ReduceMean", 18, WHOLE, ints(1), formula=lambda x, _: np.int32(x.mean(1, keepdims=True))),
    node("ReduceMax", 12, BYTES),
    node("ReduceL1", 18, ROWS, noop_with_empty_axes=1, formula=np.abs),
    node("ReduceLogSumExp", 11, data("n", "h", low=100, high=200), axes=[1]),
    node("ArgMin", 12, WHOLE, axis=1, select_last_index=1),
    node(
        "TopK",
        9,
        ROWS,
        k=2,
        axis=1,
        outputs=2,
        formula=lambda x: reference("TopK", 11, x, ints(2), axis=1, outputs=2),
    ),
    node("TopK", 11, ROWS, ints(3), axis=1, largest=0, outputs=2),
    node("CumSum", 11, ROWS, scalar(1, np.int32), reverse=1, exclusive=1),
    # Matrices.
    node("Gemm", 7, data(3, "n"), weights(5, 3), data("n", 1), transA=1, transB=1, alpha=0.5),
    node("MatMul", 9, data("n", "h", "w"), data("w")),
    node("Einsum", 12, data("n", "h", 3), data("n", "w", 3), equation="...qd,...kd->...qk"),
    node("Einsum", 12, data("h", "h", "w"), data("w", 2), data(1, "n"), equation="iij,jk,kA"),
    node("Det", 11, data("n", "w", "w", dtype=np.float64)),
    node("Trilu", 14, IMAGES, indices(low=-2, high=3), upper=0),
    node("EyeLike", 9, WHOLE, k=1),
    # Windows.
    node("Conv", 11, data("n", 4, "h"), weights(6, 2, 3), weights(6), group=2, pads=[2, 1]),
    node("Conv", 11, IMAGES, FILTERS, strides=[2, 1], dilations=[1, 2], pads=[1, 0, 2, 1]),
    node("Conv", 11, data("n", 2, "w", "h", 3), weights(4, 2, 2, 3, 2), strides=[2, 1, 1]),
    node("ConvTranspose", 11, IMAGES, weights(4, 3, 4, 2), strides=[2, 3], pads=[1, 0, 2, 1]),
    node("ConvTranspose", 11, data("n", 2, "h"), weights(2, 3, 3), strides=[3], dilations=[2]),
    node(
        "ConvTranspose",
        11,
        IMAGES,
        weights(4, 3, 3, 3),
        strides=[2, 3],
        group=2,
        formula=transposed_by_groups,
    ),
    node(
        "ConvTranspose",
        11,
        data("n", 1, 1, 1),
        weights(1, 2, 3, 3),
        strides=[30_000] * 2,
        formula=lambda x, w: x * w,
    ),
    node("MaxPool", 10, IMAGES, kernel_shape=[3, 2], strides=[2, 2], ceil_mode=1),
    node("MaxPool", 8, IMAGES, kernel_shape=[2, 3], outputs=2, formula=largest_with_positions),
    node("AveragePool", 7, IMAGES, kernel_shape=[3, 3], pads=[1, 0, 1, 2]),
    node("AveragePool", 11, IMAGES, kernel_shape=[3, 2], strides=[2, 2], auto_pad="SAME_LOWER"),
    node("LpPool", 11, data("n", 2, "h"), kernel_shape=[3], p=3),
    node("GlobalAveragePool", 7, IMAGES),
    node("GlobalLpPool", 7, ROWS, formula=lambda x: np.linalg.norm(x, axis=2, keepdims=True)),
    node("MaxUnpool", 11, data(1, 1, 3), ints(1, 2, 5)[None, None], kernel_shape=[2], strides=[2]),
    node("Col2Im", 18, data("n", 12, 9), ints(5, 7), ints(2, 3), strides=[2, 2], pads=[1, 0, 0, 0]),
    # Normalisations and attention.
    node(
        "BatchNormalization",
        7,
        IMAGES,
        *CHANNELS,
        spatial=1,
        formula=lambda *x: reference("BatchNormalization", 15, *x),
    ),
    node("InstanceNormalization", 7, IMAGES, *CHANNELS[:2]),
    node("GroupNormalization", 21, IMAGES, *CHANNELS[:2], num_groups=2),
    node(
        "GroupNormalization",
        18,
        IMAGES,
        floats(2, 3),
        floats(4, 5),
        num_groups=2,
        formula=normalized_by_groups,
    ),
    node("LayerNormalization", 17, ROWS, data("h", 3), weights(3), axis=1, outputs=3),
    node("RMSNormalization", 23, ROWS, weights(3)),
    node("LRN", 7, data("n", "h", "w"), size=4, alpha=0.5, formula=local_response),
    node(
        "LpNormalization", 7, ROWS, p=1, axis=1, formula=lambda x: x / abs(x).sum(1, keepdims=True)
    ),
    node("Attention", 23, data("n", 4, "h", 4), HEADS, HEADS, is_causal=1),
    node(
        "Attention",
        23,
        *[data("n", "h", 8)] * 3,
        None,
        HEADS,
        HEADS,
        is_causal=1,
        q_num_heads=2,
        kv_num_heads=2,
        outputs=3,
    ),
    node("Attention", 23, data("n", 4, "h", 4), HEADS, HEADS, data("h", "w"), softcap=2.0),
    node(
        "RotaryEmbedding", 23, HEADS, weights(9, 2), weights(9, 2)[::-1], indices("n", "w", high=9)
    ),
    *recurrent("RNN", 1),
    *recurrent("GRU", 3),
    *recurrent("GRU", 3, linear_before_reset=1),
    *recurrent("LSTM", 4),
    # Indices.
    node(
        "GatherElements",
        11,
        ROWS,
        indices("n", "w", 3, low=-4, high=4),
        axis=1,
        formula=lambda x, i: np.take_along_axis(x, i, 1),
    ),
    node("GatherND", 11, IMAGES, indices("w", 2, low=-1, high=1)),
    node("GatherND", 12, ROWS, indices("n", "w", 1, high=4), batch_dims=1),
    node("ScatterElements", 11, ROWS, indices("n", 1, 2, high=4), data("n", 1, 2), axis=1),
    node(
        "ScatterElements",
        18,
        ROWS,
        indices("n", "w", 3, high=4),
        data("n", "w", 3),
        axis=1,
        reduction="max",
    ),
    node(
        "ScatterND",
        16,
        data("h", "n"),
        indices("w", 9, 1, low=-4, high=4),
        data("w", 9, "n"),
        reduction="add",
    ),
    node("TensorScatter", 24, ROWS, data("n", 3, 3), indices("n", high=20), mode="circular"),
    node("OneHot", 11, indices("n", "h", low=-5, high=5), scalar(5), floats(-1, 3), axis=1),
    node("ReverseSequence", 10, ROWS, indices("n", low=1, high=5), batch_axis=0, time_axis=1),
    node(
        "NegativeLogLikelihoodLoss",
        12,
        data("n", 3, "h"),
        indices("n", "h", high=3),
        CHANNELS[3][:3],
        ignore_index=1,
    ),
    # Layout.
    node("Pad", 7, ROWS, pads=[0, 1, 2, 1, 0, 3], value=1.5),
    node(
        "Pad",
        11,
        ROWS,
        ints(0, -1, 2, 0, 2, -1),
        formula=lambda x, _: np.pad(x[:, 1:, :-1], [(0, 0), (0, 2), (2, 0)]),
    ),
    *[
        node("Pad", 19, IMAGES, ints(3, 11, 9, 0), None, ints(2, -1), mode=mode)
        for mode in ("reflect", "edge", "wrap")
    ],
    node("CenterCropPad", 18, IMAGES, ints(7, 7), axes=[2, 3]),
    node("DepthToSpace", 11, IMAGES, blocksize=2, mode="CRD"),
    node("SpaceToDepth", 7, data("n", "h", 4, 6), blocksize=2),
    # Resampling.
    node(
        "Upsample",
        7,
        IMAGES,
        scales=[1.0, 1.0, 2.0, 3.0],
        formula=lambda x: x.repeat(2, 2).repeat(3, 3),
    ),
    node(
        "Resize",
        10,
        data("h", "w"),
        floats(1.5, 2),
        mode="linear",
        formula=lambda x, scales: reference(
            "Resize",
            13,
            x,
            None,
            scales,
            mode="linear",
            coordinate_transformation_mode="asymmetric",
        ),
    ),
    node(
        "Resize",
        11,
        data("h", "w"),
        floats(),
        floats(),
        ints(8, 16),
        mode="cubic",
        formula=lambda x, *rest: reference("Resize", 13, x, None, None, rest[2], mode="cubic"),
    ),
    node("Resize", 13, data("h", "w"), None, floats(3, 0.75)),
    node(
        "Resize",
        13,
        data("h", "w"),
        None,
        None,
        ints(5, 12),
        mode="linear",
        coordinate_transformation_mode="align_corners",
    ),
    node(
        "Resize",
        18,
        data("n", "h", "w"),
        None,
        None,
        ints(2, 8),
        axes=[1, 2],
        mode="linear",
        antialias=1,
    ),
    node(
        "GridSample",
        20,
        data("n", 2, "h", "w"),
        data("n", "w", 2, 2),
        mode="cubic",
        padding_mode="reflection",
    ),
    node(
        "GridSample",
        16,
        data("n", 2, "h", "w"),
        data("n", 3, "h", 2),
        mode="bilinear",
        formula=lambda x, grid: reference("GridSample", 20, x, grid),
    ),
    node("AffineGrid", 20, data(2, 2, 3), ints(2, 1, 3, 4)),
    node(
        "RoiAlign",
        16,
        IMAGES,
        floats(0, 1, 4, 9, 1.5, 0, 2, 3).reshape(2, 4),
        ints(0, 0),
        output_height=2,
        output_width=3,
    ),
    node("DeformConv", 19, data("n", 2, 3, 4), weights(2, 2, 2, 2), data("n", 8, 2, 3)),
    # Signals: lengths that are direct, that factor, and that are prime.
    *[node("DFT", 17, data("n", length, 2, dtype=np.float64)) for length in (12, 400, 134, 257)],
    node(
        "DFT", 20, data("n", "h", 2, dtype=np.float64), scalar(9, np.int64), inverse=1, onesided=1
    ),
    node("STFT", 17, data("n", "h", 1), scalar(2, np.int64), floats(1, 2, 3, 1)),
    # Quantisation. The scales are powers of two, so that no order of operations rounds differently.
    node("QuantizeLinear", 10, IMAGES, *QUANTUM),
    node("QuantizeLinear", 21, data("n", 5), Data(("n", 3), low=0.01, high=0.02), block_size=2),
    node(
        "DequantizeLinear",
        13,
        BYTES,
        weights(4),
        weights(4, dtype=np.uint8, low=0, high=256),
        formula=lambda *x: reference("DequantizeLinear", 19, *x),
    ),
    node("DynamicQuantizeLinear", 11, ROWS, outputs=3),
    node(
        "MatMulInteger",
        10,
        Data(("n", 2000), np.uint8, 200, 256),
        weights(2000, 3, dtype=np.int8, low=100, high=128),
        scalar(1, np.uint8),
        scalar(-128, np.int8),
    ),
    node("ConvInteger", 10, BYTES, np.uint8(FILTERS * 60 + 128), QUANTUM[1], pads=[1, 1, 1, 1]),
    node(
        "QLinearConv",
        10,
        BYTES,
        *QUANTUM,
        np.uint8(FILTERS * 60 + 128),
        *QUANTUM,
        scalar(1 / 8),
        QUANTUM[1],
    ),
]
