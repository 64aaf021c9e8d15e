import os
import pathlib
import random
import tempfile

import ml_dtypes
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import rondel as rd
from jit.onnx.tests.support import ModelTest, floats, ints, load, parse
from rondel import _onnx

LINEAR = """g (float[batch, 2] x) => (float y) <float[2, 1] w = {1, 2}, float[1] b = {3}> {
    product = MatMul(x, w)
    y = Add(product, b)
}"""


def holding(*tensors, sparse=()):
    """A model that gives its initializers."""
    names = [tensor.name for tensor in tensors] + [tensor.values.name for tensor in sparse]
    outputs = [helper.make_empty_tensor_value_info(name) for name in names]
    graph = helper.make_graph([], "g", [], outputs, tensors, sparse_initializer=sparse)
    return helper.make_model(graph)


class FolderTest(ModelTest):
    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))


class ProgramTest(FolderTest):
    X = np.float32([[1, 1], [2, 0]])

    def test_it_is_an_ordinary_program(self):
        path = self.folder / "model.onnx"
        onnx.save(parse(LINEAR), path)
        program = rd.load_onnx(path)
        path.unlink()
        self.assertEqual([list(program.outputs), sorted(program.weights)], [["y"], ["b", "w"]])
        program.replace_weights({"b": np.float32([10])})
        self.assert_gives(program(x=self.X), np.float32([[13], [12]]))
        self.assert_gives(rd.jit(lambda x: program(x * 2))(self.X), np.float32([[16], [14]]))
        program.save(self.folder / "model.rondel")
        self.assert_gives(rd.load(self.folder / "model.rondel")(self.X), np.float32([[13], [12]]))

    def test_the_options_of_load(self):
        self.assertEqual(load(LINEAR, max_target="x86-64-v3").target, "x86-64-v3")
        self.assert_refused(MemoryError, "memory limit of 8", LINEAR, memory_limit=8)
        with self.assertRaisesRegex(MemoryError, "memory limit of 100000"):
            load(LINEAR, memory_limit=100_000)(floats(100_000, 2))

    def test_a_fresh_seed_is_a_generator_of_its_own(self):
        def draw(**options):
            program = load("g () => (float y) { y = RandomUniform<shape = [8]>() }", **options)
            rd.manual_seed(1)
            return program()[0].tolist()

        self.assertEqual(draw(), draw())
        self.assertNotEqual(draw(fresh_seed=True), draw(fresh_seed=True))

    def test_nodes_in_any_order_and_initializers_that_are_inputs(self):
        model = parse(LINEAR)
        model.graph.node.reverse()
        model.graph.node.append(helper.make_node("NoSuchOperator", ["x"], ["unused"]))
        model.graph.input.append(helper.make_tensor_value_info("b", TensorProto.FLOAT, [1]))
        self.assert_gives(load(model)(self.X), np.float32([[6], [5]]))

    def test_any_names(self):
        name = "past.0/key:0"
        value = helper.make_tensor_value_info(name, TensorProto.FLOAT, ["2 × n"])
        model = helper.make_model(helper.make_graph([], "g", [value], [value, value]))
        program = rd.load_onnx(model.SerializeToString())
        self.assertEqual(list(program.outputs), [name, f"{name}_2"])
        self.assert_gives(program(**{name: floats(3)}), floats(3), floats(3))
        garbled = rd.load_onnx(model.SerializeToString().replace(b"key", b"\xff\0\n"))
        self.assertEqual(list(garbled.inputs), [r"past.0/\xff\x00\n:0"])


