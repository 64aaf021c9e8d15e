import itertools

import numpy as np

import rondel as rd
from jit.onnx.tests.support import ModelTest, compiles, floats, ints, load

TRUE, FALSE = np.array(True), np.array(False)


class IfTest(ModelTest):
    SQUEEZE = """g (float[n, {}] x) => (float y) <int64[1] one = {{1}}> {{
        size = Shape<start = 1>(x)
        is_one = Equal(size, one)
        y = If(is_one) <then_branch = t () => (float a) {{ a = Squeeze(x, one) }},
                        else_branch = e () => (float b) {{ b = Identity(x) }}>
    }}"""

    def test_one_on_a_known_shape_folds(self):
        program = self.assert_as_reference(self.SQUEEZE.format(1), [floats(3, 1)])
        self.assertNotIn("cond", str(program))

    def test_one_that_decides_a_rank_is_compiled_once_for_each_answer(self):
        calls = [floats(3, 1)], [floats(3, 2)]
        program = self.assert_as_reference(self.SQUEEZE.format("k"), *calls, specializes=True)
        before = compiles()
        self.assert_gives(program(floats(5, 7)), floats(5, 7))
        self.assert_gives(program(floats(5, 1)), floats(5, 1)[:, 0])
        self.assertEqual(compiles(), before)

    def test_one_on_data_is_a_region_that_sees_shapes_and_weights_outside(self):
        self.assert_as_reference(
            """g (float[n, 2] x) => (float y) <float zero = {0}, float[2] w = {3, 4}> {
                shape = Shape(x)
                total = ReduceSum<keepdims = 0>(x)
                positive = Greater(total, zero)
                y = If(positive) <then_branch = t () => (float a) { a = Mul(x, w) },
                                  else_branch = e () => (float b) { b = Expand(w, shape) }>
            }""",
            [abs(floats(3, 2))],
            [-abs(floats(4, 2))],
        )

    def test_a_branch_asks_nothing_of_calls_that_take_the_other(self):
        self.assert_as_reference(
            """g (float[n] x, float[m] old, bool cached) => (float y) {
                y = If(cached) <then_branch = t () => (float a) { a = Add(x, old) },
                                else_branch = e () => (float b) { b = Neg(x) }>
            }""",
            [floats(3), floats(0), FALSE],
            [floats(3), floats(3), TRUE],
            specializes=True,
        )

    def test_nothing_is_learned_from_a_branch_that_specialises(self):
        self.assert_as_reference(
            """g (float[n] x) => (float y) <int64 three = {3}, float[3] c = {1, 2, 3}> {
                n = Size(x)
                fits = Equal(n, three)
                y = If(fits) <
                    then_branch = t () => (float a) { d = Add(x, c) s = Squeeze(x) a = Add(d, s) },
                    else_branch = e () => (float b) { b = Neg(x) }>
            }""",
            [floats(5)],
            [floats(3)],
            specializes=True,
        )

    def test_integer_data_is_no_flag(self):
        self.assert_as_reference(
            """g (int64[n] k, float[m] x) => (float y) <int64 zero = {0}> {
                least = ReduceMin<keepdims = 0>(k)
                full = Greater(least, zero)
                shape = Shape(k)
                y = If(full) <then_branch = t () => (float a) { a = Reshape(x, shape) },
                              else_branch = e () => (float b) { b = Neg(x) }>
            }""",
            [np.arange(300), floats(300)],
            [ints(1, 2), floats(2)],
        )


