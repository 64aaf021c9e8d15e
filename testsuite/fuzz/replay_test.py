"""Each fuzzer gets through its seeds, and the inputs that once showed a fault."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from testsuite.fuzz import seeds


class ReplayTest(unittest.TestCase):
    def test_no_seed_shows_a_fault(self):
        # Under a sanitizer, these are for Python alone.
        environment = os.environ | {"LD_PRELOAD": "", "ASAN_OPTIONS": "allocator_may_return_null=1"}
        for fuzzer in seeds.FUZZERS:
            with self.subTest(fuzzer), tempfile.TemporaryDirectory() as folder:
                seeds.write(fuzzer, Path(folder))
                files = sorted(Path(folder).iterdir())
                self.assertGreater(len(files), 3)
                command = [f"testsuite/fuzz/{fuzzer}_replay", *files]
                done = subprocess.run(command, env=environment, capture_output=True)
                self.assertEqual(done.returncode, 0, done.stderr[-6000:].decode(errors="replace"))

    def test_the_fuzzer_of_calls_has_every_function(self):
        declared = re.findall(r"^RD_API .*?(rd_\w+)\(", Path("c_api/rondel.h").read_text(), re.M)
        source = "".join(path.read_text() for path in Path("testsuite/fuzz").glob("*calls.cc"))
        self.assertGreater(len(declared), 100)
        self.assertEqual([name for name in declared if f"{name}(" not in source], [])
