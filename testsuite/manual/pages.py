"""The README and docs/, and the code in them."""

import re
from pathlib import Path
from typing import NamedTuple

PAGES = {
    str(path): path.read_text("utf-8") for path in [Path("README.md"), *Path("docs").glob("*.md")]
}


class Snippet(NamedTuple):
    page: str
    language: str
    code: str


SNIPPETS = [
    Snippet(page, language, code)
    for page, text in sorted(PAGES.items())
    for language, code in re.findall(r"^```(\S*)\n(.*?)^```", text, re.M | re.S)
    if language
]


def code_of(page: str, language: str) -> str:
    return "".join(each.code for each in SNIPPETS if each[:2] == (page, language))
