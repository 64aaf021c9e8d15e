"""Runs whole processes, one after another and side by side, on one cache."""

import json
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
import unittest

import numpy as np

import rondel  # noqa: F401  (Maps the library into this process.)

# Uses each way to run: plain code; jit, with a write at a bound position and a changing number; and
# compile, with weights to prepare, a symbolic size and a check that fails.
SCRIPT = """
import json
import numpy as np
import rondel as rd

table = rd.asarray(np.arange(12, dtype=np.float32).reshape(4, 3))
log = rd.asarray(np.zeros((5, 3), np.float32))

@rd.jit
def record(row, position, scale):
    log[position] = row * scale

for i in range(3):
    record(rd.asarray(np.full(3, i, np.float32)), rd.Dim("position", 0, 4).bind(i), i + 2.0)

ids = rd.Spec((rd.Dim("count", 0, 9),), rd.int64)
program = rd.compile(lambda ids: rd.nn.embedding(table, ids) @ (table + 1).T, ids)
try:
    program(np.array([7]))
except IndexError as error:
    message = str(error)
results = [(log + 1).tolist(), program(np.array([3, 0])).tolist(), message]
print(json.dumps([rd.counters().compiles, results]))
"""
TABLE = np.arange(12).reshape(4, 3)


class ProcessesTest(unittest.TestCase):
    def setUp(self):
        self.home = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder = self.home / ".cache" / "rondel-programs"

    def start(self, prelude="", **variables):
        environment = {"HOME": str(self.home), "PYTHONPATH": os.environ["PYTHONPATH"], **variables}
        command = [sys.executable, "-BPsc", prelude + SCRIPT]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, env=environment, stdout=pipe, stderr=pipe, text=True)

    def finish(self, process):
        """Checks the results, and returns how many graphs were compiled."""
        output, errors = process.communicate()
        self.assertEqual((process.returncode, errors), (0, ""))
        compiles, (log, products, message) = json.loads(output)
        self.assertEqual(log, [[value] * 3 for value in (1, 4, 9, 1, 1)])
        self.assertEqual(products, (TABLE[[3, 0]] @ (TABLE + 1).T).tolist())
        self.assertRegex(message, "embedding.* 7 ")
        return compiles

    def compiles(self, prelude="", **variables):
        return self.finish(self.start(prelude, **variables))

    def entries(self):
        return sorted(self.folder.glob("*.rondel-entry*"))

    def test_a_second_process_compiles_nothing(self):
        cold = self.compiles()
        self.assertGreaterEqual(cold, 3)
        self.assertEqual(len(self.entries()), cold)
        self.assertEqual(self.compiles(), 0)
        self.assertEqual(self.compiles(RONDEL_CACHE_MB="0"), cold)
        self.assertEqual(self.compiles(RONDEL_CACHE_DIR=str(self.home / "other")), cold)

    def test_switched_off_it_makes_no_folder(self):
        self.compiles(RONDEL_CACHE_MB="0")
        self.assertEqual(list(self.home.iterdir()), [])

    def test_is_switched_off_for_tests(self):
        self.assertEqual(os.environ.get("RONDEL_CACHE_MB"), "0")

    def test_a_malformed_size_is_an_error(self):
        _, errors = self.start(RONDEL_CACHE_MB="lots").communicate()
        self.assertRegex(errors, "InvalidValueError: .*RONDEL_CACHE_MB .* 'lots'")

    def test_damaged_entries_heal(self):
        self.compiles()
        cut, flipped, *_ = self.entries()
        cut.write_bytes(cut.read_bytes()[:-1])
        contents = bytearray(flipped.read_bytes())
        contents[len(contents) // 2] ^= 1
        flipped.write_bytes(contents)
        self.assertEqual([self.compiles(), self.compiles()], [2, 0])

    def test_a_folder_that_others_can_write_is_skipped(self):
        cold = self.compiles()
        self.entries()[0].unlink()
        self.folder.chmod(0o777)
        self.assertEqual(self.compiles(), cold)
        self.assertEqual(len(self.entries()), cold - 1)

    def test_with_no_room_to_write_it_leaves_nothing(self):
        for room in (0, 20):
            limit = (
                "import resource, signal\n"
                "signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n"
                f"resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
            )
            self.assertGreater(self.compiles(limit), 0)
            self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_process_that_is_killed_as_it_fills_it_harms_no_other(self):
        with self.start() as process:
            while not self.entries():
                self.assertIsNone(process.poll())
            process.kill()
        self.compiles()
        self.assertEqual(self.compiles(), 0)

    def test_processes_may_fill_it_at_once(self):
        counts = [self.finish(process) for process in [self.start() for _ in range(3)]]
        self.assertGreaterEqual(sum(counts), len(self.entries()))
        self.assertEqual({entry.suffix for entry in self.entries()}, {".rondel-entry"})
        self.assertEqual(self.compiles(), 0)

    def test_another_build_misses(self):
        cold = self.compiles()
        maps = pathlib.Path("/proc/self/maps").read_text().split()
        library = next(word for word in maps if word.endswith("/librondel.so"))
        copy = shutil.copyfile(library, self.home / "librondel.so")
        self.assertEqual(self.compiles(LD_PRELOAD=str(copy)), 0)

        # The header of the ELF note that holds the build's id, of 32 bytes.
        note = np.array([4, 32, 3], "<u4").tobytes() + b"GNU\0"
        contents = bytearray(copy.read_bytes())
        contents[contents.index(note) + len(note)] ^= 1
        copy.write_bytes(contents)
        self.assertEqual(self.compiles(LD_PRELOAD=str(copy)), cold)
