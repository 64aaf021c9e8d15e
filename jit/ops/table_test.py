import unittest

from jit.ops import table
from jit.ops.table import Passing, ResultKind, Type


class TableTest(unittest.TestCase):
    def test_reads_a_signature(self):
        (op,) = table.parse(
            "@nn\n"
            'def f(x: Tensor, /, k: Dim = -1, *more: Tensor, how: Literal["a", "b"] = "b",'
            "      axis: Ints | None = None) -> list[Tensor]:\n"
            '    """Does it."""\n'
        )
        self.assertEqual(
            (op.number, op.doc, op.is_nn, op.is_method, op.result.kind),
            (0, "Does it.", True, False, ResultKind.LIST),
        )
        self.assertEqual(
            [(p.type, p.passing, p.nullable, p.has_default, p.default) for p in op.parameters],
            [
                (Type.TENSOR, Passing.POSITIONAL, False, False, None),
                (Type.DIM, Passing.EITHER, False, True, -1),
                (Type.TENSORS, Passing.VARIADIC, False, False, None),
                (Type.CHOICE, Passing.KEYWORD, False, True, "b"),
                (Type.INTS, Passing.KEYWORD, True, True, None),
            ],
        )
        self.assertEqual(op.parameters[3].choices, ("a", "b"))

    def test_names_the_op_and_the_fault(self):
        good = 'def f(x: Tensor) -> Tensor: "Doc."\n'
        for source, message in [
            (good + good, "op f, line 2: it is in the table twice"),
            ("def f(x: Tensor) -> Tensor: ...", "op f, line 1: it has no docstring"),
            (good.replace("x: Tensor", "x: str"), "op f, line 1: 'str' is not a valid Type"),
            (good.replace("-> Tensor", "-> int"), "op f, line 1: its result must be"),
            ("@fast\n" + good, "op f, line 2: its decorators must be"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(ValueError, message):
                table.parse(source)

    def test_methods_start_with_a_tensor(self):
        firsts = {op.parameters[0].type for op in table.load() if op.is_method}
        self.assertEqual(firsts, {Type.TENSOR})
