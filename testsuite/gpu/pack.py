"""Writes the GPU bundle: stripped programs, and Rondel's library once, in lib/."""

import argparse
import pathlib
import subprocess
import tarfile
import tempfile


def _normalize(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    mode = 0o755 if entry.mode & 0o100 else 0o644
    return entry.replace(mtime=0, mode=mode, uid=0, gid=0, uname="", gname="", deep=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=pathlib.Path, required=True, help="NAME.tar.gz")
    parser.add_argument("--strip", required=True, help="the program that strips binaries")
    parser.add_argument("files", nargs="+", help="each as NAME=PATH")
    options = parser.parse_args()

    files = {}
    for name, _, path in (text.partition("=") for text in options.files):
        base = pathlib.PurePath(name).name
        files[f"lib/{base}" if base == "librondel.so" else name] = path
    top = options.output.name.removesuffix(".tar.gz")
    with (
        tempfile.TemporaryDirectory() as folder,
        tarfile.open(options.output, "w:gz", compresslevel=1, dereference=True) as archive,
    ):
        for name, path in sorted(files.items()):
            with open(path, "rb") as file:
                is_binary = file.read(4) == b"\x7fELF"
            if is_binary:
                stripped = f"{folder}/stripped"
                subprocess.run([options.strip, "--strip-all", "-o", stripped, path], check=True)
            archive.add(stripped if is_binary else path, f"{top}/{name}", filter=_normalize)


if __name__ == "__main__":
    main()
