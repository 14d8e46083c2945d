"""Runs of single upstream tests, each in a process and a network of its own."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from e2e.upstream.outcomes import Expected, Outcome, parse, read_expected, surprises
from e2e.upstream.suites import DEBIAN, ETCD_TESTS, SUITES, Suite

EXPECTED = read_expected()
ETCD_BINARY = DEBIAN / "usr/bin/etcd"

# It has a member dial an address that is not loopback.
LEFT_OUT = {"TestCtlV3MemberAddAsLearnerWithOneMemberDown"}

# These allow a watch response 150 ms, or etcdctl 200 ms to start, so nothing runs beside them.
_TIMED = re.compile("TestWatchDelay.*|TestCtlV3Elect|TestCtlV3Lock")

# A test that is listed as failing by chance has stopped failing if it passes this often.
_MOST_LUCKY_RUNS = 20


@dataclass(frozen=True)
class Case:
    """A top-level test of a suite."""

    suite: Suite
    test: str

    def __str__(self) -> str:
        return f"{self.suite.name}-{self.test}"

    @property
    def entries(self) -> list[Expected]:
        return [e for e in EXPECTED if e.suite == self.suite.name and e.patterns_in(self.test)]

    @property
    def timeout(self) -> int | None:
        """Set only for a test that is known to wait forever."""
        return max((entry.timeout for entry in self.entries if entry.timeout), default=None)

    @property
    def runs_alone(self) -> bool:
        return bool(_TIMED.fullmatch(self.test))


def all_cases() -> list[Case]:
    """In the order in which to start them: the idle ones first, those that run alone last."""
    cases = [Case(suite, test) for suite in SUITES for test in suite.tests if test not in LEFT_OUT]
    return sorted(cases, key=lambda case: (case.runs_alone, -(case.timeout or 0)))


@dataclass(frozen=True)
class Run:
    log: Path
    outcomes: dict[str, Outcome]
    surprises: list[str]


class Runner:
    """Runs tests against one server binary, and keeps their output in `folder`."""

    def __init__(self, binary: Path, folder: Path) -> None:
        self._folder = folder
        self._environment = {
            "PATH": os.environ["PATH"],
            "QUORATE_BINARY": str(binary.resolve(strict=True)),
            # etcd's suite then prints what its programs print.
            "EXPECT_DEBUG": "1",
            # At the usual cost, tests that log in side by side come near their time limits.
            "ETCD_BCRYPT_COST": "4",
            # Debian's switch: the search for leaked goroutines misfires without Go modules.
            "ETCD_TEST_NO_LEAK_DETECTION": "1",
        }
        # etcd's suite looks for ../../bin and ../fixtures.
        (folder / "bin").mkdir()
        (folder / "bin/etcd").symlink_to(binary.resolve())
        for tool in "etcdctl", "etcdutl":
            (folder / "bin" / tool).symlink_to(ETCD_BINARY.with_name(tool))
        (folder / "tests").mkdir()
        (folder / "tests/fixtures").symlink_to(ETCD_TESTS / "fixtures")

    def run(self, case: Case) -> Run:
        log = self._folder / f"{case}.log"
        certain = [entry for entry in case.entries if not entry.by_chance]
        for _ in range(1 if certain == case.entries else _MOST_LUCKY_RUNS):
            self._execute(case, log)
            output = log.read_text(errors="replace")
            outcomes = parse(case.test, output)
            if surprises(case.test, outcomes, output, certain):
                break
        return Run(log, outcomes, surprises(case.test, outcomes, output, case.entries))

    def _execute(self, case: Case, log: Path) -> None:
        seconds = case.timeout or 300
        command = [
            str(Path(__file__).with_name("isolated")),
            # Go's own limit prints where the test waits, but cannot end a stopped process.
            *("timeout", "--signal=KILL", str(seconds + 60)),
            str(case.suite.program),
            *(f"-test.run=^{case.test}$", f"-test.timeout={seconds}s", "-test.v=test2json"),
        ]
        with log.open("wb") as output, TemporaryDirectory(dir=self._folder / "tests") as work:
            subprocess.call(
                command,
                cwd=work,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
