"""Compares the checked-in generated code with what is generated now, or else refreshes it.

Usage: checked_in.py --check|--refresh GENERATED...
"""

import os
import sys
from pathlib import Path


def main(mode: str, *generated: str) -> None:
    root = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"] if mode == "--refresh" else ".")
    copies = {
        root / path.replace("/generated/", "/"): Path(path).read_bytes() for path in generated
    }
    stale = [copy for copy, fresh in copies.items() if copy.read_bytes() != fresh]
    if mode == "--refresh":
        for copy in stale:
            copy.write_bytes(copies[copy])
    elif stale:
        sys.exit(
            f"out of date: {', '.join(map(str, stale))}\nRun ./bazelw run //bindings/go:refresh"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
