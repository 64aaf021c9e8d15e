"""Every snippet of the manual runs here, or is quoted from a file that another test runs."""

import contextlib
import io
import json
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx.parser

import rondel as rd
from testsuite.manual.pages import SNIPPETS, code_of

ROOT = Path.cwd()
IDS = np.array([[0, 3, 1]])
MASK = np.array([[1, 1, 0]])
MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
model (int64[batch, sequence] input_ids, int64[batch, sequence] attention_mask)
    => (float[batch, sequence] last_hidden_state) {
  masked = Mul(input_ids, attention_mask)
  last_hidden_state = Cast<to = 1>(masked)
}
"""

# The tested files that a page's snippets may be quoted from.
QUOTED = {
    "python": ["jit/ops/table.pyi"],
    "c++": ["jit/ops/activations.cc"],
    "c": ["testsuite/manual/snippets.c", "c_api/kernel_test.c"],
    "go": [
        "testsuite/manual/go/main.go",
        "bindings/go/example_test.go",
        "bindings/go/kernel_test.go",
    ],
    "java": ["testsuite/manual/Snippets.java", "bindings/java/test/KernelTest.java"],
}
# By .ci/packages, against the packages.
PACKAGED = "README.md", "docs/packages.md"
# On the emulator, by :gpu_snippet_test.
ON_A_GPU = "docs/cuda.md", "python"


def without_layout(code):
    return "".join(re.sub(r"/\*.*?\*/| //.*", "", code).split())


def is_quoted(snippet):
    sources = [(ROOT / path).read_text("utf-8") for path in QUOTED.get(snippet.language, [])]
    parts = [without_layout(part) for part in snippet.code.split("\n\n")]
    return any(all(part in without_layout(source) for part in parts) for source in sources)


class SnippetsTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        Path("model.onnx").write_bytes(onnx.parser.parse_model(MODEL).SerializeToString())

    def run_python(self, page, **names):
        """Checks what the page's comments say that it prints, and gives its variables."""
        script = code_of(page, "python")
        names |= {"rd": rd, "Path": Path}
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(script, "tutorial.py", "exec"), names)
        if promised := re.findall(r"# Prints (.*)", script):
            self.assertEqual(printed.getvalue().splitlines(), promised)
        return names

    def output_of(self, *command):
        done = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout.splitlines()

    def save_programs(self):
        def step(cache, position, scale):
            cache[position] = scale
            return cache[: position + 1].mean()

        def decode(cache, token, position):
            cache[position] = token.astype(rd.float32)
            return {"logits": cache[: position + 1, 0].sum().broadcast_to((50257,))}

        position = rd.Dim("position", 0, 1023)
        rd.compile(step, rd.Spec((1024, 64), writable=True), position, 4.0).save("step.rondel")
        cache = rd.Spec((1024, 768), writable=True)
        rd.compile(decode, cache, rd.Spec((1,), rd.int64), position).save("decoder.rondel")

    def test_no_snippet_is_left_out(self):
        for snippet in SNIPPETS:
            page = Path(snippet.page).stem.lower().replace("-", "_")
            is_run = hasattr(self, f"test_{snippet.language}_of_{page}")
            # .ci/lint looks up the targets of commands that build, test or measure.
            is_build = snippet.language == "sh" and re.search(r"bazelw|\.ci/|pip ", snippet.code)
            is_elsewhere = snippet.page in PACKAGED or snippet[:2] == ON_A_GPU
            with self.subTest(snippet.page, code=snippet.code):
                self.assertTrue(is_run or is_build or is_elsewhere or is_quoted(snippet))

    def test_python_of_readme(self):
        self.run_python("README.md")
        self.assertEqual(rd.load("score.rondel")(np.ones((1, 3), np.float32)).tolist(), [2.5])

    def test_python_of_python(self):
        self.assertEqual(self.run_python("docs/python.md")["step"].stats.captures, 1)

    def test_python_of_kernels(self):
        script = code_of("docs/kernels.md", "python")
        self.assertEqual(script.count("# Prints"), script.count("print("))
        self.run_python("docs/kernels.md")

    def test_python_of_control_flow(self):
        names = self.run_python("docs/control-flow.md")
        self.assertEqual(names["length"].item(), 8)
        self.assertEqual(names["tokens"][:9].tolist(), [6, 3, 10, 5, 16, 8, 4, 2, 0])

    def test_python_of_programs(self):
        names = self.run_python("docs/programs.md", table=rd.ones((20, 64)), head=rd.ones((64, 2)))
        np.testing.assert_allclose(names["logits"], [64 / 0.7] * 2, rtol=1e-6)

    def test_python_of_graph_text(self):
        weight = rd.asarray([1.0, 2.0])
        program = rd.compile(lambda x: x * weight, rd.Spec((2,)))
        names = self.run_python("docs/graph-text.md", program=program)
        self.assertEqual(names["same"](weight).tolist(), [1, 4])
        self.assertEqual(names["typed"](rd.ones((2, 3))).tolist(), [3, 3])

    def test_python_of_onnx(self):
        names = self.run_python("docs/onnx.md", ids=IDS, mask=MASK)
        self.assertEqual(names["logits"].tolist(), [[0, 3, 0]])
        self.assertEqual(rd.load("model.rondel")(IDS, MASK)[0].tolist(), [[0, 3, 0]])

    def test_python_of_profiling(self):
        self.run_python("docs/profiling.md", program=rd.load_onnx("model.onnx"), ids=IDS, mask=MASK)
        self.assertTrue(json.loads(Path("trace.json").read_text())["traceEvents"])
        self.assertIn("digraph", Path("graph.dot").read_text())
        self.assertIn("<svg", Path("memory.svg").read_text())

    def test_sh_of_command(self):
        np.savez("inputs.npz", input_ids=IDS, attention_mask=MASK)
        define = f'rondel() {{ "{sys.executable}" -m rondel "$@"; }}\n'
        self.output_of("bash", "-ec", define + code_of("docs/command.md", "sh"))
        self.assertEqual(np.load("outputs.npz")["last_hidden_state"].tolist(), [[0, 3, 0]])

    def test_each_stage_is_dumped(self):
        Path("folder").mkdir()
        script = "import rondel as rd; rd.nn.softmax(rd.arange(5.0)).numpy()"
        self.output_of("env", "RONDEL_DUMP=folder", sys.executable, "-c", script)
        for extension, word in ("lowered", "reduce("), ("loop", "store"), ("ll", "define "):
            texts = [path.read_text() for path in Path("folder").glob(f"*.{extension}")]
            self.assertIn(word, "".join(texts))

    def test_the_programs_that_are_quoted(self):
        self.save_programs()
        for program, expected in {
            "c": ["5.5 0", "0.5", "input_ids", "0 2", "-2 4"],
            "go/go": ["[0 2] <nil>", "1024 <nil>", "true <nil>"],
            "java": ["[5.5, 0.0]", "1024.0", "3"],
        }.items():
            with self.subTest(program):
                self.assertEqual(self.output_of(ROOT / "testsuite/manual" / program), expected)
