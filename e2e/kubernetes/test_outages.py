"""Temporary failures, which must not cause a member to be replaced."""

import pytest

from e2e.harness.client import writing_to
from e2e.harness.cluster import replace_after
from e2e.harness.lab import NODES, address_of, is_ready, node_of
from e2e.kubernetes.checks import (
    SOON,
    any_node_but,
    assert_healthy,
    create_leaving_free,
    explanation,
    member_on,
    unchanged,
)
from e2e.lab.api import uid_of
from e2e.waiting import holds_for


def wait_for_new_pods(cluster, old_uids):
    def all_new():
        pods = cluster.objects("pods").values()
        return sum(is_ready(pod) and uid_of(pod) not in old_uids for pod in pods) == 3

    cluster.wait("the pods to return", all_new)
    cluster.wait_until_ready()


def test_deleted_pods_return_on_their_pvcs(lab, cluster):
    cluster.create()
    with writing_to(cluster) as writer:
        still_the_same, index = unchanged(cluster), cluster.status()["configIndex"]
        # All at once, they have new addresses and only stale DNS records of each other.
        for names in ([cluster.leader()], list(cluster.members())):
            old_uids = [uid_of(cluster.pod(name)) for name in names]
            for name in names:
                lab.api.delete("pods", name, cluster.namespace)
            wait_for_new_pods(cluster, old_uids)
            assert_healthy(cluster, writer, 3)
            assert still_the_same()
            assert cluster.status()["configIndex"] == index


def test_eviction_never_takes_quorum(lab, cluster):
    cluster.create()
    with writing_to(cluster) as writer:
        still_the_same = unchanged(cluster)
        evicted, *others = cluster.leader(), *cluster.followers()
        old_uid = uid_of(cluster.pod(evicted))
        lab.schedule_only_on([])
        cluster.wait(
            "one eviction to be allowed", lambda: lab.api.evict(evicted, cluster.namespace)
        )

        def refused():
            return not any(lab.api.evict(name, cluster.namespace, dry_run=True) for name in others)

        holds_for("a second eviction is refused", refused, 4)
        writer.check()

        lab.schedule_only_on(NODES)
        wait_for_new_pods(cluster, [old_uid])
        assert_healthy(cluster, writer, 3)
        assert still_the_same()


def seconds_for_two_liveness_probes(pod):
    return 2 * pod["spec"]["containers"][0]["livenessProbe"]["periodSeconds"]


@pytest.mark.slow
def test_lost_quorum_is_reported_and_ends_when_the_members_return(lab, cluster, operator):
    unreachable_for = 2 * SOON
    kept = node_of(operator.active())
    free = any_node_but({kept})
    create_leaving_free(cluster, free, recovery=replace_after(unreachable_for))
    with writing_to(cluster) as writer:
        still_the_same, survivor = unchanged(cluster), member_on(cluster, kept)
        process = cluster.processes()[survivor]
        dead = set(NODES) - {kept, free}
        lab.power_off(*dead)
        cluster.wait("phase QuorumLost", lambda: cluster.status()["phase"] == "QuorumLost")
        available = cluster.condition("Available")
        assert available["status"] == "False"
        assert all(member_on(cluster, node) in available["message"] for node in dead)
        writer.wait_for_write(succeeds=False)

        seconds = max(unreachable_for, seconds_for_two_liveness_probes(cluster.pod(survivor))) + 5
        holds_for("the membership is left alone", still_the_same, seconds, interval=1)
        assert cluster.processes()[survivor] == process
        complaints = cluster.kubectl("events", "--for", f"pod/{survivor}")
        assert "Readiness probe failed" in complaints
        assert "Liveness probe failed" not in complaints

        lab.power_on(*dead)
        cluster.wait_until_ready()
        assert_healthy(cluster, writer, 3)
        assert still_the_same()


@pytest.mark.slow
def test_what_the_operator_cannot_see_is_not_lost(lab, cluster, operator):
    cluster.create(recovery=replace_after(SOON))
    with writing_to(cluster) as writer:
        still_the_same, processes = unchanged(cluster), cluster.processes()
        operators = [address_of(pod) for pod in operator.pods()]
        # First a follower that the leader still hears, then a majority.
        follower, leader = cluster.followers()[0], cluster.leader()
        for hidden in (follower, leader):
            lab.partition(operators, [address_of(cluster.pod(hidden))])
            holds_for("the membership is left alone", still_the_same, SOON + 5)
            writer.check()
        cluster.wait("the status to report it", lambda: not cluster.is_ready())
        assert leader in explanation(cluster)

        lab.heal()
        cluster.wait_until_ready()
        assert_healthy(cluster, writer, 3)
        assert still_the_same()
        assert cluster.processes() == processes
