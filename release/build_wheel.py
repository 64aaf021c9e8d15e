"""Packs the Python package and its stripped libraries into a wheel."""

import base64
import hashlib
import re
import tomllib
from pathlib import Path
from typing import Any

from release import packing

_WHEEL = """\
Wheel-Version: 1.0
Generator: rondel
Root-Is-Purelib: false
Tag: {tag}
"""


def _metadata(project: dict[str, Any], version: str, licenses: list[Path], readme: Path) -> str:
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", project["name"]),
        ("Version", version),
        ("Summary", project["description"]),
        ("License-Expression", project["license"]),
        *(("License-File", path.as_posix()) for path in licenses),
        *(("Classifier", classifier) for classifier in project["classifiers"]),
        ("Requires-Python", project["requires-python"]),
        *(("Requires-Dist", requirement) for requirement in project["dependencies"]),
        ("Description-Content-Type", "text/markdown"),
    ]
    header = "".join(f"{name}: {value}\n" for name, value in fields)
    return f"{header}\n{readme.read_text('utf-8')}"


def _entry_points(scripts: dict[str, str]) -> str:
    return "[console_scripts]\n" + "".join(f"{name} = {at}\n" for name, at in scripts.items())


def _library(path: Path, strip: str) -> bytes:
    """Bazel starts a run path with folders of the build, where others could plant a library."""
    return re.sub(
        rb"\$ORIGIN/[^\0]*:\$ORIGIN\0",
        lambda run_path: b"$ORIGIN".ljust(len(run_path[0]), b"\0"),
        packing.stripped(path, strip),
    )


def _module_name(path: Path) -> str:
    return "/".join(path.parts[path.parts.index("rondel") :])


def _record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def main() -> None:
    parser = packing.options_parser(__doc__)
    parser.add_argument("--output", type=Path, required=True, help="named as PEP 427 says")
    parser.add_argument("--pyproject", type=Path, required=True)
    parser.add_argument("--readme", type=Path, required=True)
    parser.add_argument("--modules", type=Path, nargs="+", required=True)
    parser.add_argument("--libraries", type=Path, nargs="+", required=True)
    options = parser.parse_args()

    project = tomllib.loads(options.pyproject.read_text("utf-8"))["project"]
    info = f"rondel-{options.version}.dist-info"
    files = {_module_name(path): path.read_bytes() for path in sorted(options.modules)}
    files |= {f"rondel/{x.name}": _library(x, options.strip) for x in options.libraries}
    files |= {f"{info}/licenses/{path}": path.read_bytes() for path in options.licenses}
    texts = {
        "METADATA": _metadata(project, options.version, options.licenses, options.readme),
        "WHEEL": _WHEEL.format(tag=options.output.stem.split("-", 2)[2]),
        "entry_points.txt": _entry_points(project["scripts"]),
    }
    files |= {f"{info}/{name}": text.encode() for name, text in texts.items()}
    record = "".join(_record_line(name, content) for name, content in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    packing.write_zip(options.output, files)


if __name__ == "__main__":
    main()