class TensorTest(ModelTest):
    def test_every_dtype_raw_and_in_its_field(self):
        dtypes = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
        arrays = [np.array([[0, -3, 100]]).astype(dtype) for dtype in dtypes.split()]
        arrays.append(np.array([[0, -3, 100]], ml_dtypes.bfloat16))
        tensors = [numpy_helper.from_array(array, f"raw{i}") for i, array in enumerate(arrays)]
        tensors += [
            helper.make_tensor(f"typed{i}", tensors[i].data_type, array.shape, array.ravel())
            for i, array in enumerate(arrays)
        ]
        for got, array in zip(load(holding(*tensors))(), arrays * 2, strict=True):
            self.assertEqual((got.dtype.name, got.tolist()), (array.dtype.name, array.tolist()))

    def test_sparse_by_position_and_by_coordinate(self):
        def sparse(name, indices):
            values = numpy_helper.from_array(np.float32([5, 7]), name)
            return helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [2, 2])

        both = [sparse("a", ints(1, 2)), sparse("b", ints([0, 1], [1, 0]))]
        self.assert_gives(load(holding(sparse=both))(), *[np.float32([[0, 5], [7, 0]])] * 2)
        self.assert_refused(ValueError, "index 4", holding(sparse=[sparse("a", ints(0, 4))]))
        both[0].dims[0] = 2**40
        self.assert_refused(ValueError, "over the limit", holding(sparse=both))

    def test_the_forms_of_constant(self):
        program = load("""g () => (int64 a, float b, int64 c, float d) {
            a = Constant<value_int = 3>()
            b = Constant<value_float = 0.5>()
            c = Constant<value_ints = [1, 2]>()
            d = Constant<value_floats = [1.5, 1.5]>()
        }""")
        self.assert_gives(
            program(), np.int64(3), np.float32(0.5), ints(1, 2), np.float32([1.5] * 2)
        )

    def test_data_must_fit_its_shape(self):
        for tensor in (
            numpy_helper.from_array(floats(2), "w"),
            helper.make_tensor("w", TensorProto.FLOAT, [2], [1, 2]),
        ):
            tensor.dims[0] = 2**50
            self.assert_refused(ValueError, "tensor 'w': .* but the file gives", holding(tensor))


class ExternalDataTest(FolderTest):
    def setUp(self):
        super().setUp()
        self.path = self.folder / "model" / "model.onnx"
        (self.folder / "model" / "sub").mkdir(parents=True)
        for place in ("model/sub/data", "outside"):
            np.arange(8, dtype=np.float32).tofile(self.folder / place)

    def write(self, location, *offsets, size=2, length=None):
        tensors = []
        for offset in offsets or [4]:
            tensor = TensorProto(name=f"w{len(tensors)}", data_type=TensorProto.FLOAT, dims=[size])
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in {"location": location, "offset": offset, "length": length}.items():
                if value is not None:
                    tensor.external_data.add(key=key, value=str(value))
            tensors.append(tensor)
        self.path.write_bytes(holding(*tensors).SerializeToString())
        return self.path

    def test_it_is_read_from_the_folder(self):
        program = rd.load_onnx(self.write("./sub/data", 4, 4, 24, length=8))
        self.assert_gives(program(), *np.float32([[1, 2], [1, 2], [6, 7]]))

    def test_a_path_that_leaves_the_folder_is_refused(self):
        (self.path.parent / "link").symlink_to(self.folder / "outside")
        (self.path.parent / "up").symlink_to(self.folder)
        for location in (
            "../outside",
            "sub/../../outside",
            self.folder / "outside",
            "link",
            "up/outside",
        ):
            with self.assertRaisesRegex(ValueError, "leaves the model's folder"):
                rd.load_onnx(self.write(location))

    def test_a_cache_links_both_files_into_one_folder(self):
        blobs = self.folder / "blobs"
        blobs.mkdir()
        self.write("data").rename(blobs / "aa")
        (self.folder / "outside").rename(blobs / "bb")
        self.path.symlink_to("../blobs/aa")
        (self.path.parent / "data").symlink_to("../blobs/bb")
        self.assert_gives(rd.load_onnx(self.path)(), np.float32([1, 2]))

    def test_faults_are_named(self):
        os.mkfifo(self.path.parent / "pipe")
        for message, location, offsets, options in [
            ("past the end", "sub/data", [28], {}),
            ("past the end", "sub/data", [2**63 - 1], {}),
            ("is no offset", "sub/data", [-4], {}),
            ("its external data has 4", "sub/data", [0], {"length": 4}),
            ("overlap", "sub/data", [0, 4], {"size": 7}),
            ("No such file", "absent", [0], {}),
            ("not a regular file", "pipe", [0], {}),
        ]:
            with self.assertRaisesRegex(rd.Error, message):
                rd.load_onnx(self.write(location, *offsets, **options))
        with self.assertRaisesRegex(ValueError, "load the model from its path"):
            rd.load_onnx(self.write("sub/data").read_bytes())


