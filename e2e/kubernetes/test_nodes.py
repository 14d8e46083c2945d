"""Nodes that are drained, and nodes that become free."""

import pytest

from e2e.harness.client import RetryingWriter, writing_to
from e2e.harness.cluster import WAIT_TIMEOUT, steps_of
from e2e.harness.lab import NODES, node_of
from e2e.kubernetes.checks import any_node_but, assert_healthy, explanation, restart_pod, unchanged
from e2e.lab.provisioner import NETWORK_CLASS
from e2e.waiting import holds_for

PVCS = "persistentvolumeclaims"


def drain(cluster, node):
    """Evicts only members, so that the operator stays where the next test expects it."""
    only_members = f"--pod-selector=quorate.io/cluster={cluster.name}"
    cluster.kubectl("drain", node, only_members, f"--timeout={WAIT_TIMEOUT}s")


def nodes_of(cluster):
    return {member["node"] for member in cluster.members().values()}


def is_held(cluster, member):
    pdb = cluster.get("poddisruptionbudgets", cluster.name)
    settled = pdb["status"].get("observedGeneration") == pdb["metadata"]["generation"]
    return settled and not cluster.lab.api.evict(member, cluster.namespace, dry_run=True)


def test_a_drain_waits_until_a_member_has_moved_off_its_local_volume(lab, cluster):
    cluster.create()
    with writing_to(cluster, RetryingWriter) as writer:
        old = cluster.leader()
        node = cluster.node_of(old)
        lab.schedule_only_on([])
        lab.cordon(node)
        cluster.wait("the status to say why", lambda: "cannot be scheduled" in explanation(cluster))
        cluster.wait("its eviction to be held", lambda: is_held(cluster, old))

        lab.schedule_only_on([any_node_but(nodes_of(cluster))])
        drain(cluster, node)
        cluster.wait_until_ready(without=old)
        operation = cluster.history()[-1]
        assert operation["reason"] == f"{old} is on node {node}, which is cordoned"
        steps = [("AddLearner", "demo-4"), ("Promote", "demo-4"), ("Remove", old)]
        assert steps_of([operation]) == steps
        assert node not in nodes_of(cluster)

        # With no cordon beforehand, the eviction races with the operator.
        lab.cordon(node, False)
        lab.schedule_only_on([node])
        old = cluster.followers()[0]
        drain(cluster, cluster.node_of(old))
        cluster.wait_until_ready(without=old)
        # If the member was evicted first, it must run once more before its PVC is deleted.
        lab.schedule_only_on(NODES)
        assert_healthy(cluster, writer, 3)


@pytest.mark.slow
def test_cordoning_every_node_holds_evictions_and_loses_nothing(lab, cluster):
    cluster.create()
    with writing_to(cluster, RetryingWriter) as writer:
        ids = cluster.member_ids()
        lab.schedule_only_on([])
        for node in NODES:
            lab.cordon(node)
        cluster.wait("the status to say why", lambda: "cannot be scheduled" in explanation(cluster))
        lab.schedule_only_on(NODES)
        cluster.wait("evictions to be held", lambda: all(is_held(cluster, name) for name in ids))

        restart_pod(cluster, cluster.followers()[0])
        lab.schedule_only_on([])
        for node in NODES:
            lab.cordon(node, False)
        cluster.wait_until_ready()
        assert cluster.member_ids() == ids
        assert_healthy(cluster, writer, 3)


def test_cordoning_two_of_three_nodes_colocates_no_members_and_deletes_no_volume(lab, cluster):
    lab.schedule_only_on(NODES[:3])
    cluster.create()
    with writing_to(cluster, RetryingWriter) as writer:
        voters, pvcs = writer.voters(), cluster.uids(PVCS)
        assert nodes_of(cluster) == set(NODES[:3])
        for node in NODES[:2]:
            lab.cordon(node)
        cluster.wait("the status to say why", lambda: "survives as many" in explanation(cluster))
        cluster.wait("evictions to be held", lambda: all(is_held(cluster, name) for name in voters))

        def nothing_moves():
            kept = cluster.uids(PVCS).items() >= pvcs.items()
            return kept and "nodeName" not in cluster.pod("demo-4")["spec"]

        holds_for("the new member takes no voter's node", nothing_moves, 3)
        assert writer.voters() == voters

        # One spare node lets one member move, and the other goes on waiting.
        lab.schedule_only_on(NODES)
        cluster.wait("a second move to begin", lambda: "demo-5" in explanation(cluster))
        for node in NODES[:2]:
            lab.cordon(node, False)
        cluster.wait_until_ready()
        assert len(nodes_of(cluster)) == 3
        assert NODES[3] in nodes_of(cluster)
        assert cluster.condition("Redundant")["status"] == "True"
        assert_healthy(cluster, writer, 3)


@pytest.mark.slow
def test_members_that_had_to_share_a_node_spread_out_and_leave_a_tainted_one(lab, cluster):
    lab.schedule_only_on(NODES[:2])
    cluster.create()
    with writing_to(cluster, RetryingWriter) as writer:
        assert cluster.condition("Redundant")["reason"] == "VotersTogether"
        lab.schedule_only_on(NODES)
        cluster.wait("a Spread", lambda: cluster.history()[-1]["kind"] == "Spread")
        cluster.wait_until_ready()
        assert len(nodes_of(cluster)) == 3

        old = cluster.followers()[0]
        lab.taint(cluster.node_of(old), {"key": "karpenter.sh/disrupted", "effect": "NoSchedule"})
        cluster.wait_until_ready(without=old)
        assert cluster.condition("Redundant")["status"] == "True"
        assert_healthy(cluster, writer, 3)


@pytest.mark.slow
def test_the_cluster_autoscaler_may_evict_a_member_only_if_there_is_a_spare_node(lab, cluster):
    lab.schedule_only_on(NODES[:3])
    cluster.create(storage={"storageClassName": NETWORK_CLASS})
    member = cluster.followers()[0]
    annotations = cluster.pod(member)["metadata"]["annotations"]
    assert annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "true"

    taint = {"key": "ToBeDeletedByClusterAutoscaler", "value": "1", "effect": "NoSchedule"}
    lab.taint(cluster.node_of(member), taint)
    cluster.wait("the status to say why", lambda: "NoSpareNode" in explanation(cluster))
    cluster.wait("its eviction to be held", lambda: is_held(cluster, member))
    lab.schedule_only_on(NODES)
    cluster.wait("its eviction", lambda: lab.api.evict(member, cluster.namespace))
    cluster.wait("it to return", lambda: cluster.is_ready() and NODES[3] in nodes_of(cluster))


@pytest.mark.slow
def test_a_drain_restarts_a_member_on_its_network_volume_but_moves_the_only_one(lab, cluster):
    cluster.create(storage={"storageClassName": NETWORK_CLASS})
    with writing_to(cluster, RetryingWriter) as writer:
        still_the_same, evicted = unchanged(cluster), cluster.leader()
        node = cluster.node_of(evicted)
        drain(cluster, node)
        cluster.wait("it to return", lambda: cluster.is_ready() and node not in nodes_of(cluster))
        assert still_the_same()

        cluster.edit(replicas=1)
        cluster.wait_until_ready()
        (only,) = cluster.members()
        drain(cluster, node_of(cluster.pod(only)))
        cluster.wait_until_ready(without=only)
        assert_healthy(cluster, writer, 1)
