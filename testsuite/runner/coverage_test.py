import pathlib
import tempfile
import unittest

from testsuite.runner import cases, proxies

ABILITIES = frozenset({"compile_options", "foreign_dlpack", "nested_lists", "runtime_only"})


class CoverageTest(unittest.TestCase):
    def test_every_op_is_in_a_value_case(self):
        checked = set()
        for case in cases.select("*"):
            with tempfile.TemporaryDirectory() as folder:
                checked |= case.lower(ABILITIES, pathlib.Path(folder)).checked_ops
        self.assertEqual(sorted(set(proxies.OPS) - checked), [])
