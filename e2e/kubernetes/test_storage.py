"""Volumes that grow or change class, and the alarms about what is on them."""

import http.client
import json

import pytest

from e2e.harness.client import RetryingWriter, writing_to
from e2e.harness.cluster import steps_of
from e2e.harness.lab import CommandError, address_of
from e2e.kubernetes.checks import assert_healthy, explanation
from e2e.lab.provisioner import ELASTIC_CLASS
from e2e.process.clients import b64

PVCS = "persistentvolumeclaims"
# So that the test can use the JSON gateway without credentials.
OPEN = {"tls": {"enabled": False}, "auth": {"enabled": False}}


def post(cluster, path, **fields):
    with cluster.lab.network():
        address = address_of(cluster.pod(cluster.leader()))
        connection = http.client.HTTPConnection(address, 2379, timeout=30)
        try:
            connection.request("POST", f"/v3/{path}", json.dumps(fields))
            return json.load(connection.getresponse())
        finally:
            connection.close()


def put(cluster, value):
    """The member's error message, if there is one."""
    return post(cluster, "kv/put", key=b64("key"), value=b64(value)).get("message", "")


def fill_with_history(cluster):
    assert any("space exceeded" in put(cluster, "x" * 1_000_000) for _ in range(100))
    cluster.wait("the status to say so", lambda: "NOSPACE" in explanation(cluster))


def requested(cluster, member):
    return cluster.get(PVCS, member)["spec"]["resources"]["requests"]["storage"]


@pytest.mark.slow
def test_nospace_clears_when_the_pvc_has_grown_and_when_history_is_compacted(lab, cluster):
    cluster.create(replicas=1, storage={"size": "64Mi", "storageClassName": ELASTIC_CLASS}, **OPEN)
    pvcs = cluster.uids(PVCS)
    fill_with_history(cluster)

    cluster.edit(storage={"size": "100Mi"})
    cluster.wait("the status to wait for the driver", lambda: "growing" in explanation(cluster))
    assert requested(cluster, "demo-1") == "100Mi"
    assert "space exceeded" in put(cluster, "small")
    grown = {"status": {"capacity": {"storage": "100Mi"}}}
    lab.api.patch(PVCS, "demo-1/status", grown, cluster.namespace)
    cluster.wait_until_ready()
    assert not put(cluster, "small")
    assert cluster.uids(PVCS) == pvcs
    with pytest.raises(CommandError, match="cannot shrink"):
        cluster.kubectl(
            "patch", "qc/demo", "--type=merge", '-p={"spec":{"storage":{"size":"64Mi"}}}'
        )

    fill_with_history(cluster)
    cluster.edit(maintenance={"autoCompaction": "1s"})
    cluster.wait_until_ready()
    assert not put(cluster, "small")


@pytest.mark.slow
def test_a_member_moves_for_a_size_that_its_class_cannot_give_and_for_a_new_class(cluster):
    cluster.create(replicas=1)
    with writing_to(cluster, RetryingWriter) as writer:
        cluster.edit(storage={"size": "20Gi"})
        cluster.wait_until_ready(without="demo-1")
        assert requested(cluster, "demo-2") == "20Gi"
        cluster.edit(storage={"storageClassName": ELASTIC_CLASS})
        cluster.wait_until_ready(without="demo-2")
        assert cluster.get(PVCS, "demo-3")["spec"]["storageClassName"] == ELASTIC_CLASS
        assert_healthy(cluster, writer, 1)


@pytest.mark.slow
def test_a_leader_that_a_corrupt_alarm_names_is_replaced_and_the_alarm_cleared(cluster):
    cluster.create(**OPEN)
    with writing_to(cluster) as writer:
        corrupt = cluster.leader()
        member_id = int(cluster.member_ids()[corrupt], 16)
        alarm = {"action": "ACTIVATE", "alarm": "CORRUPT", "memberID": str(member_id)}
        assert post(cluster, "maintenance/alarm", **alarm)["alarms"]
        cluster.wait_until_ready(without=corrupt)
        steps = [("Remove", corrupt), ("AddLearner", "demo-4"), ("Promote", "demo-4")]
        assert steps_of(cluster.history()[-1:]) == steps
        (kept,) = cluster.status()["keptClaims"]
        assert (kept["name"], kept["reason"]) == (corrupt, "corrupt")
        cluster.kubectl("delete", "persistentvolumeclaim", corrupt, "--wait=false")
        assert_healthy(cluster, writer, 3)
        assert not writer.ask("alarm", "list").strip()


@pytest.mark.slow
def test_under_an_alarm_that_names_nobody_only_the_member_that_is_left_is_copied(cluster):
    cluster.create(**OPEN)
    with writing_to(cluster) as writer:
        wrong = [cluster.leader(), cluster.followers()[0]]
        (right,) = cluster.members().keys() - wrong
        assert post(cluster, "maintenance/alarm", action="ACTIVATE", alarm="CORRUPT")["alarms"]
        cluster.wait("the status to say so", lambda: "names no member" in explanation(cluster))
        for name in wrong:
            cluster.submit("QuorateOperation", name, type="ReplaceMember", member=name)
            assert cluster.outcome("QuorateOperation", name)["phase"] == "Succeeded"
        cluster.wait("one member", lambda: cluster.members().keys() == {right})
        assert cluster.objects(PVCS).keys() == {right, *wrong}

        assert post(cluster, "maintenance/alarm", action="DEACTIVATE", alarm="CORRUPT")["alarms"]
        cluster.wait_until_ready()
        assert {kept["name"] for kept in cluster.status()["keptClaims"]} == set(wrong)
        cluster.kubectl("delete", "persistentvolumeclaim", *wrong, "--wait=false")
        assert_healthy(cluster, writer, 3)
