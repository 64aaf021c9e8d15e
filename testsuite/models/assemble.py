"""Usage: assemble TEXT FILE [TEXT FILE...]"""

import pathlib
import sys

import onnx.parser

for text, file in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    model = onnx.parser.parse_model(pathlib.Path(text).read_text())
    pathlib.Path(file).write_bytes(model.SerializeToString())
