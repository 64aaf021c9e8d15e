"""Writes results as Markdown."""

from collections.abc import Iterable, Sequence

import numpy as np

from benchmarks.engine import TITLES
from benchmarks.results import Results, Row, mean_ratio

_NOTHING = "–"


def markdown(results: Results) -> str:
    parts = [_conditions(results), _limits(results)]
    parts += [_times(group, rows, results) for group, rows in results.groups().items()]
    parts += [_decoding(results), _starts(results), _notes(results)]
    return "\n\n".join(filter(None, parts)) + "\n"


def progress(name: str, row: Row) -> str:
    times = [f"{engine} {duration(x.seconds)}" for engine, x in row.measurements.items()]
    return f"{name}: {', '.join(times)}" + (f"; ratio {row.ratio:.2f}" if row.ratio else "")


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    value = seconds * scale
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def _conditions(results: Results) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    held = " Rondel is held to AVX2." if results.avx2 else ""
    return f"{results.cpu}; threads: {results.method.threads}; {versions}.{held}"


def _limits(results: Results) -> str:
    sets = list(results.limits[1].flops)
    rows = [
        [str(threads), *(f"{limits.flops[name] / 1e9:.0f} GFLOP/s" for name in sets)]
        + [f"{limits.bandwidth / 1e9:.1f} GB/s"]
        for threads, limits in results.limits.items()
    ]
    return _table(["Cores", *(f"FMA peak, {name}" for name in sets), "Memory"], rows)


def _times(group: str, rows: dict[str, Row], results: Results) -> str:
    engines = [name for name in TITLES if any(name in row.measurements for row in rows.values())]
    lines = [
        [
            f"`{name}`",
            *(_time(row, engine) for engine in engines),
            _ratio(row),
            _share(row, results),
        ]
        for name, row in rows.items()
    ]
    if len(rows) > 1 and (mean := mean_ratio(rows)):
        lines.append(["Geometric mean", *[""] * len(engines), f"**{mean:.2f}**", ""])
    titles = [TITLES[engine] for engine in engines]
    heads = [f"{group.title()} workloads", *titles, "Fastest peer ÷ Rondel", "Share of the limit"]
    return _table(heads, lines)


def _time(row: Row, engine: str) -> str:
    if engine not in row.measurements:
        return _NOTHING
    text = duration(row.measurements[engine].seconds)
    return f"**{text}**" if engine == row.fastest_peer else text


def _ratio(row: Row) -> str:
    """The ratio of the medians, then the quartiles of the ratio from round to round."""
    if row.ours is None or row.fastest_peer is None:
        return _NOTHING
    peer = row.measurements[row.fastest_peer]
    ratios = [a / b for a, b in zip(peer.round_seconds, row.ours.round_seconds, strict=False)]
    low, high = np.quantile(ratios, [0.25, 0.75])
    return f"{row.ratio:.2f} ({low:.2f}-{high:.2f})"


def _share(row: Row, results: Results) -> str:
    """Of whichever limit would make the call longer."""
    if row.ours is None:
        return _NOTHING
    limits = results.limits[results.method.threads]
    peak = limits.flops["AVX2"] if results.avx2 else max(limits.flops.values())
    least, limit = max(
        (row.work.flops / peak, "FMA"),
        ((row.work.weights + row.work.arrays) / limits.bandwidth, "memory"),
    )
    return f"{least / row.ours.seconds:.0%} of {limit}"


def _decoding(results: Results) -> str:
    lines = []
    for name, row in results.rows.items():
        if name.endswith("_decode") and row.ours is not None:
            rate = 1 / row.ours.seconds
            most = results.limits[results.method.threads].bandwidth / row.work.weights
            lines.append(
                f"`{name}` gives {rate:.1f} tokens a second: {rate / most:.0%} of the {most:.1f} "
                f"that are the memory's bandwidth ÷ {row.work.weights / 1e6:.0f} MB of weights."
            )
    return "\n".join(lines)


def _starts(results: Results) -> str:
    rows = {name: row.starts for name, row in results.rows.items() if row.starts}
    engines = [name for name in TITLES if any(name in starts for starts in rows.values())]
    lines = [
        [f"`{name}`"]
        + [
            f"{duration(x.cold_seconds)}; {duration(x.warm_seconds)}; {x.peak_bytes / 1e6:.0f} MB"
            if x
            else _NOTHING
            for x in map(starts.get, engines)
        ]
        for name, starts in rows.items()
    ]
    heads = ["First result, cold; warm; peak memory", *(TITLES[engine] for engine in engines)]
    return _table(heads, lines) if rows else ""


def _notes(results: Results) -> str:
    workloads: dict[tuple[str, str, str], list[str]] = {}
    for name, row in results.rows.items():
        for kind, reasons in ("", row.skipped), ("FAILED: ", row.failed):
            for engine, reason in reasons.items():
                workloads.setdefault((kind, TITLES[engine], reason), []).append(f"`{name}`")
    notes = [
        f"- {kind}{title} has no time on {', '.join(names)}: {reason}."
        for (kind, title, reason), names in workloads.items()
    ]
    if errors := [row.ours.error for row in results.rows.values() if row.ours]:
        notes.append(f"- Rondel's largest relative L2 error is {max(errors):.1e}.")
    return "\n".join(notes)


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heads, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
