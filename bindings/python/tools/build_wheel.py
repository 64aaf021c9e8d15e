"""Packs the package and its stripped libraries into a wheel. Equal inputs give equal bytes."""

import argparse
import base64
import hashlib
import pathlib
import stat
import subprocess
import tempfile
import zipfile

_METADATA = """\
Metadata-Version: 2.4
Name: rondel
Version: {version}
Summary: A tracing JIT for tensors
License-Expression: Apache-2.0
License-File: LICENSE
Classifier: Typing :: Typed
Requires-Python: >=3.11
Requires-Dist: numpy>=2.1
"""

_WHEEL = """\
Wheel-Version: 1.0
Generator: rondel
Root-Is-Purelib: false
Tag: {tag}
"""


def _read(path: pathlib.Path, strip: str) -> bytes:
    if path.suffix != ".so":
        return path.read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        stripped = pathlib.Path(folder, path.name)
        subprocess.run([strip, "--strip-all", "-o", stripped, path], check=True)
        return stripped.read_bytes()


def _record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=pathlib.Path, required=True, help="named as PEP 427 says")
    parser.add_argument("--license", type=pathlib.Path, required=True)
    parser.add_argument("--strip", required=True, help="the program that strips libraries")
    parser.add_argument("files", type=pathlib.Path, nargs="+", help="the package's files")
    options = parser.parse_args()

    _, version, tag = options.output.stem.split("-", 2)
    info = f"rondel-{version}.dist-info"
    files = {f"rondel/{path.name}": _read(path, options.strip) for path in sorted(options.files)}
    files[f"{info}/licenses/LICENSE"] = options.license.read_bytes()
    files[f"{info}/METADATA"] = _METADATA.format(version=version).encode()
    files[f"{info}/WHEEL"] = _WHEEL.format(tag=tag).encode()
    record = "".join(_record_line(name, content) for name, content in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    with zipfile.ZipFile(options.output, "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | 0o644) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
