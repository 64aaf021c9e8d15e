"""What Python adds to users' kernels: options, constants, source lines and guards."""

import functools
import pickle
import sys
import unittest

import numpy as np

import rondel as rd

ROW = rd.Spec((4,))
RAMP = [0.0, 1.0, 2.0, 3.0]


def copy(x_ref, o_ref):
    o_ref[...] = x_ref[...]


def scale(x_ref, o_ref, factor):
    o_ref[...] = x_ref[...] * factor


def next_line():
    return f"kernel_test.py:{sys._getframe(1).f_lineno + 1}"


def compiles():
    return rd.counters()["compiles"]


class OptionTest(unittest.TestCase):
    def test_the_result_is_shaped_as_out_is(self):
        x = rd.asarray(RAMP)
        self.assertEqual(rd.kernel(copy, ROW)(x).tolist(), RAMP)
        self.assertEqual(rd.kernel(copy, x)(np.float32(RAMP)).tolist(), RAMP)
        (only,) = rd.kernel(copy, [np.empty(4, np.float32)])(RAMP)
        self.assertEqual(only.tolist(), RAMP)
        self.assertIsNone(rd.kernel(lambda ref: ref.assign(7), writes=0)(x))
        self.assertEqual(x.tolist(), [7] * 4)

    def test_it_decorates_and_keeps_the_name(self):
        @rd.kernel(out=ROW, grid=2, in_blocks=rd.Block(2), out_blocks=rd.Block(2, lambda i: i))
        def repeat_first(x_ref, o_ref):
            """Twice."""
            o_ref[...] = x_ref[...]

        self.assertEqual((repeat_first.__name__, repeat_first.__doc__), ("repeat_first", "Twice."))
        self.assertEqual(repeat_first(RAMP).tolist(), [0, 1, 0, 1])

    def test_a_grid_takes_the_constants_by_name_or_in_a_dict(self):
        def count(o_ref, size, unused):
            o_ref[...] = rd.num_programs(0) * size

        for grid in (lambda size: size + 1, lambda c: (c["size"] + 1,), lambda **c: c["size"] + 1):
            run = rd.kernel(count, rd.Spec(()), grid=grid, constants={"size": 3, "unused": "x"})
            self.assertEqual(run().item(), 12)

    def test_numbers_and_dims_are_scalar_references(self):
        def combine(a_ref, b_ref, *outputs):
            outputs[0][...] = a_ref[...] * b_ref[()]

        size = rd.Dim("size", 0, 9).bind(3)
        self.assertEqual(rd.kernel(combine, ROW)(0.5, size).tolist(), [1.5] * 4)

    def test_at_ds_when_and_fori_loop(self):
        def body(x_ref, o_ref):
            o_ref[...] = 0
            o_ref.at[2:][1] = 5
            o_ref.at[0] += 1
            rd.when(False, lambda: o_ref.assign(9))
            pairs = rd.fori_loop(0, 2, lambda i, sums: sums + x_ref[rd.ds(2 * i, 2)], rd.zeros(2))

            @rd.when(pairs[0] > 1)
            def _():
                o_ref[rd.ds(1, 2)] = pairs

        for check in (None, rd.Check()):
            self.assertEqual(rd.kernel(body, ROW, check=check)(RAMP).tolist(), [1, 2, 4, 5])

    def test_when_and_fori_loop_work_outside_kernels(self):
        x = rd.zeros(3)
        self.assertIsNone(rd.fori_loop(1, rd.asarray(3), lambda i, _: x.__setitem__(i, 2), None))
        rd.when(x.sum() > 3, lambda: x.assign(x + 1))
        self.assertEqual(x.tolist(), [1, 3, 3])

    def test_bad_options_are_named(self):
        for error, fragment, options in (
            (TypeError, "no option 'blocks'", {"blocks": None}),
            (TypeError, "check must be a Check", {"check": True}),
            (TypeError, "in_blocks takes Blocks", {"in_blocks": [(4,)]}),
            (TypeError, "scratch takes", {"scratch": [3]}),
            (TypeError, "parallel takes positions", {"parallel": True}),
            (TypeError, "given 3 references", {"scratch": [ROW]}),
            (TypeError, "constants .factor.", {"constants": {"factor": 2}}),
            (TypeError, "the grid takes .a, b.", {"grid": lambda a, b: 1}),
            (TypeError, "index map", {"in_blocks": rd.Block(4, lambda i: i)}),
            (TypeError, "float", {"grid": 1.5}),
            (TypeError, "one integer", {"in_blocks": rd.Block(4, lambda: 0.5)}),
            (TypeError, "NoneType|None", {"in_blocks": rd.Block(4, lambda: None)}),
            (ValueError, "2 in_blocks for 1 inputs", {"in_blocks": [None, None]}),
            (ValueError, "parallel names 1", {"grid": 2, "parallel": 1}),
            (ValueError, "writes names 1", {"writes": 1}),
            (ValueError, "aliases names 2", {"aliases": {0: 2}}),
            (ValueError, "two inputs", {"aliases": {0: 0, 1: 0}}),
        ):
            with self.subTest(fragment), self.assertRaisesRegex(error, fragment) as caught:
                rd.kernel(copy, ROW, **options)(RAMP)
            self.assertIsInstance(caught.exception, rd.Error)
        with self.assertRaisesRegex(rd.InvalidTypeError, "return nothing"):
            rd.kernel(lambda x_ref, o_ref: x_ref[...] + 1, ROW)(RAMP)
        with self.assertRaisesRegex(rd.InvalidValueError, "copies must be one of"):
            rd.Check(copies="never")
        with self.assertRaisesRegex(rd.InvalidTypeError, "Block: sizes"):
            rd.Block((2.0,))
        with self.assertRaisesRegex(rd.InvalidValueError, "read-only|array"):
            rd.kernel(lambda ref: ref.assign(0), writes=0)(np.ones(4))


