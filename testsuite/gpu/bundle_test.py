"""Unpacks the bundle, and runs it on the CPU with nothing of the build in reach."""

import pathlib
import re
import subprocess
import sys
import tarfile
import tempfile
import unittest

ARCHIVE = pathlib.Path(__file__).parent / "rondel-gpu.tar.gz"


class BundleTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        with tarfile.open(ARCHIVE) as archive:
            archive.extractall(cls.folder, filter="data")

    def run_bundle(self, *arguments):
        path = f"{pathlib.Path(sys.executable).parent}:/usr/bin:/bin"
        result = subprocess.run(
            ["rondel-gpu/run", *arguments],
            cwd=self.folder,
            env={"PATH": path, "RONDEL_CACHE_MB": "0"},
            capture_output=True,
            text=True,
        )
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def test_it_is_small_enough(self):
        self.assertLess(ARCHIVE.stat().st_size, 60e6)

    def test_its_binaries_need_only_glibc(self):
        files = [path for path in self.folder.rglob("*") if path.is_file()]
        binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
        listing = subprocess.check_output(["ldd", *binaries], text=True)
        needed = set(re.findall(r"lib([^.\s/]+)\.so\S* =>", listing))
        self.assertIn("c", needed)
        self.assertLessEqual(needed, {"c", "dl", "m", "pthread", "rt", "rondel"})

    def test_it_runs_the_suite_from_both_languages(self):
        for language in ("c", "python"):
            output = self.run_bundle("suite", language, "exchange/*between*", "--device=cpu:1")
            self.assertIn("1 passed, 0 failed", output)

    def test_it_has_the_custom_ops_of_the_suite(self):
        output = self.run_bundle("suite", "c", "custom_ops/*failure*", "--device=cpu")
        self.assertIn("1 passed, 0 failed", output)

    def test_it_runs_every_row_of_the_benchmark(self):
        output = self.run_bundle("benchmark", "--device=cpu", "--small", "--rounds=1")
        self.assertEqual(output.count("| rondel "), 10)