class LoopTest(ModelTest):
    def test_a_counter_below_a_size_counts_the_trips(self):
        program = load("""g (float[n] x) => (float y)
        <int64 one = {1}, int64 far = {9223372036854775807}> {
            n = Size(x)
            any = Less(one, n)
            last, y = Loop(far, any, one) <body = b (int64 trip, bool go, int64 i)
                                                 => (bool on, int64 next, float row) {
                row = Gather(x, i)
                next = Add(i, one)
                on = Less(next, n)
            }>
        }""")
        self.assertFalse(program.specializes)
        for n in (1, 2, 2000):
            self.assert_gives(program(floats(n)), floats(n)[1:])

    def test_no_trips_of_an_unrolled_loop_stack_nothing(self):
        program = load("""g (float[2] x) => (float y) <int64 zero = {0}> {
            last, y = Loop(zero, "", x) <body = b (int64 i, bool go, float v)
                                               => (bool go, float next, float x) {
                next = Concat<axis = 0>(v, x)
            }>
        }""")
        self.assert_gives(program(floats(2)), floats(0, 2))

    def test_data_decides_when_it_ends(self):
        program = load("""g (float[n] x, int64 most) => (float y)
        <float top = {100}, bool yes = {1}> {
            y = Loop(most, yes, x) <body = b (int64 i, bool go, float v) => (bool on, float next) {
                next = Add(v, v)
                total = ReduceSum<keepdims = 0>(next)
                on = Less(total, top)
            }>
        }""")
        x = np.ones(3, np.float32)
        for most, factor in [(0, 1), (2, 4), (1000, 64)]:
            self.assert_gives(program(x, np.int64(most)), x * factor)
        self.assertFalse(program.specializes)

    def test_rows_are_stacked_for_any_count(self):
        program = load("""g (float[n, 2] x) => (float last, float sums) <float[2] start = {1, 2}> {
            n = Shape<end = 1>(x)
            last, sums = Loop(n, "", start) <body = b (int64 i, bool go, float v)
                                                  => (bool on, float next, float row) {
                on = Identity(go)
                item = Gather(x, i)
                next = Add(v, item)
                row = Neg(next)
            }>
        }""")
        before = compiles()
        for n in (1, 9):
            sums = np.cumsum(floats(n, 2), axis=0) + np.float32([1, 2])
            self.assert_gives(program(floats(n, 2)), sums[-1], -sums)
        self.assertEqual(compiles(), before)

    GROWING = """g (float[2] x{}) => (float y) <int64 three = {{3}}> {{
        y = Loop({}, "", x) <body = b (int64 i, bool go, float v) => (bool on, float next) {{
            on = Identity(go)
            next = Concat<axis = 0>(v, x)
        }}>
    }}"""

    def test_a_state_that_grows_is_unrolled(self):
        self.assert_gives(load(self.GROWING.format("", "three"))(floats(2)), np.tile(floats(2), 4))
        program = load(self.GROWING.format(", int64 count", "count"))
        for count in (0, 5):
            self.assert_gives(program(floats(2), count), np.tile(floats(2), count + 1))
        with self.assertRaisesRegex(rd.UnsupportedError, "limit of 1024 unrolled trips"):
            program(floats(2), 2**40)

    APPENDING = """g (float[n, 2] x) => (float y) <float[2] start = {{1, 2}}> {{
        n = Shape<end = 1>(x)
        none = SequenceEmpty()
        all, last = Loop(n, "", none, start)
            <body = b (int64 i, bool go, seq(float) old, float v)
                   => (bool go, seq(float) new, float next) {{
            item = Gather(x, i)
            next = Add(v, item)
            {}
        }}>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(all)
    }}"""

    def test_a_sequence_that_is_only_appended_to_is_stacked(self):
        sums = np.cumsum(floats(7, 2), axis=0) + np.float32([1, 2])
        program = load(self.APPENDING.format("new = SequenceInsert(old, next)"))
        self.assertFalse(program.specializes)
        self.assert_gives(program(floats(7, 2)), sums)
        prepending = "zero = Constant<value_int = 0>() new = SequenceInsert(old, next, zero)"
        self.assert_gives(load(self.APPENDING.format(prepending))(floats(7, 2)), sums[::-1])

    def test_nested_unrolling_is_bounded(self):
        body = "s0 = Identity(v1)"
        for depth in range(1, 13):
            source = f"v{depth + 1}" if depth < 12 else "x"
            body = f"""s{depth} = Loop(four, "", {source})
                <body = b (int64 i, bool go{depth}, float v{depth})
                       => (bool go{depth}, float s{depth - 1})
                 {{ {body} }}>"""
        text = f"g (float[40] x) => (float s12) <int64 four = {{4}}> {{ {body} }}"
        with self.assertRaises(rd.UnsupportedError):
            load(text)

    def test_scan_along_other_axes_and_backwards(self):
        program = load("""g (float[2] start, float[2, n] x) => (float last, float sums) {
            last, sums = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1],
                scan_input_directions = [1], scan_output_axes = [-1], scan_output_directions = [1],
                body = b (float v, float item) => (float next, float row) {
                    next = Add(v, item)
                    row = Identity(next)
                }>
        }""")
        start = floats(2)
        self.assert_gives(program(start, floats(2, 0)), start, floats(2, 0))
        sums = np.cumsum(floats(2, 7)[:, ::-1], axis=1)[:, ::-1] + start[:, None]
        self.assert_gives(program(start, floats(2, 7)), sums[:, 0], sums)


