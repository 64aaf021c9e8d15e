"""Everything that one run measured. Its JSON is these classes, field by field."""

import statistics
from dataclasses import dataclass, field

from benchmarks.engine import OURS, PEERS
from benchmarks.job import Work
from benchmarks.measure import Measurement, Method, Start
from benchmarks.workload import GROUPS


@dataclass(frozen=True)
class Limits:
    """What limits.c prints."""

    flops: dict[str, float]  # A second, by instruction set.
    bandwidth: float  # Bytes read in a second.


@dataclass
class Row:
    work: Work
    measurements: dict[str, Measurement] = field(default_factory=dict)
    starts: dict[str, Start] = field(default_factory=dict)
    # Why an engine has no time: it cannot run the workload, or it went wrong.
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)

    @property
    def ours(self) -> Measurement | None:
        return next((self.measurements[name] for name in OURS if name in self.measurements), None)

    @property
    def fastest_peer(self) -> str | None:
        peers = [name for name in self.measurements if name in PEERS]
        return min(peers, key=lambda name: self.measurements[name].seconds, default=None)

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over Rondel's."""
        if self.ours is None or self.fastest_peer is None:
            return None
        return self.measurements[self.fastest_peer].seconds / self.ours.seconds


@dataclass
class Results:
    cpu: str
    versions: dict[str, str]
    method: Method
    avx2: bool
    limits: dict[int, Limits]  # By the number of threads.
    rows: dict[str, Row] = field(default_factory=dict)

    def groups(self) -> dict[str, dict[str, Row]]:
        groups: dict[str, dict[str, Row]] = {}
        for name, row in self.rows.items():
            group = next((group for group, names in GROUPS.items() if name in names), "other")
            groups.setdefault(group, {})[name] = row
        return groups


def mean_ratio(rows: dict[str, Row]) -> float | None:
    """The geometric mean. There is none unless every row has a ratio, so no failure flatters it."""
    ratios = [row.ratio for row in rows.values() if row.ratio is not None]
    return statistics.geometric_mean(ratios) if len(ratios) == len(rows) else None
