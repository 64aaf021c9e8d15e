"""What librondel.so shows to the dynamic linker. The one argument is the path of readelf."""

import pathlib
import re
import subprocess
import sys
import unittest

GLIBC = {
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
}
NEWEST_GLIBC = (2, 28)


def readelf(option: str) -> str:
    command = [sys.argv[1], "--wide", option, "c_api/librondel.so"]
    return subprocess.check_output(command, text=True)


def symbols(defined: bool) -> dict[str, str]:
    """Returns the binding of each dynamic symbol, by its name and version."""
    rows = re.findall(r"^ *\d+: (?:\S+ +){3}(\S+) +\S+ +(\S+) +(\S+)", readelf("--dyn-syms"), re.M)
    return {
        name: binding
        for binding, section, name in rows
        if binding != "LOCAL" and (section != "UND") == defined
    }


class LinkageTest(unittest.TestCase):
    def test_exports_exactly_the_functions_of_the_header(self) -> None:
        header = pathlib.Path("c_api/rondel.h").read_text(encoding="utf-8")
        declared = set(re.findall(r"\b(rd_\w+)\(", re.sub(r"/\*.*?\*/", "", header, flags=re.S)))
        self.assertIn("rd_version", declared)
        self.assertEqual(set(symbols(defined=True)), declared)

    def test_needs_no_library_but_glibc(self) -> None:
        dynamic = readelf("--dynamic")
        needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic))
        self.assertIn("libc.so.6", needed)
        self.assertEqual(needed - GLIBC, set())
        self.assertNotRegex(dynamic, r"\((RPATH|RUNPATH)\)")

    def test_needs_no_symbol_that_an_old_glibc_lacks(self) -> None:
        required = [name for name, binding in symbols(defined=False).items() if binding != "WEAK"]
        self.assertTrue(required)
        for name in required:
            with self.subTest(name):
                _, found, version = name.partition("@GLIBC_")
                self.assertTrue(found)
                self.assertLessEqual(tuple(map(int, version.split("."))), NEWEST_GLIBC)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
