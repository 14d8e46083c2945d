"""The commands that change a cluster. The API server validates each request against the real
schema."""

import json
import os

import pytest

from e2e.plugin.stage import CLUSTER_ID, NOT_SERVING, terminal

OPERATIONS = "quorateoperations"
ARCHIVE = {"s3": {"bucket": "backups"}}
QUORUM_LOST = {
    "phase": "QuorumLost",
    "conditions": [{"type": "Available", "status": "False"}],
    "recovery": {
        "survivors": [{"name": "demo-1", "term": 4, "index": 90, "revision": 71}],
        "silent": [{"name": "demo-2", "reason": "node2 is NotReady"}],
        "atRisk": "writes after revision 71",
    },
}


@pytest.fixture(autouse=True)
def demo(stage):
    stage.create_cluster(backup=ARCHIVE)


def step(number):
    return {"time": "2027-01-04T10:00:00Z", "action": "Restart", "message": f"restarted {number}"}


@pytest.mark.parametrize(
    ("command", "spec"),
    [
        ("restart demo", {"type": "Restart"}),
        ("move-leader demo demo-2", {"type": "MoveLeader", "member": "demo-2"}),
        ("replace demo demo-3 -y", {"type": "ReplaceMember", "member": "demo-3"}),
        ("rotate demo ca -y", {"type": "RotateCA"}),
        ("rotate demo root-password -y", {"type": "RotateRootPassword"}),
        ("restore demo --yes", {"type": "Restore"}),
        ("restore demo --yes --timeline t-1", {"type": "Restore", "timeline": "t-1"}),
        ("restore demo --yes --revision 0120", {"type": "Restore", "revision": 120}),
        (
            "restore demo --yes --time 2027-01-04T11:00:00.25+01:00",
            {"type": "Restore", "time": "2027-01-04T10:00:00.25Z"},
        ),
        (f"recover demo --yes --cluster-id {CLUSTER_ID}", {"type": "RecoverQuorum"}),
    ],
)
def test_asks_the_operator_for_what_was_typed(stage, command, spec):
    stage.set_status("quorateclusters", "demo", **QUORUM_LOST)
    output = stage.output(*command.split(), "--wait=false")
    (request,) = stage.requests()
    assert request["spec"] == spec | {"cluster": "demo", "clusterID": CLUSTER_ID}
    assert request["metadata"]["annotations"] == {"quorate.io/requested-by": "admin"}
    assert output == f"QuorateOperation {request['metadata']['name']} created\n"


def test_without_a_terminal_or_yes_nothing_that_loses_data_is_asked_for(stage):
    stage.set_status("quorateclusters", "demo", **QUORUM_LOST)
    piped = stage.folder / "answer"
    piped.write_text("demo\n")
    for command in ("restore demo", "replace demo demo-1", "recover demo"):
        with piped.open() as answer:
            refusal = stage.refusal(*command.split(), stdin=answer)
        assert f"This changes demo in namespace {stage.namespace}, context local." in refusal
        assert "nothing was changed; add --yes" in refusal
    assert "Survives  demo-1: revision 71" in refusal
    assert "Silent    demo-2: node2 is NotReady" in refusal
    assert "At risk   writes after revision 71" in refusal
    assert not stage.requests()


def test_on_a_terminal_only_the_name_is_a_yes(stage):
    def ask(answer):
        with terminal() as (keyboard, stdin):
            run = stage.plugin("restore", "demo", "--revision=7", "--wait=false", stdin=stdin)
            run.wait_until_it_says("type the cluster's name, demo: ")
            assert "goes back to revision 7" in run.err
            answer(run, keyboard)
            return run.code

    for keys in (b"y\n", b"\n", b"\x04"):
        assert ask(lambda _, keyboard, keys=keys: os.write(keyboard, keys)) == 1
    assert ask(lambda run, _: run.press_ctrl_c()) == 130
    assert not stage.requests()

    def after_another_restore(_, keyboard):
        stage.set_status("quorateclusters", "demo", clusterID="abc")
        os.write(keyboard, b" demo \n")

    assert ask(after_another_restore) == 0
    (request,) = stage.requests()
    assert request["spec"]["clusterID"] == CLUSTER_ID, "the operator must be able to refuse it"


