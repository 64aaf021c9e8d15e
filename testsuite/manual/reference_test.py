"""Each public name has its reference comment, and each link in the manual leads somewhere."""

import inspect
import os
import re
import unittest
from pathlib import Path

import rondel as rd
from testsuite.manual.pages import PAGES


def sources(pattern):
    found = {path: path.read_text("utf-8") for path in Path().glob(pattern)}
    assert found, pattern
    return found.items()


def public_members(owner):
    names = vars(owner).get("__all__") or [name for name in vars(owner) if not name.startswith("_")]
    return [(name, vars(owner)[name]) for name in names]


def anchors_of(text):
    headings = re.findall(r"^#+ (.*)", text, re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


class ReferenceTest(unittest.TestCase):
    maxDiff = None

    def test_python(self):
        members = public_members(rd) + public_members(rd.nn)
        for name, owner in list(members):
            if inspect.isclass(owner):
                members += [(f"{name}.{inner}", each) for inner, each in public_members(owner)]
        kinds = inspect.isroutine, inspect.isclass, lambda member: isinstance(member, property)
        documented = {name: each.__doc__ for name, each in members if any(k(each) for k in kinds)}
        self.assertGreater(len(documented), 200)
        self.assertEqual([name for name, text in documented.items() if not text], [])

    def test_c(self):
        """Functions that belong together share a paragraph, and so its comment."""
        for path, text in [*sources("c_api/rondel.h"), *sources("jit/ops/include/rondel_ops.h")]:
            public = r"^(RD_API|static inline) [^(]*[^_(]\("
            paragraphs = [each for each in text.split("\n\n") if re.search(public, each, re.M)]
            self.assertGreater(len(paragraphs), 50)
            self.assertEqual([each for each in paragraphs if "/*" not in each], [], path)

    def test_go(self):
        exported = r"func (\(\w* ?\*?[A-Z][\w\[\], ]*\) )?[A-Z]|(type|var|const) [A-Z]"
        bare = [
            f"{path}: {line}"
            for path, text in sources("bindings/go/*.go")
            for before, line in zip(["", *text.splitlines()], text.splitlines(), strict=False)
            if re.match(exported, line) and not before.startswith("//")
            if not path.name.endswith("_test.go")
        ]
        # In a group with no comment of its own, each name needs one.
        for path, text in sources("bindings/go/*.go"):
            for group in re.findall(r"\n\n(?:const|var) \((\n.*?)^\)", text, re.M | re.S):
                uncommented = re.sub(r"(\t//.*\n)+.*|.* // .*", "", group)
                bare += [f"{path}: {name}" for name in re.findall(r"\n\t([A-Z]\w*)", uncommented)]
        self.assertEqual(bare, [])

    def test_java(self):
        public_type = (
            r"(\S+)(\s+@\w+(\(.*\))?)*\s+public [a-z ]*(class|interface|enum|record) (\w+)"
        )
        bare = [
            f"{path}: {found[5]}"
            for path, text in sources("bindings/java/src/rondel/*.java")
            for found in re.finditer(public_type, re.sub(r" // .*", "", text))
            if found[1] != "*/"
        ]
        self.assertEqual(bare, [])

    def test_links_between_pages(self):
        broken = []
        for page, text in PAGES.items():
            for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text):
                target = os.path.normpath(Path(page).parent / path) if path else page
                is_page = re.fullmatch(r"docs/.*\.md|README\.md", target)
                if is_page and (
                    target not in PAGES or anchor not in ["", *anchors_of(PAGES[target])]
                ):
                    broken.append(f"{page}: {path}#{anchor}")
        self.assertEqual(broken, [])
