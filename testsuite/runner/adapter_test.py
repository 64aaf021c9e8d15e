import sys
import unittest

from testsuite.runner.adapter import Adapter


class AdapterTest(unittest.TestCase):
    FAKE = """
import os, signal, sys
for line in sys.stdin:
    print("ok 0", flush=True)
    if line == "crash\\n":
        os.kill(os.getpid(), signal.SIGKILL)
    if line == "hang\\n":
        signal.pause()
    print("done", flush=True)
"""

    def test_a_crash_fails_only_its_case(self):
        adapter = Adapter([sys.executable, "-c", self.FAKE], timeout_seconds=600)
        self.assertEqual(adapter.run("crash"), ["ok 0", "failed adapter it ended with status -9"])
        self.assertEqual(adapter.run("none"), ["ok 0"])
        self.assertEqual(adapter.close(), 0)

    def test_a_hang_fails_its_case(self):
        adapter = Adapter([sys.executable, "-c", self.FAKE], timeout_seconds=0.2)
        self.assertEqual(adapter.run("hang")[-1], "failed adapter no answer in 0.2 seconds")
