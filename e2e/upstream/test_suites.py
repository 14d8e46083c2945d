"""Kubernetes' storage suites and etcd's end-to-end suite, with Quorate as their server."""

import pytest

from e2e.process.members import ROOT
from e2e.upstream.outcomes import Outcome, Reason, top_level
from e2e.upstream.runs import ETCD_BINARY, EXPECTED, LEFT_OUT, Runner, all_cases
from e2e.upstream.suites import ETCD

CASES = all_cases()


def check(run):
    if run.surprises:
        pytest.fail("\n".join([*run.surprises, f"The output is in {run.log}"]), pytrace=False)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_upstream(case, run_of):
    run = run_of(case)
    check(run)
    causes = "; ".join(f"{entry.reason}: {entry.cause}" for entry in case.entries)
    if Outcome.FAIL in run.outcomes.values():
        pytest.xfail(causes)
    # Go passes a test whose subtests all skipped.
    subtests = {outcome for name, outcome in run.outcomes.items() if name != case.test}
    if (subtests or {run.outcomes[case.test]}) == {Outcome.SKIP}:
        pytest.skip(causes)


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if any(entry.reason == Reason.ETCD_TOO for entry in case.entries)],
    ids=str,
)
def test_fails_with_etcd_too(case, tmp_path):
    check(Runner(ETCD_BINARY, tmp_path).run(case))


def test_every_listed_test_exists():
    listed = {(entry.suite, top_level(name)) for entry in EXPECTED for name in entry.tests}
    assert listed - {(case.suite.name, case.test) for case in CASES} == set()
    assert LEFT_OUT <= set(ETCD.tests)


def test_every_intended_difference_names_one_row_of_the_manual():
    lines = (ROOT / "docs/compatibility.md").read_text().splitlines()
    rows = [line for line in lines if line.startswith("| ")]
    for entry in EXPECTED:
        assert bool(entry.row) == (entry.reason == Reason.INTENDED), entry
        if entry.row:
            assert sum(entry.row in row for row in rows) == 1, entry