class FindingTest(unittest.TestCase):
    def test_a_finding_names_both_lines_in_every_mode_and_pickles(self):
        places = {}

        def early(x_ref, o_ref, buffer, done):
            fetch = rd.async_copy(x_ref, buffer, done)
            places["start"] = next_line()
            fetch.start()

            @rd.when(rd.program_id(0) == 1)
            def _():
                places["load"] = next_line()
                o_ref[...] = buffer[2]

            fetch.wait()

        run = rd.kernel(early, ROW, grid=2, scratch=[ROW, rd.Semaphore()], check=rd.Check())
        for call in (run, rd.jit(run), rd.compile(lambda x: run(x), ROW)):
            with self.assertRaises(rd.KernelCheckError) as caught:
                call(rd.asarray(RAMP))
            found = pickle.loads(pickle.dumps(caught.exception))
            self.assertEqual(
                (found.kind, found.kernel, found.reference, found.element),
                ("race", "early", "buffer", (2,)),
            )
            self.assertEqual(
                found.accesses,
                (("copy_write", (1,), places["start"]), ("read", (1,), places["load"])),
            )
            self.assertIn(places["load"], str(found))

    def test_a_compiled_bad_access_names_its_line(self):
        places = []

        def pick(x_ref, i_ref, o_ref):
            places.append(next_line())
            o_ref[...] = x_ref[i_ref[...]]

        with self.assertRaises(IndexError) as caught:
            rd.kernel(pick, ROW)(RAMP, 4)
        self.assertIn(places[0], str(caught.exception))


class CaptureTest(unittest.TestCase):
    def test_a_repeated_plain_call_compiles_nothing(self):
        def shift(x_ref, by_ref, o_ref):
            o_ref[...] = x_ref[...] + by_ref[...]

        pair = rd.Block(2, lambda i: i)
        counts = []
        for by in (1.0, 2.0, 3.0, 4.0):
            run = rd.kernel(shift, ROW, grid=2, in_blocks=[pair, None], out_blocks=pair)
            self.assertEqual(run(np.float32(RAMP) * by, by).tolist(), [by, 2 * by, 3 * by, 4 * by])
            counts.append(compiles())
        self.assertEqual(counts[0], counts[-1])

    def test_a_guard_skips_a_body_that_calls_kernels(self):
        outer = rd.kernel(scale, ROW, constants={"factor": 2}, scratch=[], check=rd.Check())

        @rd.jit
        def step(x):
            pair = rd.Block(2, lambda i: 1 - i)
            return rd.kernel(copy, x, grid=2, in_blocks=pair, out_blocks=pair)(outer(x))

        for _ in range(5):
            self.assertEqual(step(rd.asarray(RAMP)).tolist(), [0, 2, 4, 6])
        self.assertLessEqual(step.stats.body_runs, 2, step.explain())
        self.assertEqual(step.stats.captures, 1)

    def test_a_guard_sees_what_bodies_maps_and_grids_close_over(self):
        state = {"bias": 0.0, "first": 0, "steps": 2, "factors": [1.0]}

        def add(x_ref, o_ref, factors):
            o_ref[...] = x_ref[...] * factors[0] + state["bias"]

        run = rd.kernel(
            functools.partial(add),
            ROW,
            grid=lambda: state["steps"],
            in_blocks=rd.Block(2, lambda i: (i + state["first"]) % 2),
            out_blocks=rd.Block(2, lambda i: i),
            aliases={0: 0},
            constants={"factors": state["factors"]},
        )
        step, x = rd.jit(lambda x: run(x)), rd.asarray(RAMP)
        for change, expected in (
            (lambda: None, [0, 1, 2, 3]),
            (lambda: state.update(bias=10.0), [10, 11, 12, 13]),
            (lambda: state.update(first=1), [12, 13, 10, 11]),
            (lambda: state.update(steps=1), [12, 13, 2, 3]),
            (lambda: state["factors"].insert(0, 2.0), [14, 16, 2, 3]),
        ):
            change()
            runs = step.stats.body_runs
            for _ in range(5):
                self.assertEqual(step(x).tolist(), expected)
            self.assertLessEqual(step.stats.body_runs - runs, 2, step.explain())

    def test_a_guard_sees_another_kernel_and_a_changed_tensor(self):
        weight = rd.ones(4)
        run = rd.kernel(scale, ROW, constants={"factor": weight})
        step, x = rd.jit(lambda x: run(x)), rd.asarray(RAMP)
        for _ in range(3):
            self.assertEqual(step(x).tolist(), RAMP)
        weight += 1
        self.assertEqual(step(x).tolist(), [0, 2, 4, 6])
        run = rd.kernel(scale, ROW, constants={"factor": 3})
        self.assertEqual(step(x).tolist(), [0, 3, 6, 9])

    def test_a_body_may_call_a_jitted_function_and_a_program(self):
        double, increment = rd.jit(lambda x: x * 2), rd.compile(lambda x: x + 1, ROW)
        for _ in range(3):
            double(rd.ones(4))
        run = rd.kernel(lambda x_ref, o_ref: o_ref.assign(increment(double(x_ref[...]))), ROW)
        self.assertEqual(run(RAMP).tolist(), [1, 3, 5, 7])
