"""Draws each figure that has a target: as its share of etcd's, or else of the target."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from tests.bench.figure import Row, quotient

# Text stays text, and the same figures give the same file.
SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}
LABELS = {
    False: "Quorate ÷ etcd; less is better. Diamonds are targets, lines the spread.",
    True: "Quorate ÷ its target; less is better.",
}


def shares(row: Row) -> tuple[float, float, float, float]:
    """The lowest, the median, the highest and the target. Where more is better, their inverses."""
    target = row.figure.target
    assert target
    whole = target if row.figure.absolute else median(row.etcd)
    spread = (min(row.quorate), median(row.quorate), max(row.quorate))
    values = [quotient(value, whole) for value in spread]
    values.append(1 if row.figure.absolute else target)
    if row.figure.at_least:
        values = [quotient(1, value) for value in values]
    low, middle, high = sorted(values[:3])
    return low, middle, high, values[3]


def draw_panel(axes: Any, rows: Sequence[Row]) -> None:
    titles = [
        f"{row.figure.title} ({row.figure.unit}{', inverted' * row.figure.at_least})"
        for row in rows
    ]
    lows, middles, highs, targets = zip(*map(shares, rows), strict=True)
    axes.barh(titles, middles, color=["tab:red" if row.missed else "tab:blue" for row in rows])
    axes.hlines(titles, lows, highs, "black")
    axes.scatter(targets, titles, 25, "tab:orange", "D", zorder=3)
    axes.axvline(1, color="grey")
    axes.set_xlabel(LABELS[rows[0].figure.absolute])
    axes.margins(y=0.01)


def draw(rows: Sequence[Row], path: Path) -> None:
    rows = [row for row in reversed(rows) if row.figure.target]
    panels = [[row for row in rows if row.figure.absolute == kind] for kind in LABELS]
    heights = [len(panel) for panel in panels if panel]
    with rc_context(SETTINGS):
        figure = Figure(
            figsize=(10, 0.5 + 0.6 * len(heights) + 0.24 * len(rows)), layout="constrained"
        )
        if heights:
            grid = figure.subplots(len(heights), squeeze=False, height_ratios=heights)
            for (axes,), panel in zip(grid, filter(None, panels), strict=True):
                draw_panel(axes, panel)
        figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})
