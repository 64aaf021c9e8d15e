import numpy as np

import rondel as rd
from jit.onnx.tests.support import ModelTest, floats, ints, load, parse


def shapes_of(specs):
    return [", ".join(map(str, spec.shape)) for spec in specs.values()]


class ShapeChainTest(ModelTest):
    def test_a_chain_becomes_dims_and_costs_no_kernel(self):
        program = self.assert_as_reference(
            """g (float[b, s, 6] x) => (float y)
            <int64 zero = {0}, int64[1] first = {0}, int64[1] one = {1}, int64[1] two = {2},
             int64[2] heads = {-1, 2}> {
                shape = Shape(x)
                b = Gather(shape, zero)
                lifted = Unsqueeze(b, first)
                s = Slice(shape, one, two)
                target = Concat<axis = 0>(lifted, s, heads)
                split = Reshape(x, target)
                y = Relu(split)
            }""",
            *[[floats(b, s, 6)] for b, s in [(2, 3), (1, 1), (5, 2)]],
        )
        self.assertEqual(shapes_of(program.outputs), ["b, s, 3, 2"])
        self.assertEqual(program.kernel_count, 1)
        self.assertEqual(program(floats(0, 4, 6))[0].shape, (0, 4, 3, 2))

    def test_expand_with_minus_ones_as_pytorch_writes_it(self):
        program = self.assert_as_reference(
            """g (float[b, 3] x, float[1, 1, 3] token) => (float y)
            <int64[2] rest = {-1, -1}, int64 minus = {-1}> {
                b = Shape<end = 1>(x)
                asked = Concat<axis = 0>(b, rest)
                rank = Shape(asked)
                ones = ConstantOfShape<value = int64[1] {1}>(rank)
                marks = Mul(ones, minus)
                is_mark = Equal(asked, marks)
                target = Where(is_mark, ones, asked)
                y = Expand(token, target)
            }""",
            *[[floats(b, 3), floats(1, 1, 3)] for b in (0, 1, 4)],
        )
        self.assertEqual(shapes_of(program.outputs), ["b, 1, 3"])

    def test_pads_that_are_reshaped_reversed_and_transposed(self):
        self.assert_as_reference(
            """g (float[2, n] x) => (float y)
            <int64[1] zero = {0}, int64[1] four = {4}, int64[2] pairs = {-1, 2},
             int64[1] last = {-1}, int64[1] far = {-9223372036854775807}, int64[1] two = {2}> {
                n = Shape<start = 1>(x)
                over = Mod(n, four)
                lack = Sub(four, over)
                tail = Mod(lack, four)
                zeros = ConstantOfShape<value = int64[1] {0}>(two)
                flat = Concat<axis = 0>(zero, tail, zeros)
                rows = Reshape(flat, pairs)
                reversed = Slice(rows, last, far, zero, last)
                columns = Transpose(reversed)
                pads = Reshape(columns, last)
                y = Pad(x, pads)
            }""",
            *[[floats(2, n)] for n in (1, 4, 6)],
        )

    def test_sizes_that_pass_through_floats(self):
        for scale, specializes in [("0.5", False), ("0.7", True)]:
            self.assert_as_reference(
                f"""g (float[n] x) => (float y)
                <float scale = {{{scale}}}, int64[1] zero = {{0}}> {{
                    n = Shape(x)
                    real = Cast<to = 1>(n)
                    scaled = Mul(real, scale)
                    rounded = Floor(scaled)
                    end = Cast<to = 7>(rounded)
                    y = Slice(x, zero, end)
                }}""",
                *[[floats(n)] for n in (7, 10)],
                specializes=specializes,
            )

    def test_a_size_is_data_too(self):
        self.assert_as_reference(
            """g (float[b, s] x) => (float y, int64 positions, int64 count)
            <int64 one = {1}, int64 two = {2}> {
                count = Size(x)
                real = Cast<to = 1>(count)
                y = Mul(x, real)
                shape = Shape(x)
                s = Gather(shape, one)
                positions = Range(one, s, two)
            }""",
            *[[floats(2, s)] for s in (0, 1, 6)],
        )

    def test_the_last_of_a_symbolic_range_is_a_dim(self):
        program = self.assert_as_reference(
            """g (float[n] x) => (float y)
            <int64 zero = {0}, int64 one = {1}, int64[1] last = {-1}> {
                n = Size(x)
                positions = Range(zero, n, one)
                top = Gather(positions, last)
                y = ConstantOfShape(top)
            }""",
            [floats(1)],
            [floats(5)],
        )
        self.assertEqual(shapes_of(program.outputs), ["n - 1"])

    def test_the_step_of_a_range_may_be_a_size(self):
        program = self.assert_as_reference(
            """g (float[b, s] x) => (int64 y) <int64 zero = {0}, int64 one = {1}> {
                count = Size(x)
                shape = Shape(x)
                s = Gather(shape, one)
                y = Range(zero, count, s)
            }""",
            [floats(2, 1)],
            [floats(3, 4)],
        )
        self.assertEqual(shapes_of(program.outputs), ["b"])

    def test_slices_of_a_dynamic_axis(self):
        far = 2**63 - 1
        for start, end, step in [
            (1, far, 1),
            (-2, far, 1),
            (0, -1, 2),
            (-1, -far, -2),
            (far, 0, -1),
        ]:
            program = load(f"""g (float[n] x) => (float y)
                <int64[1] start = {{{start}}}, int64[1] end = {{{end}}}, int64[1] axis = {{0}},
                 int64[1] step = {{{step}}}> {{ y = Slice(x, start, end, axis, step) }}""")
            for n in (0, 1, 2, 5):
                self.assert_gives(program(floats(n)), floats(n)[start:end:step])

    def test_going_backwards_from_before_the_start_takes_the_first(self):
        program = load("""g (float[n] x) => (float y) <int64[1] start = {-9}, int64[1] end = {-99},
            int64[1] axis = {0}, int64[1] step = {-1}> { y = Slice(x, start, end, axis, step) }""")
        for n, count in [(0, 0), (4, 1), (10, 2)]:
            self.assert_gives(program(floats(n)), floats(n)[:count][::-1])

    def test_one_element_of_a_dynamic_axis_broadcasts(self):
        for start, end in [(0, 1), (-1, 2**63 - 1), (2, 3)]:
            for last in ("y = Sub(x, one)", "shape = Shape(x) y = Expand(one, shape)"):
                self.assert_as_reference(
                    f"""g (float[n, 2] x) => (float y)
                    <int64[1] start = {{{start}}}, int64[1] end = {{{end}}}> {{
                        one = Slice(x, start, end)
                        {last}
                    }}""",
                    [floats(3, 2)],
                    [floats(5, 2)],
                )

    def test_a_hash_of_a_size_wraps(self):
        self.assert_as_reference(
            """g (float[n] x) => (int64 y) <int32 factor = {1103515245}> {
                n = Shape(x)
                narrow = Cast<to = 6>(n)
                product = Mul(narrow, factor)
                y = Cast<to = 7>(product)
            }""",
            [floats(5)],
        )

    def test_a_window_beside_a_whole_axis(self):
        self.assert_as_reference(
            """g (float[n, 6] x, int64[1] at) => (float y)
            <int64[1] zero = {0}, int64[1] two = {2}, int64[1] far = {9223372036854775807}> {
                end = Add(at, two)
                starts = Concat<axis = 0>(zero, at)
                ends = Concat<axis = 0>(far, end)
                y = Slice(x, starts, ends)
            }""",
            [floats(3, 6), ints(4)],
        )

    def test_a_window_at_a_place_that_is_data(self):
        text = """g (float[n, 2] x, int64[1] at) => (float y) <int64[1] three = {3}> {
            end = Add(at, three)
            y = Slice(x, at, end)
        }"""
        x = floats(8, 2)
        program = self.assert_as_reference(text, [x, ints(0)], [x, ints(5)], [x, ints(-4)])
        for at in (6, -3, -9):
            with self.assertRaisesRegex(IndexError, f"3 elements from index {at} do not fit"):
                program(x, ints(at))

    def test_split_gives_a_shorter_last_piece(self):
        self.assert_as_reference(
            "g (float[n] x) => (float a, float b) { a, b = Split<num_outputs = 2>(x) }",
            [floats(4)],
            [floats(5)],
        )

    def test_older_opsets_have_attributes(self):
        text = """g (float[n, 1, 5] x) => (float a, float b) {
            flat = Squeeze<axes = [1]>(x)
            cut = Slice<starts = [1], ends = [100], axes = [1]>(flat)
            lifted = Unsqueeze<axes = [0]>(cut)
            a, b = Split<axis = 2, split = [1, 3]>(lifted)
        }"""
        x = floats(2, 1, 5)
        self.assert_gives(load(parse(text, opset=9))(x), x[None, :, 0, 1:2], x[None, :, 0, 2:])

    def test_a_shape_that_comes_from_computed_data_is_refused(self):
        self.assert_refused(
            rd.UnsupportedError,
            "ConstantOfShape 'y': the input 'at' must be known .* depends on data",
            """g (float[1000] x) => (float y) {
                at = ArgMax(x)
                y = ConstantOfShape(at)
            }""",
        )


