import resource
import threading
import unittest
from pathlib import Path

import numpy as np

import rondel as rd


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


class SwapMemoryTest(unittest.TestCase):
    def test_old_weights_do_not_stay_with_the_threads_that_replaced_them(self):
        np.empty(30 << 20, np.uint8)  # After one such block, glibc keeps smaller ones in its heap.
        values = np.ones((1024, 2048), np.float32)
        weight = rd.asarray(values)
        program = rd.compile(lambda x: x @ weight, rd.Spec((8, 1024)), weights={"weight": weight})
        swapped, finished = threading.Semaphore(0), threading.Event()
        self.addCleanup(finished.set)

        def swap():
            try:
                program.replace_weights({"weight": values})
            finally:
                swapped.release()
            finished.wait()  # A thread that lives keeps its own part of malloc's heap.

        levels = []
        for value in range(12):
            values.fill(value)
            threading.Thread(target=swap).start()
            swapped.acquire()
            self.assertEqual(program(rd.ones((8, 1024)))[0, 0].item(), 1024 * value)
            levels.append(resident_bytes())
        self.assertLess(levels[-1] - levels[1], 2 * values.nbytes, levels)
