"""What is just past a limit of docs/limits.md is refused, with an error that names the limit."""

import contextlib
import functools
import struct
import tempfile
import unittest

from onnx import TensorProto, helper

import rondel as rd
from testsuite.manual.pages import PAGES


def nested(depth, wrap, inner):
    return functools.reduce(lambda value, _: wrap(value), range(depth), inner)


def sparse_file(size, start=b""):
    with open("large", "wb") as file:
        file.write(start)
        file.truncate(size)
    return "large"


def vector(name, size=1):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [size])


def load_graph(nodes, inputs, output):
    graph = helper.make_graph(nodes, "graph", inputs, [vector(output, None)])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    return rd.load_onnx(model.SerializeToString())


def rank(count):
    rd.zeros((1,) * count)


def regions(depth):
    nested(
        depth, lambda inner: lambda: rd.cond(rd.asarray(True), inner, lambda: 0.0), lambda: 1.0
    )()


def result_nesting(depth):
    rd.compile(lambda x: nested(depth, lambda inner: [inner], x), rd.Spec(()))


def dim_parts(count):
    sum(rd.Dim(f"n{number}", 0, 9) for number in range(count))


def dim_name(length):
    rd.Dim("n" * length, 0, 9)


def custom_arguments(count):
    rd.register_op("wide", "w" * count, print)


def grid_steps(count):
    rd.kernel(lambda o_ref: o_ref.assign(0.0), out=rd.Spec(()), grid=count)()


def threads(count):
    rd.set_threads(count)


def text_mebibytes(count):
    rd.parse(" " * (count << 20))


def text_size_nesting(depth):
    rd.parse(f"%x: float32[{'(' * depth}1{')' * depth}] = input() output %x")


def safetensors_header(size):
    rd.load_safetensors(sparse_file(size + 8, struct.pack("<Q", size)))


def onnx_file(size):
    rd.load_onnx(sparse_file(size))


def onnx_nodes(count):
    nodes = [helper.make_node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in range(count)]
    load_graph(nodes, [vector("v0")], f"v{count}")


def onnx_inputs(count):
    load_graph([], [vector(f"v{i}") for i in range(count)], "v0")


def onnx_dynamic_axes(count):
    load_graph([], [vector(f"v{i}", f"n{i}") for i in range(count)], "v0")


LIMITS = {
    rank: 16,
    regions: 32,
    result_nesting: 100,
    dim_parts: 256,
    dim_name: 256,
    custom_arguments: 32,
    grid_steps: 2**31 - 1,
    threads: 1024,
    text_mebibytes: 256,
    text_size_nesting: 64,
    safetensors_header: 100_000_000,
    onnx_file: 2**31 - 1,
    onnx_nodes: 2**18,
    onnx_inputs: 2048,
    onnx_dynamic_axes: 512,
}


class LimitsTest(unittest.TestCase):
    def test_each_is_stated_and_kept(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        for attempt, limit in LIMITS.items():
            with self.subTest(attempt.__name__):
                self.assertIn(f" {limit:,}", PAGES["docs/limits.md"])
                with self.assertRaisesRegex(rd.Error, rf"\b{limit}\b"):
                    attempt(limit + 1)
