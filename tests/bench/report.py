"""Turns samples into a Markdown table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from tests.bench.measure import Sample

# The most that Quorate may use of etcd's server CPU per request.
TARGET = 0.5

HEADINGS = (
    "Workload",
    "Members",
    "Quorate µs",
    "etcd µs",
    "CPU ratio",
    "Target",
    "Quorate req/s",
    "etcd req/s",
    "Generator µs",
)


@dataclass
class Row:
    title: str
    members: int
    quorate: list[Sample] = field(default_factory=list)
    etcd: list[Sample] = field(default_factory=list)

    @property
    def ratio(self) -> float:
        ours = median(sample.server_cpu for sample in self.quorate)
        return ours / median(sample.server_cpu for sample in self.etcd)

    @property
    def meets_target(self) -> bool:
        return self.ratio <= TARGET


def summary(values: Sequence[float], decimals: int) -> str:
    """The median, then the lowest and highest value."""
    middle, low, high = (f"{x:,.{decimals}f}" for x in (median(values), min(values), max(values)))
    return f"{middle} ({low} to {high})" if len(values) > 1 else middle


def cells(row: Row) -> list[str]:
    sides = (row.quorate, row.etcd)
    return [
        row.title,
        str(row.members),
        *(summary([sample.server_cpu for sample in side], 1) for side in sides),
        f"{row.ratio:.2f}",
        "met" if row.meets_target else "MISSED",
        *(summary([sample.throughput for sample in side], 0) for side in sides),
        f"{median(sample.generator_cpu for sample in row.quorate):.1f}",
    ]


def table(rows: Sequence[Row]) -> str:
    lines = [HEADINGS, ["---"] * len(HEADINGS), *map(cells, rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
