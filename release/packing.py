"""What the builders of the packages share. Equal inputs give equal bytes."""

import argparse
import gzip
import io
import stat
import subprocess
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

# The contents of a package, by path.
Files = Mapping[str, bytes]

# 2000-01-01. Some tools take a time of zero for a missing file.
_TIMESTAMP = 946_684_800


def options_parser(description: str | None) -> argparse.ArgumentParser:
    """Has the options that the macro `package_files` passes to every builder."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--version", required=True)
    parser.add_argument("--strip", required=True, help="the program that strips libraries")
    parser.add_argument("--licenses", type=Path, nargs="+", required=True)
    return parser


def stripped(library: Path, strip: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, library.name)
        subprocess.run([strip, "--strip-all", "-o", copy, library], check=True)
        return copy.read_bytes()


def in_folder(folder: str, paths: Iterable[Path]) -> dict[str, bytes]:
    return {f"{folder}/{path.name}": path.read_bytes() for path in sorted(paths)}


def write_zip(output: Path, files: Files) -> None:
    with zipfile.ZipFile(output, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name, date_time=(2000, 1, 1, 0, 0, 0))
            entry.external_attr = (stat.S_IFREG | _mode(name)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)


def write_tarball(output: Path, files: Files) -> None:
    with (
        output.open("wb") as file,
        gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as archive,
    ):
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode, entry.mtime = len(content), _mode(name), _TIMESTAMP
            archive.addfile(entry, io.BytesIO(content))


def _mode(name: str) -> int:
    return 0o755 if name.endswith(".so") else 0o644
