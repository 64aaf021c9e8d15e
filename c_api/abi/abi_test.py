"""rondel.h changes only by addition. The one argument is the C compiler."""

import ctypes
import sys
import unittest

from c_api.abi import listing

HEADER = listing.HEADER.read_text("utf-8")
PROMISED = listing.parse(listing.LISTING.read_text("utf-8"))


def breaches_after(*edits: tuple[str, str]) -> list[str]:
    header = HEADER
    for old, new in edits:
        assert old in header, old
        header = header.replace(old, new, 1)
    return listing.breaches(PROMISED, listing.facts_of(header, sys.argv[1]))


class AbiTest(unittest.TestCase):
    def test_the_header_keeps_every_promise(self) -> None:
        self.assertEqual(breaches_after(), [])

    def test_both_libraries_have_every_function_and_the_headers_version(self) -> None:
        names = [key.split()[1] for key in PROMISED if key.startswith("function ")]
        for path in ("c_api/librondel.so", "c_api/runtime_only/librondel.so"):
            library = ctypes.CDLL(path)
            self.assertEqual([name for name in names if not hasattr(library, name)], [])
            self.assertEqual(str(library.rd_abi_version()), PROMISED["constant RD_ABI_VERSION"])

    def test_additions_and_new_names_of_parameters_pass(self) -> None:
        edits = (
            (
                "RD_API int64_t rd_get_threads",
                "RD_API int rd_new(void);\nRD_API int64_t rd_get_threads",
            ),
            ("RD_UNKNOWN = 2", "RD_UNKNOWN = 2, RD_PERHAPS = 99"),
            ("} rd_load_options;", "int64_t newest;\n} rd_load_options;"),
            ("rd_release(rd_handle handle)", "rd_release(rd_handle any)"),
        )
        self.assertEqual(breaches_after(*edits), [])

    def test_each_kind_of_change_fails(self) -> None:
        for old, new, subject in (
            ("rd_get_threads(void)", "rd_threads(void)", "function rd_get_threads"),
            ("rd_set_threads(int64_t", "rd_set_threads(int32_t", "function rd_set_threads"),
            ("int64_t rd_dtype_size", "int32_t rd_dtype_size", "function rd_dtype_size"),
            ("function)(void* context);", "function)(void);", "type rd_poll_function"),
            ("typedef int64_t rd_device", "typedef int32_t rd_device", "type rd_device"),
            ("RD_UNKNOWN = 2", "RD_UNKNOWN = 3", "constant RD_UNKNOWN"),
            ("RD_MAX_MESSAGE 1024", "RD_MAX_MESSAGE 512", "type rd_error"),
            ("} rd_array;", "int64_t stride;\n} rd_array;", "type rd_array"),
            (
                "int64_t max_captures;",
                "int64_t a;\nint64_t max_captures;",
                "field rd_jit_options.fullgraph",
            ),
            ("double real;", "int64_t real;", "field rd_value.as.real"),
        ):
            with self.subTest(new):
                found = breaches_after((old, new))
                self.assertTrue(any(line.startswith(subject + " was") for line in found), found)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
