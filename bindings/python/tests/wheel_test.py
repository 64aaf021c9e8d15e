"""Installs the wheel away from the build, and uses it as a user would."""

import importlib.metadata
import pathlib
import subprocess
import sys
import tempfile
import unittest

PROGRAM = """\
import importlib.metadata

import numpy as np

import rondel as rd


class Model:
    def __init__(self) -> None:
        self.weight = rd.asarray(np.eye(2, dtype=np.float32))

    @rd.jit
    def score(self, x: rd.Tensor) -> rd.Tensor:
        return rd.nn.relu(x @ self.weight - 1).sum(axis=1)


program = rd.compile(Model().score, rd.Spec((rd.Dim("batch", 0, 8) + 1, 2), rd.float32))
scores: rd.Tensor = program(np.array([[1, 2], [3, 4]], np.float32))
print(scores.tolist(), rd.__version__ == importlib.metadata.version("rondel"))
"""


class WheelTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (wheel,) = pathlib.Path("bindings/python").glob("*.whl")
        options = ["--no-index", "--no-deps", "--no-cache-dir", "--target=site"]
        cls.python("-m", "pip", "install", *options, wheel.absolute()).check_returncode()

    @classmethod
    def python(cls, *arguments):
        environment = {"PYTHONPATH": str(cls.folder / "site")}
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=cls.folder, env=environment, stdout=subprocess.PIPE, text=True
        )

    def test_runs_with_nothing_from_the_build(self):
        self.assertEqual(self.python("-c", PROGRAM).stdout, "[1.0, 5.0] True\n")

    def test_installs_the_command(self):
        self.assertRegex(self.python("site/bin/rondel", "--version").stdout, r"^rondel \d")

    def test_names_no_folder_of_the_build(self):
        libraries = list(self.folder.glob("site/rondel/*.so"))
        self.assertEqual(len(libraries), 2)
        for library in libraries:
            self.assertFalse(b"$ORIGIN/" in library.read_bytes(), library.name)

    def test_carries_each_licence_that_it_declares(self):
        (info,) = self.folder.glob("site/rondel-*.dist-info")
        declared = importlib.metadata.PathDistribution(info).metadata.get_all("License-File")
        self.assertLessEqual({"LICENSE", "third_party/licenses/llvm.txt"}, set(declared))
        self.assertEqual([x for x in declared if not (info / "licenses" / x).is_file()], [])

    def test_type_checker_accepts_good_code_and_finds_a_mistake(self):
        (self.folder / "user.py").write_text(PROGRAM + 'rd.sum(scores, axis="rows")\n')
        report = self.python("-m", "mypy", "--strict", "user.py").stdout
        self.assertIn('Argument "axis" to "sum" has incompatible type "str"', report)
        self.assertIn("Found 1 error", report)
