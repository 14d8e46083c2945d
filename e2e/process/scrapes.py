"""One scrape of a member's or a proxy's metrics."""

import re

from e2e.process.members import Member


class Scrape:
    def __init__(self, member: Member, path: str = "/metrics") -> None:
        status, text = member.probe(path)
        assert status == 200
        self.types = dict(re.findall(r"^# TYPE (\S+) (\S+)$", text, re.MULTILINE))
        self.series = [
            (name, dict(re.findall(r'(\w+)="([^"]*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^(\w+)(\{.*\})? (\S+)$", text, re.MULTILINE)
        ]

    def values(self, name: str, /, **wanted: str) -> list[float]:
        """Of the series that have these labels."""
        return [v for n, labels, v in self.series if n == name and wanted.items() <= labels.items()]

    def __call__(self, name: str, /, **wanted: str) -> float:
        """The sum of the series that have these labels. There must be one."""
        values = self.values(name, **wanted)
        assert values, f"no {name} with {wanted}"
        return sum(values)

    def shape(self, name: str) -> tuple[str, set[str], set[float]]:
        """The type, the names of the labels, and the bounds of the buckets."""
        found = [labels for n, labels, _ in self.series if n in (name, f"{name}_bucket")]
        bounds = {float(labels["le"]) for labels in found if "le" in labels}
        return self.types[name], {key for labels in found for key in labels}, bounds
