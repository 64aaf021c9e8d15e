"""Turns an exported workload into the JAX function that one would write for it.

It knows only the ops, and the forms of them, that the workloads have. Arithmetic on shapes is done
in NumPy while JAX traces, so it costs a call nothing.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnx

from benchmarks.workload import Array

_CHANNELS_LAST, _CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


def translate(path: Path) -> tuple[Callable[..., list[Any]], dict[str, Array]]:
    """A function of the weights and then the inputs, and the weights in JAX's usual layouts."""
    graph = onnx.load(path).graph
    constants = {x.name: onnx.numpy_helper.to_array(x) for x in graph.initializer}
    nodes = [(node, dict(map(_attribute, node.attribute))) for node in graph.node]
    for node, attributes in nodes:
        if node.op_type == "Conv":
            constants[node.input[1]] = constants[node.input[1]].transpose(2, 3, 1, 0)
        elif attributes.pop("transB", 0):
            constants[node.input[1]] = constants[node.input[1]].T

    def function(weights: dict[str, Any], *inputs: Any) -> list[Any]:
        values: dict[str, Any] = {"": None} | constants | weights
        values.update(zip([x.name for x in graph.input], inputs, strict=True))
        for node, attributes in nodes:
            operands = [values[name] for name in node.input]
            xp = jnp if any(isinstance(x, jax.Array) for x in operands) else np
            result = _OPS[node.op_type](xp, *operands, **attributes)
            values.update(zip(node.output, result if node.output[1:] else [result], strict=True))
        return [values[x.name] for x in graph.output]

    return function, {name: x for name, x in constants.items() if x.dtype == np.float32}


def _attribute(attribute: onnx.AttributeProto) -> tuple[str, Any]:
    value = onnx.helper.get_attribute_value(attribute)
    is_tensor = isinstance(value, onnx.TensorProto)
    return attribute.name, onnx.numpy_helper.to_array(value) if is_tensor else value


def _same(name: str) -> Callable[..., Any]:
    return lambda xp, *operands: getattr(xp, name)(*operands)


def _reduction(name: str) -> Callable[..., Any]:
    return lambda xp, x, axes, keepdims=1, **_: getattr(xp, name)(
        x, tuple(axes), keepdims=bool(keepdims)
    )


def _conv(xp: Any, x: Any, weight: Any, bias: Any, *, group: int, **window: Any) -> Any:
    y = jax.lax.conv_general_dilated(
        x.transpose(_CHANNELS_LAST),
        weight,
        window["strides"],
        _padding(window),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=group,
    )
    return (y + bias).transpose(_CHANNELS_FIRST)


def _max_pool(xp: Any, x: Any, **window: Any) -> Any:
    size, strides = ((1, *window[name], 1) for name in ("kernel_shape", "strides"))
    padding = (0, 0), *_padding(window), (0, 0)
    x = x.transpose(_CHANNELS_LAST)
    y = jax.lax.reduce_window(x, -math.inf, jax.lax.max, size, strides, padding)
    return y.transpose(_CHANNELS_FIRST)


def _padding(window: dict[str, Any]) -> list[tuple[int, int]]:
    return list(zip(window["pads"][:2], window["pads"][2:], strict=True))


def _gather(xp: Any, x: Any, indices: Any, axis: int = 0) -> Any:
    is_fixed = isinstance(indices, np.ndarray) and indices.ndim == 0
    return x[(slice(None),) * (axis % x.ndim) + (int(indices) if is_fixed else indices,)]


def _layer_norm(xp: Any, x: Any, gain: Any, bias: Any, *, axis: int, epsilon: float) -> Any:
    return jax.nn.standardize(x, axis, epsilon=epsilon) * gain + bias


def _slice(xp: Any, x: Any, starts: Any, ends: Any, axes: Any, steps: Any = (1,)) -> Any:
    index = [slice(None)] * x.ndim
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        index[axis] = slice(int(start), int(end), int(step))
    return x[tuple(index)]


_OPS: dict[str, Callable[..., Any]] = {
    "Add": _same("add"),
    "And": _same("logical_and"),
    "ArgMax": lambda xp, x, axis, keepdims, **_: xp.argmax(x, axis, keepdims=bool(keepdims)),
    "Cast": lambda xp, x, to: x.astype(
        jax.dtypes.canonicalize_dtype(onnx.helper.tensor_dtype_to_np_dtype(to))
    ),
    "Clip": lambda xp, x, low, high=None: xp.clip(x, low, high),
    "Concat": lambda xp, *parts, axis: xp.concatenate(parts, axis),
    "Constant": lambda xp, value: value,
    "ConstantOfShape": lambda xp, shape, value: np.full(shape, value[0]),
    "Conv": _conv,
    "Cos": _same("cos"),
    "Div": lambda xp, a, b: a // b if a.dtype.kind == "i" else a / b,
    "Equal": _same("equal"),
    "Expand": lambda xp, x, shape: xp.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape))),
    "Flatten": lambda xp, x, axis: x.reshape(math.prod(x.shape[:axis]), -1),
    "Gather": _gather,
    "GatherElements": lambda xp, x, indices, axis: xp.take_along_axis(x, indices, axis),
    "Gelu": lambda xp, x, approximate=b"none": jax.nn.gelu(x, approximate == b"tanh"),
    "Gemm": lambda xp, a, b, bias, **_: a @ b + bias,
    "GlobalAveragePool": lambda xp, x: x.mean((2, 3), keepdims=True),
    "GreaterOrEqual": _same("greater_equal"),
    "LayerNormalization": _layer_norm,
    "LessOrEqual": _same("less_equal"),
    "MatMul": _same("matmul"),
    "MaxPool": _max_pool,
    "Mul": _same("multiply"),
    "Neg": _same("negative"),
    "Pow": lambda xp, x, power: x ** (int(power) if power == int(power) else power),
    "Range": _same("arange"),
    "ReduceL2": lambda xp, x, axes, **rest: xp.sqrt(_reduction("sum")(xp, x * x, axes, **rest)),
    "ReduceMean": _reduction("mean"),
    "ReduceSum": _reduction("sum"),
    "Relu": lambda xp, x: jax.nn.relu(x),
    "Reshape": lambda xp, x, shape, **_: x.reshape(shape.tolist()),
    "Shape": lambda xp, x: np.array(x.shape, np.int64),
    "Sigmoid": lambda xp, x: jax.nn.sigmoid(x),
    "Sin": _same("sin"),
    "Slice": _slice,
    "Softmax": lambda xp, x, axis: jax.nn.softmax(x, axis),
    "Split": lambda xp, x, sizes, axis: xp.split(x, np.cumsum(sizes)[:-1], axis),
    "Sqrt": _same("sqrt"),
    "Squeeze": lambda xp, x, axes: xp.squeeze(x, tuple(axes)),
    "Tanh": _same("tanh"),
    "TopK": lambda xp, x, count, **_: jax.lax.top_k(x, count.item()),
    "Transpose": lambda xp, x, perm: x.transpose(perm),
    "Unsqueeze": lambda xp, x, axes: xp.expand_dims(x, tuple(axes)),
    "Where": _same("where"),
}
