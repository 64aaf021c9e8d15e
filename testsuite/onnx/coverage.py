"""Rewrites the tables of docs/onnx-ops.md from the importer's own."""

import collections
import os
import tempfile
from pathlib import Path

import onnx
from onnx import helper

from rondel import _onnx

PAGE = Path("docs/onnx-ops.md")
MARKER = "<!-- The rest is generated. -->\n"


def supported() -> dict[str, list[tuple[int, int, str]]]:
    """For each operator, its ranges of opsets and their notes. Those that are alike are merged."""
    ranges: dict[str, list[tuple[int, int, str]]] = collections.defaultdict(list)
    for name, since, until, note in _onnx.operators():
        note = note.removesuffix(".")
        if ranges[name] and ranges[name][-1][1:] == (since - 1, note):
            since = ranges[name].pop()[0]
        ranges[name].append((since, until, note))
    return ranges


def unsupported() -> dict[str, list[str]]:
    """The standard's other operators, by the reason that the importer gives."""
    schemas = onnx.defs.get_all_schemas()
    nodes = [helper.make_node(s.name, [], [s.name], domain=s.domain) for s in schemas]
    newest = {s.domain: s.since_version for s in sorted(schemas, key=lambda s: s.since_version)}
    outputs = [helper.make_empty_tensor_value_info(s.name) for s in schemas]
    model = helper.make_model(
        helper.make_graph(nodes, "all", [], outputs),
        opset_imports=[helper.make_opsetid(*entry) for entry in newest.items()],
    )
    by_reason = collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "all.onnx")
        onnx.save(model, path)
        for name, _, reason in _onnx.unsupported(path):
            by_reason[reason].append(name.rpartition(".")[2])
    return by_reason


def regenerated(page: str) -> str:
    lines = ["", "## Not supported", "", "| Why | Operators |", "|---|---|"]
    lines += [f"| {why} | {', '.join(sorted(ops))} |" for why, ops in sorted(unsupported().items())]
    lines += ["", "## Supported", "", "| Operator | Opsets | Notes |", "|---|---|---|"]
    for name, ranges in supported().items():
        for since, until, note in ranges:
            lines.append(f"| {name} | {since}{f'–{until}' if until > since else ''} | {note} |")
    return page[: page.index(MARKER)] + MARKER + "\n".join(lines) + "\n"


if __name__ == "__main__":
    path = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], PAGE)
    path.write_text(regenerated(path.read_text("utf-8")), "utf-8")
