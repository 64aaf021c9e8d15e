import unittest

from testsuite.onnx import coverage


class CoverageTest(unittest.TestCase):
    def test_the_page_is_current(self) -> None:
        page = coverage.PAGE.read_text("utf-8")
        advice = "run ./bazelw run //testsuite/onnx:coverage"
        self.assertEqual(page, coverage.regenerated(page), advice)