class BagsTest(ModelTest):
    """The two forms of EmbeddingBag: a loop that stacks rows, and one that fills a sequence."""

    HEAD = """g (float[9, 3] table, int64[n] ids, int64[b] offsets, float[m] scales) => (float y)
        <int64[1] zero = {0}, int64[1] one = {1}, int64[1] far = {9223372036854775807},
         int64[1] flat = {-1}, int64 first = {0}, int64 step = {1}, bool yes = {1}> {
        n = Shape(ids)
    """
    STACKING = """
        ends = Slice(bounds, one, far)
        bags = Size(ends)
        y = Loop(bags, yes) <body = b (int64 i, bool go) => (bool on, float row) {
            on = Identity(yes)
            from = Gather(bounds, i)
            to = Gather(ends, i)
            start = Unsqueeze(from, zero)
            end = Unsqueeze(to, zero)
            bag = Slice(ids, start, end, zero)
            rows = Gather(table, bag)
            own = Slice(scales, start, end, zero)
            column = Unsqueeze(own, one)
            scaled = Mul(rows, column)
            row = REDUCE<keepdims = 0>(scaled, zero)
        }>
    }"""
    FILLING = """
        rows = Gather(table, ids)
        column = Unsqueeze(scales, one)
        scaled = Mul(rows, column)
        count = Size(bounds)
        bags = Sub(count, step)
        any = Less(first, bags)
        none = SequenceEmpty()
        all, done = Loop("", any, none, first)
            <body = b (int64 unused, bool go, seq(float) old, int64 i)
                   => (bool on, seq(float) new, int64 next) {
            at = Reshape(i, flat)
            after = Add(at, one)
            beyond = Add(after, one)
            start = Slice(bounds, at, after)
            end = Slice(bounds, after, beyond)
            is_empty = Equal(start, end)
            row = If(is_empty) <
                then_branch = t () => (float zeros) <float[1, 3] zeros = {0, 0, 0}> {},
                else_branch = e () => (float reduced) {
                    bag = Slice(scaled, start, end)
                    reduced = REDUCE(bag, zero)
                }>
            new = SequenceInsert(old, row)
            next = Add(i, step)
            on = Less(next, bags)
        }>
        y = ConcatFromSequence<axis = 0>(all)
    }"""

    def test_each_form_is_a_reduction_of_segments(self):
        reductions = {"ReduceSum": np.sum, "ReduceMean": np.mean, "ReduceMax": np.max}
        for form, op, has_last in itertools.product(
            (self.STACKING, self.FILLING), reductions, (False, True)
        ):
            bounds = "Identity(offsets)" if has_last else "Concat<axis = 0>(offsets, n)"
            program = load(f"{self.HEAD} bounds = {bounds} {form.replace('REDUCE', op)}")
            self.assertNotIn("while", str(program))
            empty = -np.inf if op == "ReduceMax" and form is self.STACKING else 0
            for offsets in ([0, 0, 2, 2, 7, 7], [0, 0], [0, 1, 4]):
                table, ids, scales = floats(9, 3), np.arange(offsets[-1]), floats(offsets[-1])
                rows = table[ids] * scales[:, None]
                expected = [
                    reductions[op](rows[start:end], axis=0) if start < end else [empty] * 3
                    for start, end in itertools.pairwise(offsets)
                ]
                given = ints(*offsets[: None if has_last else -1])
                self.assert_gives(program(table, ids, given, scales), np.float32(expected))


class SequenceTest(ModelTest):
    def test_sequences_inside_a_graph(self):
        self.assert_as_reference(
            """g (float[n, 5] x) => (float y, float z, int64 length)
            <int64 two = {2}, int64 last = {-1}, int64 zero = {0}> {
                pieces = SplitToSequence<axis = 1>(x, two)
                tail = SequenceAt(pieces, last)
                fewer = SequenceErase(pieces)
                turned = SequenceInsert(fewer, tail, zero)
                negated = SequenceMap(turned) <body = b (float a) => (float c) { c = Neg(a) }>
                y = ConcatFromSequence<axis = 1>(negated)
                rows = SplitToSequence<keepdims = 0>(x)
                length = SequenceLength(rows)
                z = ConcatFromSequence<axis = 1, new_axis = 1>(rows)
            }""",
            [floats(1, 5)],
            [floats(3, 5)],
        )

    def test_an_optional_is_resolved_while_loading(self):
        program = load("""g (float[2] x) => (float y, bool has) {
            some = Optional(x)
            has = OptionalHasElement(some)
            y = OptionalGetElement(some)
        }""")
        self.assert_gives(program(floats(2)), floats(2), TRUE)


class FunctionTest(ModelTest):
    def test_attributes_are_passed_on_or_default(self):
        program = load("""g (float[n] x) => (float y, float z, float w) {
            y = local.Outer<slope = 0.5>(x)
            z = local.Outer(x)
            w = local.Plain(x)
        }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        Outer <slope> (a) => (b) { b = local.Inner<leak: float = @slope>(a) }
        <domain: "local", opset_import: ["": 21]>
        Inner <leak: float = 0.25> (a, absent) => (b) {
            leaky = LeakyRelu<alpha: float = @leak>(a)
            b = Clip(leaky, absent)
        }
        <domain: "local", opset_import: ["": 21]>
        Plain <leak> (a) => (b) { b = LeakyRelu<alpha: float = @leak>(a) }""")
        x = -abs(floats(4))
        self.assert_gives(program(x), x * 0.5, x * 0.25, x * 0.01)

    def chain(self, length, body):
        header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
        functions = [f"{header} F{i} (a) => (b) {{ {body.format(i + 1)} }}" for i in range(length)]
        functions.append(f"{header} F{length} (a) => (b) {{ b = Neg(a) }}")
        return "g (float[2] x) => (float y) { y = local.F0(x) }\n" + "\n".join(functions)

    def test_expansion_is_bounded(self):
        self.assert_refused(ValueError, "local.F0 calls itself", self.chain(1, "b = local.F0(a)"))
        self.assert_refused(ValueError, "nests deeper", self.chain(5000, "b = local.F{}(a)"))
        doubling = self.chain(30, "c = local.F{0}(a) b = local.F{0}(c)")
        self.assert_refused(ValueError, "expand to over the limit", doubling)
