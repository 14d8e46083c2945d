"""The plugin's lists, its help and completion, and the commands that need no operation."""

import json
import os
import re

import pytest

from e2e.lab.api import name_of
from e2e.plugin.stage import DEGRADED, LABELS, terminal
from e2e.process.members import ROOT
from e2e.resources.authors import manifest
from e2e.waiting import wait_for

CLUSTERS, OPERATIONS = "quorateclusters", "quorateoperations"
READY = {"type": "Ready", "status": "True"}


@pytest.fixture(autouse=True)
def demo(stage):
    stage.create_cluster(backup={"s3": {"bucket": "backups"}})


def test_all_clusters_are_listed_with_what_keeps_them_from_being_ready(stage):
    other = stage.new_namespace()
    stage.create_cluster("second", other)
    stage.set_status(CLUSTERS, "demo", phase="Creating", reason="TooFewNodes", readyReplicas=0)
    text = stage.status("-A", code=DEGRADED)
    assert re.search(rf"{stage.namespace} +demo +0/3 +Creating +none +TooFewNodes", text)
    assert re.search(rf"{other} +second +3/3 +Healthy", text)


def test_backups_shows_windows_and_snapshots(stage):
    assert stage.output("backups") == "Restorable  nothing\n"
    ends = [{"revision": number, "time": "2027-01-04T10:00:00Z"} for number in (1, 70)]
    stage.set_status(CLUSTERS, "demo", backup={"windows": [{"from": ends[0], "to": ends[1]}]})
    stage.api.create(
        "quoratebackups", manifest("QuorateBackup", {"cluster": "demo"}), stage.namespace
    )
    stage.set_status("quoratebackups", "demo", phase="Succeeded", revision=7, size=2048)
    assert re.search(
        r"revisions 1 to 70.*\ndemo .*Succeeded +7 +2.0 KiB", stage.output("backups"), re.S
    )
    assert json.loads(stage.output("backups", "-o", "json"))["snapshots"][0]["revision"] == 7


def test_hibernate_asks_first_and_waits_for_the_operator(stage):
    def hibernated():
        return stage.api.get(CLUSTERS, "demo", stage.namespace)["spec"]["hibernated"]

    assert "--yes" in stage.refusal("hibernate", "demo")
    assert not hibernated()
    run = stage.plugin("hibernate", "demo", "--yes")
    wait_for("the edit", hibernated)
    stage.set_status(CLUSTERS, "demo", observedGeneration=2, phase="Hibernated", conditions=[READY])
    assert (run.code, run.out) == (0, "demo is hibernated\n")
    assert "--timeout has passed" in stage.refusal("wake", "demo", "--timeout=1s")
    assert not hibernated()


def test_a_wait_for_hibernation_says_what_goes_on_and_ends_if_it_is_undone(stage):
    def start():
        run = stage.plugin("hibernate", "demo", "--yes")
        wait_for(
            "the edit",
            lambda: stage.api.get(CLUSTERS, "demo", stage.namespace)["spec"]["hibernated"],
        )
        return run

    run = start()
    stage.api.patch(CLUSTERS, "demo", {"spec": {"hibernated": False}}, stage.namespace)
    assert run.code == 1 and "changed spec.hibernated again" in run.err
    run = start()
    stage.set_status(
        CLUSTERS, "demo", observedGeneration=4, conditions=[READY | {"message": "stopping"}]
    )
    run.wait_until_it_says("stopping")
    run.press_ctrl_c()
    assert run.code == 130 and "spec.hibernated is true" in run.err


def test_hibernate_leaves_a_cluster_that_was_created_again_during_the_prompt(stage):
    with terminal() as (user, program):
        run = stage.plugin("hibernate", "demo", stdin=program)
        run.wait_until_it_says("To confirm")
        stage.api.delete(CLUSTERS, "demo", stage.namespace)
        stage.create_cluster()
        os.write(user, b"demo\n")
        assert run.code == 1
    assert not stage.api.get(CLUSTERS, "demo", stage.namespace)["spec"]["hibernated"]


def test_logs_goes_by_the_pods_and_fails_if_it_reads_none(stage):
    assert "demo has no pods" in stage.refusal("logs")
    spec = {"containers": [{"name": "quorate", "image": "quorate"}], "nodeName": "gone"}
    stage.api.create(
        "pods", {"metadata": {"name": "demo-9", "labels": LABELS}, "spec": spec}, stage.namespace
    )
    assert 'no pod "demo-1"; name one of demo-9' in stage.refusal("logs", "demo", "demo-1")
    for words in (["demo"], ["demo", "demo-9"], ["--follow"]):
        assert "cannot read the log of demo-9" in stage.refusal("logs", *words)


def test_only_its_own_old_and_finished_operations_are_deleted(stage):
    def create(name, phase, manager):
        resource = manifest("QuorateOperation", {"cluster": "demo", "type": "Restart"})
        resource["metadata"] = {"name": name}
        stage.api.create(OPERATIONS, resource, stage.namespace, fieldManager=manager)
        stage.set_status(OPERATIONS, name, phase=phase)

    first = stage.output("restart", "demo", "--wait=false").split()[1]
    stage.set_status(OPERATIONS, first, phase="Succeeded")
    made = stage.api.get(OPERATIONS, first, stage.namespace)["metadata"]["managedFields"]
    (own,) = (each["manager"] for each in made if "f:spec" in each["fieldsV1"])
    create("applied", "Succeeded", "argocd-controller")
    create("running", "Running", own)
    for number in range(22):
        create(f"old-{number}", "Failed", own)
    created = stage.output("restart", "demo", "--wait=false").split()[1]
    left = {name_of(each) for each in stage.requests()}
    assert len(left) == 23 and {"applied", "running", created} <= left


def complete(stage, *words):
    run = stage.start(str(ROOT / "release/kubectl_complete-quorate"), *words)
    assert run.code == 0, run.err
    return run.out.split()[:-1]


def test_completion_knows_commands_flags_clusters_and_members(stage):
    assert complete(stage, "re") == ["recover", "replace", "report", "restart", "restore"]
    assert complete(stage, "quota", "") == ["delete", "list", "set"]
    assert complete(stage, "restore", "demo", "--tim") == ["--time", "--timeline", "--timeout"]
    assert complete(stage, "status", "-n", stage.namespace, "") == ["demo"]
    assert complete(stage, "status", f"-n{stage.namespace}", "") == ["demo"]
    members = complete(stage, f"--namespace={stage.namespace}", "replace", "demo", "d")
    assert members == ["demo-1", "demo-2", "demo-3"]
    assert complete(stage, "status", "-n", "") == []


def test_each_command_has_examples_that_parse(stage):
    groups = ("quota", "follow")
    commands = [[name] for name in complete(stage, "") if name not in groups]
    commands += [[group, name] for group in groups for name in complete(stage, group, "")]
    for command in commands:
        text = stage.start("kubectl-quorate", *command, "--help")
        assert text.code == 0
        examples = re.findall(r"^ +kubectl quorate (.*)", text.out, re.M)
        assert examples, command
        for example in examples:
            run = stage.start(
                "kubectl-quorate", *example.split(), env={"PATH": f"{ROOT}/build/bin"}
            )
            assert run.code == 1 and "kubectl" in run.err, (example, run.err)
