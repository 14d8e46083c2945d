"""What became of a Go test and its subtests, and whether expected.toml says the same."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from pathlib import Path


class Outcome(StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"
    SKIP = "SKIP"


class Reason(StrEnum):
    """Why a test may be listed. Any other failure is a fault of ours."""

    V2 = "v2 API"
    FILES = "etcd's files"
    LOG = "etcd's log wording"
    INTENDED = "intended difference"
    ETCD_TOO = "fails with etcd too"
    SKIPS = "skips itself"


@dataclass(frozen=True)
class Expected:
    """An entry of expected.toml, which explains the fields."""

    suite: str
    tests: list[str]
    reason: Reason
    cause: str
    shows: str
    row: str = ""
    timeout: int | None = None
    by_chance: bool = False

    @property
    def outcome(self) -> Outcome:
        return Outcome.SKIP if self.reason == Reason.SKIPS else Outcome.FAIL

    def patterns_in(self, test: str) -> list[str]:
        return [pattern for pattern in self.tests if top_level(pattern) == test]


def top_level(name: str) -> str:
    return name.partition("/")[0]


def read_expected() -> list[Expected]:
    entries = tomllib.loads(Path(__file__).with_name("expected.toml").read_text())["expected"]
    return [Expected(**entry | {"reason": Reason(entry["reason"])}) for entry in entries]


def parse(test: str, output: str) -> dict[str, Outcome]:
    """Reads the output of -test.v=test2json, which puts ^V before the lines of Go's own.

    A test that did not end has failed. One that failed with a subtest is left out. The exit code
    does not count: etcd's suite also sets it when a goroutine of the test's own is slow to end.
    """
    outcomes = {test: Outcome.FAIL}
    for word, name in re.findall(r"\x16(?:===|---) (RUN|PASS|FAIL|SKIP):? +(\S+)", output):
        outcomes[name] = Outcome.FAIL if word == "RUN" else Outcome(word)
    failed = [name for name, outcome in outcomes.items() if outcome == Outcome.FAIL]
    return {
        name: outcome
        for name, outcome in outcomes.items()
        if not any(other.startswith(name + "/") for other in failed)
    }


def surprises(
    test: str, outcomes: dict[str, Outcome], output: str, entries: Sequence[Expected]
) -> list[str]:
    """Each way in which a run of `test` differs from the entries that name it."""
    found = []
    listed = set()
    for entry in entries:
        for pattern in entry.patterns_in(test):
            names = [name for name in outcomes if fnmatchcase(name, pattern)]
            listed.update(names)
            if not names:
                found.append(f"{pattern} is listed, but has no outcome of its own")
            for name in names:
                if outcomes[name] != entry.outcome:
                    found.append(f"{name}: {outcomes[name]}, but it is listed as {entry.outcome}")
        if not re.search(entry.shows, output):
            found.append(f"the output lacks {entry.shows!r}, so the cause is not the listed one")
    for name, outcome in outcomes.items():
        if outcome != Outcome.PASS and name not in listed:
            found.append(f"{name}: {outcome}, which is not listed")
    return found
