"""Draws the fastest peer's time over Rondel's, a bar for each workload, as SVG."""

import math
from xml.etree import ElementTree

from benchmarks.engine import TITLES
from benchmarks.report import duration
from benchmarks.results import Results, mean_ratio

_WIDTH, _LINE = 860, 22
_LEFT, _SPAN = 170, 380  # Of the bars.
_FASTER, _SLOWER, _INK = "#2b7bba", "#d1603d", "#333"


def svg(results: Results) -> str:
    root = ElementTree.Element("svg", {"font-family": "sans-serif", "font-size": "13"})
    root.set("xmlns", "http://www.w3.org/2000/svg")

    def add(tag: str, text: str = "", **attributes: object) -> None:
        named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        ElementTree.SubElement(root, tag, {"fill": _INK} | named).text = text

    scale = _SPAN / math.ceil(max([2, *(row.ratio or 0 for row in results.rows.values())]))
    add("rect", width="100%", height="100%", fill="white")
    y = _LINE
    title = f"The fastest peer's time ÷ Rondel's. {results.cpu}; threads: {results.method.threads}"
    add("text", title, x=10, y=y, font_size=15)
    for group, rows in results.groups().items():
        y += _LINE + 10
        mean = mean_ratio(rows)
        heading = f"{group.title()} workloads" + (f": geometric mean {mean:.2f}" if mean else "")
        add("text", heading, x=10, y=y, font_weight="bold")
        top = y + 6
        for name, row in rows.items():
            y += _LINE
            add("text", name, x=_LEFT - 8, y=y, text_anchor="end")
            if row.ratio is None or row.ours is None or row.fastest_peer is None:
                add("text", "no ratio", x=_LEFT + 4, y=y)
                continue
            colour = _FASTER if row.ratio >= 1 else _SLOWER
            add("rect", x=_LEFT, y=y - 12, width=round(row.ratio * scale), height=15, fill=colour)
            theirs = f"{duration(row.measurements[row.fastest_peer].seconds)} in"
            times = f"{duration(row.ours.seconds)}; {theirs} {TITLES[row.fastest_peer]}"
            x = _LEFT + round(max(row.ratio, 1) * scale) + 6
            add("text", f"{row.ratio:.2f} ({times})", x=x, y=y)
        tie = _LEFT + round(scale)
        add("line", x1=tie, x2=tie, y1=top, y2=y + 8, stroke=_INK, stroke_dasharray="3 3")
    root.set("viewBox", f"0 0 {_WIDTH} {y + _LINE}")
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"