class RefusalTest(FolderTest):
    def test_one_error_lists_every_missing_operator(self):
        model = parse("""g (float[2] x, bool c) => (float y) {
            a = Mystery(x)
            b = ai.onnx.ml.Scaler(a)
            y = If(c) <then_branch = t () => (float d) { d = Mystery(b) },
                       else_branch = e () => (float f) { f = local.Inner(b) }>
        }
        <domain: "local", opset_import: ["": 21]>
        Inner (a) => (b) { c = Mystery(a) b = NonZero(c) }""")
        for part in (r"Mystery \(3\): not", r"NonZero \(1\): the shape", r"Scaler \(1\): .* scope"):
            self.assert_refused(rd.UnsupportedError, part, model)
        onnx.save(model, self.folder / "model.onnx")
        listed = [row[:2] for row in _onnx.unsupported(self.folder / "model.onnx")]
        self.assertEqual(listed, [("Mystery", 3), ("NonZero", 1), ("ai.onnx.ml.Scaler", 1)])

    def test_what_no_program_can_take(self):
        for message, text in [
            ("input 'x': the data type string", "g (string[2] x) => (string[2] x) {}"),
            ("input 'x': it is a sequence", "g (seq(float[2]) x) => (seq(float[2]) x) {}"),
            ("input 'x': the file does not give its rank", "g (float[] x) => (float[] x) {}"),
        ]:
            self.assert_refused(rd.UnsupportedError, message, text)
        self.assert_refused(rd.UnsupportedError, "opset 99 is newer", parse(LINEAR, opset=99))

    def test_graphs_that_make_no_sense(self):
        for message, nodes in [
            ("nothing defines 'z'", "y = Neg(z)"),
            ("has a cycle", "y = Neg(z) z = Neg(y)"),
            ("'y' is defined twice", "y = Neg(x) y = Abs(x)"),
            ("Add 'y': input 1 is missing", "y = Add(x)"),
            ("the attribute 'axis' must be an integer", "y = Flatten<axis = 0.5>(x)"),
            ("it has no output 1", "z, y = Neg(x)"),
            ("'y' is declared as float32, but is int64", "y = Shape(x)"),
        ]:
            self.assert_refused(ValueError, message, f"g (float[2] x) => (float y) {{ {nodes} }}")

    def test_nesting_is_bounded(self):
        def field(tag, payload):
            size = len(payload)
            return bytes([tag, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + payload

        graph = b""
        for _ in range(2000):
            graph = field(0x0A, field(0x2A, field(0x32, graph)))  # A node's attribute's graph.
        with self.assertRaisesRegex(ValueError, "nests deeper than the limit of 32"):
            rd.load_onnx(field(0x3A, graph))


class DamageTest(ModelTest):
    MODEL = parse("""g (float[n, 4] x, int64[2] shape) => (float y, float z)
        <float[4] w = {1, 2, 3, 4}, int64[1] one = {1}, int64 two = {2}, int64[2] tiles = {1, 2}> {
            n = Shape<end = 1>(x)
            tail = Slice(x, one, n)
            a, b = Split<axis = 1, num_outputs = 2>(tail)
            wide = Tile(a, tiles)
            c = local.Twice<axis = 0>(wide)
            y = Loop(two, "", c) <body = b (int64 i, bool go, float v) => (bool go, float next) {
                next = If(go) <then_branch = t () => (float d) { d = Mul(v, w) },
                               else_branch = e () => (float f) { f = Gather(v, i) }>
            }>
            z = Reshape(b, shape)
        }
        <domain: "local", opset_import: ["": 21]>
        Twice <axis> (a) => (b) { b = Concat<axis: int = @axis>(a, a) }""").SerializeToString()

    def test_every_truncation_is_an_error(self):
        self.assertEqual(rd.load_onnx(self.MODEL)(floats(3, 4), ints(1, 4))[0].shape, (4, 4))
        for length in range(len(self.MODEL)):
            with self.assertRaises(rd.Error):
                rd.load_onnx(self.MODEL[:length])

    def test_no_mutation_is_a_crash_or_a_fault_of_the_compiler(self):
        # The model specialises at its last node, so loading traces all of it and compiles nothing.
        generator = random.Random(5)
        loaded = 0
        for _ in range(6000):
            data = bytearray(self.MODEL)
            for _ in range(generator.randint(1, 3)):
                place = generator.randrange(len(data))
                data[place] = generator.choice([0, 1, 2, 127, 255, generator.choice(self.MODEL)])
            try:
                rd.load_onnx(data)
                loaded += 1
            except rd.Error as error:
                self.assertNotIsInstance(error, rd.InternalError, bytes(data))
        self.assertGreater(loaded, 50)
        self.assertLess(loaded, 3000)
