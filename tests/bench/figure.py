"""What a scenario yields, and how it is held against its target."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median


@dataclass(frozen=True)
class Figure:
    title: str
    unit: str
    # By default, the highest allowed ratio of Quorate's median to etcd's.
    target: float | None = None
    # The target is for Quorate's median itself.
    absolute: bool = False
    at_least: bool = False

    @property
    def goal(self) -> str:
        if self.target is None:
            return ""
        bound = f"{'at least ' * self.at_least}{self.target:.{3 if self.target < 0.2 else 2}f}"
        return f"Quorate: {bound}" if self.absolute else bound


Figures = Iterator[tuple[Figure, float]]


def quotient(dividend: float, divisor: float) -> float:
    return dividend / divisor if divisor else math.nan


@dataclass
class Row:
    figure: Figure
    quorate: list[float] = field(default_factory=list)
    etcd: list[float] = field(default_factory=list)

    @property
    def ratio(self) -> float:
        return quotient(median(self.quorate), median(self.etcd))

    @property
    def missed(self) -> bool:
        """A ratio that is no number misses its target."""
        figure = self.figure
        if figure.target is None:
            return False
        value = median(self.quorate) if figure.absolute else self.ratio
        return not (value >= figure.target if figure.at_least else value <= figure.target)