class DynamicAxesTest(ModelTest):
    ADD = "g (float[{}] x, float[{}] y) => (float z) {{ z = Add(x, y) }}"

    def test_unnamed_axes_that_must_agree_become_one(self):
        program = load(self.ADD.format("?, ?", "?, ?"))
        self.assertEqual(shapes_of(program.inputs), ["x_0, x_1"] * 2)
        self.assert_gives(program(floats(2, 3), floats(2, 3)), 2 * floats(2, 3))

    def test_two_names_for_one_size_are_kept_and_checked(self):
        program = load(self.ADD.format("a", "b"))
        self.assertEqual(shapes_of(program.inputs) + shapes_of(program.outputs), ["a", "b", "a"])
        with self.assertRaisesRegex(ValueError, "b must equal a, for Add 'z'.* a = 2, b = 3"):
            program(floats(2), floats(3))
        stretches = load(self.ADD.format("a", "b"), dims={"b": 1})
        self.assert_gives(stretches(floats(3), floats(1)), floats(3) + floats(1))

    def test_a_name_that_is_an_expression_is_only_a_label(self):
        model = parse("""g (float[past] old, float[s] new, float[t] mask) => (float y) {
            keys = Concat<axis = 0>(old, new)
            y = Mul(keys, mask)
        }""")
        model.graph.input[2].type.tensor_type.shape.dim[0].dim_param = "past + 1"
        program = self.assert_as_reference(model, [floats(0), floats(5), floats(5)])
        self.assertEqual(shapes_of(program.inputs), ["past", "s", "past + s"])
        for name in ("past + 1", "past_plus_1"):
            bounded = load(model, dims={name: (0, 4)})
            with self.assertRaisesRegex(ValueError, "outside its bounds of 0 to 4"):
                bounded(floats(2), floats(3), floats(5))

    def test_a_table_that_is_cut_to_length_bounds_the_length(self):
        program = self.assert_as_reference(
            """g (float[n] x) => (float y) <float[4] table = {1, 2, 3, 4}, int64[1] zero = {0}> {
                n = Shape(x)
                positions = Slice(table, zero, n)
                y = Add(positions, x)
            }""",
            [floats(0)],
            [floats(4)],
        )
        self.assertEqual(shapes_of(program.outputs), ["n"])
        with self.assertRaisesRegex(ValueError, "n would be 5, outside its bounds of 0 to 4"):
            program(floats(5))

    def test_dims_fixes_bounds_and_singles_out(self):
        text = "g (float[n, k] x, float[n] y) => (float z, float w) { z = Neg(x) w = Neg(y) }"
        program = load(text, dims={"n": (1, 4), "k": 2, "y_0": (0, 9)})
        self.assertEqual(shapes_of(program.inputs), ["n, 2", "y_0"])
        self.assert_gives(program(floats(1, 2), floats(7)), -floats(1, 2), -floats(7))
        self.assert_refused(ValueError, r"named 'm'; the model has \(n, k\)", text, dims={"m": 1})
        self.assert_refused(ValueError, "3 to 2 are no bounds", text, dims={"n": (3, 2)})
        self.assert_refused(TypeError, "a size or a pair", text, dims={"n": 1.5})

    def test_a_negative_size_is_dynamic(self):
        model = parse("g (float[1] x) => (float y) { y = Neg(x) }")
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
        self.assert_gives(load(model)(np.ones(3, np.float32)), -np.ones(3, np.float32))
