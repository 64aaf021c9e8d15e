"""The code of docs/kernels.md works as the page says."""

import contextlib
import io
import pathlib
import re
import unittest

PAGE = pathlib.Path("docs/kernels.md").read_text(encoding="utf-8")


def code_in(language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S))


class TutorialTest(unittest.TestCase):
    def test_the_python_prints_what_its_comments_say(self):
        script = code_in("python")
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(script, "tutorial.py", "exec"), {"__name__": "tutorial"})
        promised = re.findall(r"# Prints (.*)", script)
        self.assertEqual(len(promised), script.count("print("))
        self.assertEqual(printed.getvalue().splitlines(), promised)

    def test_the_other_languages_are_quoted_from_their_tests(self):
        for language, path in (
            ("go", "bindings/go/kernel_test.go"),
            ("java", "bindings/java/test/KernelTest.java"),
            ("c", "c_api/kernel_test.c"),
        ):
            with self.subTest(language):
                snippet = "".join(code_in(language).split())
                self.assertTrue(snippet)
                self.assertIn(snippet, "".join(pathlib.Path(path).read_text("utf-8").split()))
