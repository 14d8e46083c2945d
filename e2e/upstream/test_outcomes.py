"""The list of expected failures is checked both ways."""

import pytest

from e2e.upstream.outcomes import Expected, Reason, parse, surprises


def judge(lines, listed=(), reason=Reason.V2):
    output = "the cause\n" + "".join(f"\x16{line}\n" for line in lines)
    entries = [Expected("etcd", list(listed), reason, "", shows="the cause")] if listed else []
    return surprises("T", parse("T", output), output, entries)


PASSES = ["=== RUN   T", "--- PASS: T (0.1s)"]
SKIPS = ["=== RUN   T", "--- SKIP: T (0.1s)"]
FAILS = ["=== RUN   T", "--- FAIL: T (0.1s)"]
ONE_SUBTEST_FAILS = ["--- PASS: T/a (0.1s)", "--- FAIL: T/b (0.1s)", "--- FAIL: T (0.2s)"]


def test_what_is_listed_is_no_surprise():
    assert judge(PASSES) == []
    assert judge(FAILS, ["T"]) == []
    assert judge(SKIPS, ["T"], reason=Reason.SKIPS) == []
    assert judge(ONE_SUBTEST_FAILS, ["T/b"]) == []


@pytest.mark.parametrize(
    "lines", [FAILS, ["=== RUN   T"], []], ids=["fails", "never ends", "never starts"]
)
def test_an_unlisted_failure_is_a_surprise(lines):
    assert judge(lines) == ["T: FAIL, which is not listed"]


def test_a_skip_is_neither_a_pass_nor_a_failure():
    assert judge(SKIPS) == ["T: SKIP, which is not listed"]
    assert judge(SKIPS, ["T"]) == ["T: SKIP, but it is listed as FAIL"]


def test_a_listed_test_must_fail():
    assert judge(PASSES, ["T"]) == ["T: PASS, but it is listed as FAIL"]
    assert judge(ONE_SUBTEST_FAILS, ["T/*"]) == ["T/a: PASS, but it is listed as FAIL"]
    assert judge(PASSES, ["T/gone"]) == ["T/gone is listed, but has no outcome of its own"]


def test_listing_a_test_does_not_cover_its_subtests():
    assert "T/b: FAIL, which is not listed" in judge(ONE_SUBTEST_FAILS, ["T"])


def test_a_listed_test_must_show_its_cause():
    entry = Expected("etcd", ["T"], Reason.V2, "", shows="the cause")
    [surprise] = surprises("T", parse("T", ""), "something else", [entry])
    assert "lacks 'the cause'" in surprise