def test_refuses_mistakes_before_it_asks(stage):
    stage.create_cluster("bare")
    for arguments, code, message in [
        (["restore", "demo", "--revision", ""], 1, "is not a revision"),
        (["restore", "demo", "--timeline", ""], 1, "--timeline is empty"),
        (["restore", "demo", "--time", "-10"], 1, "as in -10m"),
        (["restore", "demo", "--time", ""], 1, "is not a time"),
        (["restore", "demo", "--cluster-id", ""], 1, f"has the cluster id {CLUSTER_ID}"),
        (["restore", ""], 1, "cannot name"),
        (["restore", "demo", "--revision=1", "--time=2027-01-04T10:00:00Z"], 2, "excludes"),
        (["restore"], 2, "CLUSTER is required"),
        (["restore", "demo", "--", "--revision=7"], 2, "not expected: --revision=7"),
        (["restore", "bare"], 1, "spec.backup is not set"),
        (["backup", "bare"], 1, "spec.backup is not set"),
        (["replace", "demo", "demo-9"], 1, "name one of demo-1, demo-2, demo-3"),
        (["restart", "demo", "--timeout=30"], 2, "such as 30s"),
    ]:
        command, *rest = arguments
        assert message in stage.refusal(command, "--yes", "--wait=false", *rest, code=code)
    assert not stage.requests()


def test_shows_each_step_once_and_then_the_outcome(stage):
    run = stage.plugin("restart", "demo")
    name = stage.await_request()
    stage.set_status(OPERATIONS, name, phase="Running", steps=[step(1)], message="demo-2 starts")
    run.wait_until_it_says("... demo-2 starts")
    stage.set_status(OPERATIONS, name, steps=[step(1), step(2)])
    run.wait_until_it_says("restarted 2")
    # The status keeps only the last steps.
    stage.set_status(OPERATIONS, name, phase="Succeeded", steps=[step(2), step(3)], message="done")
    assert run.code == 0
    assert [line.split(maxsplit=1)[1] for line in run.err.splitlines()] == [
        "restarted 1",
        "... demo-2 starts",
        "restarted 2",
        "restarted 3",
    ]
    assert run.out.endswith(f"QuorateOperation {name} succeeded: done\n")

    (entry,) = json.loads(stage.output("history", "-o", "json"))
    assert (entry["kind"], entry["name"], entry["outcome"]) == ("Restart", name, "Succeeded")


def test_a_refusal_by_the_operator_is_an_error(stage):
    run = stage.plugin("move-leader", "demo", "demo-2")
    name = stage.await_request()
    refused = [{"type": "Ready", "status": "False", "reason": "Refused"}]
    stage.set_status(OPERATIONS, name, phase="Failed", message="it lags", conditions=refused)
    assert run.code == 1
    assert run.err.endswith(f"error: QuorateOperation {name} was refused: it lags\n")


def test_a_backup_ends_with_where_it_is(stage):
    run = stage.plugin("backup", "demo")
    snapshot = {"revision": 12, "size": 3 << 19, "sha256": "ab12", "location": "s3://backups/x"}
    stage.set_status("quoratebackups", stage.await_request(), phase="Succeeded", **snapshot)
    assert run.code == 0
    assert run.out.endswith("succeeded: revision 12, 1.5 MiB, at s3://backups/x\nSHA-256 ab12\n")


def test_a_request_outlives_ctrl_c_and_a_timeout(stage):
    run = stage.plugin("restart", "demo")
    name = stage.await_request()
    stage.set_status(OPERATIONS, name, phase="Running", message="demo-2 starts")
    run.wait_until_it_says("demo-2 starts")
    run.press_ctrl_c()
    assert run.code == 130
    assert f"{name} is still running" in run.err
    assert not run.descendants()

    assert "--timeout has passed" in stage.refusal("restart", "demo", "--timeout=1ms")
    assert len(stage.requests()) == 2
    assert f"Running  Restart {name}: demo-2 starts" in stage.status(code=NOT_SERVING)
