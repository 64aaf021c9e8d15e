import dataclasses
import unittest

import numpy as np

from benchmarks.kernels.compare import ROWS, lines_of, time_row
from benchmarks.measure import Measurement, Method

METHOD = Method(threads=1, rounds=2, round_seconds=0.001)


class CompareTest(unittest.TestCase):
    def test_our_entrants_are_right_at_a_size_that_no_block_divides(self):
        for name, row in ROWS.items():
            ours = [entrant for entrant in row.entrants if entrant.startswith("in_rondel")]
            with self.subTest(name):
                measured = time_row(dataclasses.replace(row, entrants=ours), 262, METHOD)
                self.assertEqual(list(measured), ours)

    def test_a_wrong_result_has_no_time(self):
        with self.assertRaisesRegex(RuntimeError, "row_softmax: its relative L2 error"):
            time_row(dataclasses.replace(ROWS["softmax"], reference=np.exp), 8, METHOD)

    def test_a_ratio_above_one_means_that_the_subject_is_faster(self):
        measured = {"ours": Measurement(0, [1e-3, 1e-3]), "theirs": Measurement(0, [2e-3, 4e-3])}
        self.assertEqual(
            lines_of("row", measured), ["| row | ours | 1 | theirs | 3 | 3.00 (2.50 to 3.50) |"]
        )


if __name__ == "__main__":
    unittest.main()
