"""Draws each figure that has a target as its share of etcd's."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

from matplotlib import rc_context
from matplotlib.figure import Figure

from tests.bench.report import Row

# Text stays text, and the same figures give the same file.
SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}


def draw(rows: Sequence[Row], path: Path) -> None:
    rows = [row for row in reversed(rows) if row.figure.target]
    titles = [f"{row.figure.title} ({row.figure.unit})" for row in rows]
    below = [row.ratio - min(row.quorate) / median(row.etcd) for row in rows]
    above = [max(row.quorate) / median(row.etcd) - row.ratio for row in rows]
    with rc_context(SETTINGS):
        figure = Figure(figsize=(10, 1 + 0.24 * len(rows)), layout="constrained")
        axes = figure.subplots()
        colours = ["tab:red" if row.missed else "tab:blue" for row in rows]
        axes.barh(titles, [row.ratio for row in rows], xerr=(below, above), color=colours)
        axes.scatter([row.figure.target for row in rows], titles, 25, "tab:orange", "D", zorder=3)
        axes.axvline(1, color="grey")
        axes.set_xlabel("Quorate ÷ etcd; less is better. Diamonds are targets, lines the spread.")
        axes.margins(y=0.01)
        figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})
