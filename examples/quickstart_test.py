import subprocess
import unittest


class QuickstartTest(unittest.TestCase):
    def test_agrees_with_the_interpreter_and_reports_each_batch(self):
        output = subprocess.check_output(["examples/quickstart"], encoding="utf-8")
        kernels, _, *rows = output.splitlines()
        self.assertRegex(kernels, r"^kernels: [1-9]\d*$")
        self.assertEqual([row.split()[0] for row in rows], ["1", "32", "100"])
        for row in rows:
            self.assertLessEqual(float(row.split()[-1]), 1e-5)
