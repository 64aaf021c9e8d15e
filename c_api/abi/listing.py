"""Lists what a program built against rondel.h relies on, one fact a line.

Usage: listing.py COMPILER, which adds the header's new facts to the checked-in listing.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

HEADER = Path("c_api/rondel.h")
LISTING = Path("c_api/abi/listing.txt")

# From a subject, such as "function rd_release", to what holds for it.
Facts = dict[str, str]


def _tidy(text: str) -> str:
    return re.sub(r" ?\* ?", "* ", " ".join(text.split())).strip()


def _signature(result: str, parameters: str) -> str:
    types = [re.sub(r"(?<=[\s*])\w+$", "", x.strip()) for x in parameters.split(",")]
    return f"({', '.join(map(_tidy, types))}) -> {_tidy(result)}"


def _declared(code: str) -> Iterator[tuple[str, str]]:
    for result, name, parameters in re.findall(
        r"^RD_API([\w\s*]+?)(rd_\w+)\((.*?)\);", code, re.M | re.S
    ):
        yield f"function {name}", _signature(result, parameters)
    for result, name, parameters in re.findall(
        r"typedef([\w\s*]+)\(\*(\w+)\)\((.*?)\);", code, re.S
    ):
        yield f"type {name}", _signature(result, parameters)
    for meaning, name in re.findall(r"typedef ([\w\s*]+?)\b(rd_\w+);", code):
        yield f"type {name}", _tidy(meaning)


def _fields(body: str) -> Iterator[tuple[str, str]]:
    """The path and the type of each field. Those of an inner union come first."""
    inner = re.compile(r"(?:union|struct) \{(.*?)\} (\w+);", re.S)
    for members, outer in inner.findall(body):
        yield from ((f"{outer}.{path}", kind) for path, kind in _fields(members))
    for declaration in inner.sub("", body).split(";")[:-1]:
        match = re.fullmatch(r"([\w\s*]+?)\b(\w+)(\[\w+\])?", declaration.strip())
        if match is None:
            raise ValueError(f"cannot read the field '{declaration.strip()}'")
        yield match[2], _tidy(match[1]) + (match[3] or "")


def _to_measure(code: str) -> Iterator[tuple[str, str]]:
    """Texts that end with a number, and the C expression for each."""
    for name in re.findall(r"#define (RD_\w+) +[(\d-]", code):
        yield f"constant {name}: ", name
    for body, enum in re.findall(r"typedef enum \w+ \{(.*?)\} (\w+);", code, re.S):
        yield f"type {enum}: enum of size ", f"sizeof({enum})"
        for name in re.findall(r"(?:^|,)\s*(RD_\w+)", body):
            yield f"constant {name}: ", name
    for struct, body in re.findall(r"typedef struct (\w+) \{(.*?)\} \1;", code, re.S):
        fields = list(_fields(body))
        for path, kind in fields:
            yield f"field {struct}.{path}: {kind} at ", f"offsetof({struct}, {path})"
        if fields[0] != ("size", "size_t"):  # Otherwise it may grow.
            yield f"type {struct}: struct of size ", f"sizeof({struct})"


def parse(text: str) -> Facts:
    pairs = (line.partition(": ") for line in text.splitlines())
    return {subject: fact for subject, _, fact in pairs}


def facts_of(header: str, compiler: str) -> Facts:
    code = re.sub(r"/\*.*?\*/", "", header, flags=re.S)
    prints = "".join(
        f'printf("{text}%lld\\n", (long long)({x}));\n' for text, x in _to_measure(code)
    )
    source = f"{header}\n#include <stdio.h>\nint main(void) {{\n{prints}}}\n"
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder, "probe")
        subprocess.run([compiler, "-xc", "-", "-o", probe], input=source.encode(), check=True)
        return dict(_declared(code)) | parse(subprocess.check_output([probe], text=True))


def breaches(promised: Facts, actual: Facts) -> list[str]:
    return [
        f"{subject} was '{fact}', and is "
        + (f"'{actual[subject]}'" if subject in actual else "gone")
        for subject, fact in promised.items()
        if actual.get(subject) != fact
    ]


def main() -> None:
    os.chdir(os.environ.get("BUILD_WORKSPACE_DIRECTORY", "."))
    promised = parse(LISTING.read_text("utf-8"))
    actual = facts_of(HEADER.read_text("utf-8"), sys.argv[1])
    if broken := breaches(promised, actual):
        sys.exit("\n".join(["the header breaks the listing, which only grows:", *broken]))
    LISTING.write_text("".join(f"{key}: {actual[key]}\n" for key in sorted(actual)), "utf-8")
    print(f"added {len(actual) - len(promised)} lines to {LISTING}")


if __name__ == "__main__":
    main()
