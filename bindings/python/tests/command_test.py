"""The rondel command, as a user runs it."""

import contextlib
import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import rondel as rd
from rondel._command import outputs, terminal

MODELS = Path("testsuite/models").absolute()
COMMAND = [sys.executable, "-m", "rondel"]
TABLE = np.arange(1, 9, dtype=np.float32).reshape(4, 2)
IDS = np.array([[0, 3, 1], [2, 2, 0]])
MASK = np.array([[1, 1, 0], [1, 0, 1]], np.float32)
POOLED = (TABLE[IDS] * MASK[..., None]).sum(1)


class Unpickled:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


class CommandTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        shutil.copyfile(MODELS / "pooler.onnx", "pooler.onnx")
        np.savez("in.npz", ids=IDS, mask=MASK)

    def succeeds(self, *arguments):
        done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

    def fails(self, message, *arguments, status=1):
        """Says one thing, and changes no file."""
        before = {path: path.read_bytes() for path in Path().iterdir()}
        done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
        self.assertRegex(done.stderr, rf"\Arondel: [^\n]*{message}[^\n]*\n\Z")
        self.assertEqual(done.returncode, status)
        self.assertEqual({path: path.read_bytes() for path in Path().iterdir()}, before)
        return done

    def start_endless_run(self, **streams):
        np.save("x.npy", np.ones(3, np.float32))
        arguments = "run", MODELS / "control_flow.onnx", "x.npy", f"trips={2**62}", "-o", "out.npz"
        process = subprocess.Popen([*COMMAND, *arguments], **streams)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def test_compile_saves_a_program_with_the_dims_and_targets(self):
        self.succeeds(
            "compile", "pooler.onnx", "--dim=batch=2", "--dim=sequence=1:4", "--target=x86-64-v3"
        )
        program = rd.load("pooler.rondel")
        self.assertEqual(program.target, "x86-64-v3")
        np.testing.assert_array_equal(program(IDS, MASK)[0], POOLED)
        summary = self.succeeds("inspect", "pooler.rondel")
        self.assertRegex(summary, r"ids +int64\[2, sequence\]")
        self.assertRegex(summary, r"sequence +1 to 4")
        self.assertEqual(sorted(os.listdir()), ["in.npz", "pooler.onnx", "pooler.rondel"])

    def test_inspect_shows_kernels_and_memory_and_draws_them(self):
        at = "--at", "batch=100", "--at", "sequence=9"
        summary = self.succeeds("inspect", "pooler.onnx", *at, "--graph=g.dot", "--memory=m.svg")
        self.assertRegex(summary, rf"kernels +{rd.load_onnx('pooler.onnx').kernel_count}\n")
        self.assertRegex(summary, r"(?s)Memory at batch = 100, sequence = 9\n.*outputs +8.0 kB")
        self.assertTrue(Path("g.dot").read_text().startswith("digraph"))
        self.assertTrue(ElementTree.parse("m.svg").getroot().tag.endswith("svg"))
        self.assertIn("gather(", self.succeeds("inspect", "pooler.onnx", "--text"))
        self.assertIn(".target sm_90", self.succeeds("inspect", "pooler.onnx", "--code=sm_90"))

    def test_inspect_lists_unsupported_ops(self):
        listing = self.fails("not supported", "inspect", MODELS / "unsupported.onnx").stdout
        self.assertRegex(listing, r"com.example.Wobble +x2")
        self.assertRegex(listing, r"ai.onnx.ml.Binarizer +x1")
        self.fails("Binarizer.*Wobble|Wobble.*Binarizer", "compile", MODELS / "unsupported.onnx")

    def test_run_takes_inputs_by_name_and_by_position(self):
        np.save("ids.npy", IDS.astype(">i8"))
        np.save("mask.npy", np.asfortranarray(MASK))
        for inputs in (["in.npz"], ["mask.npy", "ids=ids.npy"], ["ids.npy", "mask.npy"]):
            self.succeeds("run", "pooler.onnx", "-o", "out.npz", *inputs)
            with np.load("out.npz") as results:
                self.assertEqual(results.files, ["pooled", "flat"])
                np.testing.assert_array_equal(results["pooled"], POOLED)
        self.assertIn(
            f"pooled: float32[2, 2]\n{POOLED}", self.succeeds("run", "pooler.onnx", "in.npz")
        )

    def test_a_saved_program_takes_numbers_and_bfloat16(self):
        size = rd.Dim("size", 2, 9)
        specs = rd.Spec((size + 1,), rd.bfloat16), rd.Scalar(rd.bfloat16, default=2.0)
        rd.compile(lambda x, scale: {"file": x * scale}, *specs).save("scale")
        np.save("x.npy", np.arange(3, dtype=np.float32))
        self.succeeds("run", "scale", "x.npy", "scale=-1.5", "-o", "y.npy")
        np.testing.assert_array_equal(np.load("y.npy"), [0, -1.5, -3])
        self.succeeds("run", "scale", "x.npy", "-o", "y.npz")
        with np.load("y.npz") as results:
            np.testing.assert_array_equal(results["file"], [0, 2, 4])
        self.assertIn("at size = 2", self.succeeds("bench", "scale", "--calls=1"))

    def test_a_model_that_specialises_needs_inputs(self):
        model = MODELS / "reshaper.onnx"
        np.savez("in.npz", x=np.arange(6, dtype=np.int32), shape=[2, -1])
        self.assertIn("y: int32[2, 3]", self.succeeds("run", model, "in.npz"))
        self.assertIn("for each", self.succeeds("inspect", model))
        summary = self.succeeds("inspect", model, "in.npz")
        self.assertRegex(summary, r"(?s)y +int32\[2, size // 2\].*choose other sizes")
        self.fails("choose other sizes", "inspect", model, "in.npz", "--at=size=3")
        self.assertRegex(self.succeeds("bench", model, "in.npz", "--calls=2"), r"calls +2\n")
        self.fails("give it inputs", "bench", model)
        self.fails("give it inputs", "compile", model)
        self.succeeds("compile", model, "in.npz")
        np.save("x.npy", np.arange(6, dtype=np.int32))
        self.assertIn("y: int32[2, 3]", self.succeeds("run", "reshaper.rondel", "x.npy"))

    def test_bench_times_calls_and_kernels(self):
        options = "--at=batch=4", "--calls=5", "--threads=1", "--profile", "--trace=t.json"
        report = self.succeeds("bench", "pooler.onnx", *options)
        self.assertRegex(
            report, r"(?s)batch = 4, sequence = 1\n.*threads +1\n +calls +5\n.*GFLOP/s"
        )
        self.assertTrue(json.loads(Path("t.json").read_text())["traceEvents"])

    def test_mistakes_get_one_message(self):
        np.savez("bad.npz", ids=IDS + 9, mask=MASK)
        Path("cut.npz").write_bytes(Path("in.npz").read_bytes()[:-30])
        self.fails("COMMAND", status=2)
        self.fails("NAME=SIZE", "compile", "pooler.onnx", "--dim", "batch", status=2)
        self.fails("absent.onnx", "compile", "absent.onnx")
        self.fails("not an ONNX model", "inspect", "in.npz")
        self.fails(r"\(pooler.rondel\): unknown .*z80", "compile", "pooler.onnx", "--target=z80")
        self.fails("no folder", "compile", "pooler.onnx", "-o", "absent/out.rondel")
        self.fails("no dim 'bach'", "inspect", "pooler.onnx", "--at=bach=2")
        self.fails("absent.npy", "run", "pooler.onnx", "absent.npy")
        self.fails("cannot read cut.npz", "run", "pooler.onnx", "cut.npz")
        self.fails("twice", "run", "pooler.onnx", "in.npz", "in.npz")
        self.fails("ids", "run", "pooler.onnx")
        self.fails("need a .npz", "run", "pooler.onnx", "in.npz", "-o", "out.npy")
        self.fails("out of", "run", "pooler.onnx", "bad.npz", "-o", "in.npz")

    def test_an_input_is_never_overwritten(self):
        os.link("in.npz", "same.npz")
        Path("link.rondel").symlink_to("pooler.onnx")
        self.fails("is an input", "run", "pooler.onnx", "in.npz", "-o", "same.npz")
        self.fails("is an input", "compile", "pooler.onnx", "-o", "link.rondel")
        self.fails("not a saved program", "compile", "pooler.onnx", "-o", "in.npz")

    def test_files_that_need_no_trust_run_no_code(self):
        np.savez("objects.npz", ids=np.array([Unpickled()]), mask=MASK)
        self.fails("Python objects", "run", "pooler.onnx", "objects.npz")
        rd.load_onnx("pooler.onnx").save("disguised.onnx")
        self.fails("native code", "inspect", "disguised.onnx")

    def test_names_stay_text(self):
        content = Path("pooler.onnx").read_bytes()
        Path("odd.onnx").write_bytes(content.replace(b"mask", b"\x1b[2J"))
        spec = rd.Spec((rd.Dim("b\u202e\x9b", 2, 9),))
        rd.compile(lambda x: {"\x1b[2J\r": x + 1}, spec).save("odd.rondel")
        summary = self.succeeds("inspect", "odd.rondel")
        self.assertIn(r"\x1b[2J\r  float32[b\u202e\x9b]", summary)
        texts = (
            summary,
            self.succeeds("inspect", "odd.onnx"),
            self.succeeds("bench", "odd.rondel", "--calls=1", "--profile"),
            self.fails(r"\\x1b\[2J", "run", "odd.onnx", "in.npz").stderr,
        )
        self.assertTrue("".join(texts).replace("\n", "").isprintable())

    def test_a_closed_pipe_is_an_error(self):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer, "wb") as pipe:
            command = [*COMMAND, "inspect", "pooler.onnx"]
            done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)
        self.assertEqual(done.stderr, "rondel: cannot write the output: Broken pipe\n")
        self.assertEqual(done.returncode, 1)

    def test_a_terminal_sees_progress_until_ctrl_c(self):
        screen, device = pty.openpty()
        self.addCleanup(os.close, screen)
        process = self.start_endless_run(stderr=device, env=os.environ | {"TERM": "xterm"})
        os.close(device)
        shown = b""
        while b"Running" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        while not shown.endswith(b"\n"):
            shown += os.read(screen, 4096)
        self.assertTrue(shown.endswith(b"\r\x1b[Krondel: interrupted\r\n"), shown)
        self.assertEqual(process.wait(), -signal.SIGINT)
        self.assertEqual(sorted(os.listdir()), ["in.npz", "pooler.onnx", "x.npy"])

    def test_the_bar_follows_the_engines_counters(self):
        before = rd.counters()
        rd.compile(lambda x: rd.tan(x) * 0.123, rd.Spec((77,)))
        after = rd.counters()
        self.assertEqual(after.kernels_to_compile - before.kernels_to_compile, 1)
        self.assertEqual(after.kernels_compiled, after.kernels_to_compile)
        later = rd.Counters(**vars(after) | {"kernels_to_compile": after.kernels_to_compile + 3})
        self.assertRegex(
            terminal.progress_line("A", 2, before, later), r"\[#{5} {15}\] 1/4 kernels"
        )

    def test_a_failed_write_leaves_the_old_file(self):
        old = Path("in.npz").read_bytes()
        with (
            self.assertRaisesRegex(terminal.CommandError, "in.npz: No space"),
            outputs.replacing(Path("in.npz")) as draft,
        ):
            draft.write_bytes(b"half")
            raise OSError(28, "No space left on device")
        self.assertEqual(Path("in.npz").read_bytes(), old)
        self.assertEqual(sorted(os.listdir()), ["in.npz", "pooler.onnx"])
