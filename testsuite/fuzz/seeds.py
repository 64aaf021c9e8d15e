"""The inputs that each fuzzer starts from."""

import json
import random
import struct
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import onnx

from testsuite.fuzz.programs import programs

_HERE = Path(__file__).parent
_MAX_MODEL_BYTES = 2048


def _calls() -> Iterator[bytes]:
    for seed in range(200):
        yield random.Random(seed).randbytes(1024)


def _onnx() -> Iterator[bytes]:
    """Ours, and the first two of the onnx package's small cases for each operator."""
    yield from (path.read_bytes() for path in sorted(_HERE.parent.glob("models/*.onnx")))
    taken: list[str] = []
    for path in sorted(Path(onnx.__file__).parent.glob("backend/test/data/node/*/model.onnx")):
        operator = onnx.load(path).graph.node[-1].op_type
        if path.stat().st_size <= _MAX_MODEL_BYTES and taken.count(operator) < 2:
            taken.append(operator)
            yield path.read_bytes()


def _safetensors() -> Iterator[bytes]:
    for dtype, size in ("F32", 4), ("BF16", 2), ("I64", 8), ("BOOL", 1):
        header = json.dumps(
            {
                "__metadata__": {"format": "pt"},
                "matrix": {"dtype": dtype, "shape": [2, 3], "data_offsets": [0, 6 * size]},
                "empty": {"dtype": dtype, "shape": [0, 5], "data_offsets": [6 * size, 6 * size]},
                "scalar": {"dtype": dtype, "shape": [], "data_offsets": [6 * size, 7 * size]},
            }
        ).encode()
        yield struct.pack("<Q", len(header)) + header + bytes(7 * size)


def _saved() -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        for program in programs():
            program.save(Path(folder, "seed"), targets="x86-64-v3")
            yield Path(folder, "seed").read_bytes()


def _text() -> Iterator[bytes]:
    # The fuzzer compiles or interprets a text according to its length.
    for program in programs():
        yield from (str(program).encode() + b"\n" * padding for padding in range(4))


FUZZERS: dict[str, Callable[[], Iterator[bytes]]] = {
    seeds.__name__[1:]: seeds for seeds in (_calls, _onnx, _safetensors, _saved, _text)
}


def write(fuzzer: str, folder: Path) -> None:
    """Adds the seeds to a folder, with each input that once showed a fault."""
    for number, seed in enumerate(FUZZERS[fuzzer]()):
        (folder / f"seed-{number}").write_bytes(seed)
    for finding in _HERE.glob(f"findings/{fuzzer}/*"):
        (folder / finding.name).write_bytes(finding.read_bytes())
