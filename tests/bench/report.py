"""Turns figures into Markdown tables."""

from collections.abc import Sequence
from statistics import median

from tests.bench.figure import Row


def summary(values: Sequence[float], decimals: int | None = None) -> str:
    """The median, then the lowest and highest value."""
    if decimals is None:
        decimals = sum(median(values) < bound for bound in (10, 100))
    middle, low, high = (f"{x:,.{decimals}f}" for x in (median(values), min(values), max(values)))
    return f"{middle} ({low} to {high})" if len(values) > 1 else middle


def markdown(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def table(rows: Sequence[Row]) -> str:
    """The rows with a target come first."""
    return markdown(
        ("Measure", "Unit", "Quorate", "etcd", "Ratio", "Target"),
        [
            (
                row.figure.title,
                row.figure.unit,
                summary(row.quorate),
                summary(row.etcd),
                f"{row.ratio:.2f}",
                row.figure.goal + " MISSED" * row.missed,
            )
            for row in sorted(rows, key=lambda row: row.figure.target is None)
        ],
    )
