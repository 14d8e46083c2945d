"""Members that are lost with their node or their disk."""

import pytest

from e2e.harness.client import writing_to
from e2e.harness.cluster import replace_after, steps_of
from e2e.harness.lab import NODES, address_of, addresses_on, is_ready, node_of
from e2e.kubernetes.checks import (
    SOON,
    any_node_but,
    assert_healthy,
    assert_verified,
    create_leaving_free,
    explanation,
    member_on,
    unchanged,
    wait_for_replacement,
)
from e2e.process.damage import flip
from e2e.waiting import holds_for

# Longer than any test waits, so that only proof can lead to a replacement.
NEVER = replace_after(3600)


def lose_node_and_bring_it_back(lab, cluster, writer, lost):
    old, node = cluster.member_ids(), cluster.node_of(lost)
    volume = cluster.get("persistentvolumeclaims", lost)["spec"]["volumeName"]
    lab.power_off(node)
    new = wait_for_replacement(cluster, writer, lost, old)
    assert cluster.node_of(new) != node

    settled = cluster.member_ids(), cluster.leader(), cluster.history()
    lab.power_on(node)
    assert_healthy(cluster, writer, 3)
    cluster.wait("the old volume to go", lambda: not lab.api.find("persistentvolumes", volume))
    assert (cluster.member_ids(), cluster.leader(), cluster.history()) == settled


def test_power_cuts_of_a_follower_a_leader_and_the_active_operator(lab, cluster, operator):
    shared = node_of(operator.active())
    create_leaving_free(cluster, any_node_but(operator.nodes()), recovery=replace_after(SOON))
    with writing_to(cluster) as writer:
        assert node_of(operator.active()) == shared
        first = member_on(cluster, shared)
        first_led = first == cluster.leader()
        lose_node_and_bring_it_back(lab, cluster, writer, first)

        operator.wait_until_available()
        second = cluster.followers()[0] if first_led else cluster.leader()
        lose_node_and_bring_it_back(lab, cluster, writer, second)


def test_a_wiped_seed_member_is_replaced_at_once_with_no_node_to_spare(lab, cluster):
    lab.schedule_only_on(NODES[:3])
    cluster.create(placement={"spread": "Required"}, recovery=NEVER)
    with writing_to(cluster) as writer:
        old, cluster_id = cluster.member_ids(), cluster.status()["clusterID"]
        lab.wipe_disk(cluster.pod("demo-1"))
        wait_for_replacement(cluster, writer, "demo-1", old)
        assert_healthy(cluster, writer, 3)
        assert cluster.status()["clusterID"] == cluster_id
        assert {member["node"] for member in cluster.members().values()} == set(NODES[:3])


@pytest.mark.slow
def test_members_with_a_changed_byte_are_replaced_at_once(lab, cluster):
    cluster.create(recovery=NEVER)
    with writing_to(cluster) as writer:
        # With its identity file damaged, a member cannot even report its id.
        for file in ["wal/0000000000000001.wal", "identity"]:
            old, lost = cluster.member_ids(), cluster.leader()
            pod = cluster.pod(lost)
            lab.signal(pod, "SIGSTOP")
            flip(lab.disk_of(pod) / "data" / file, offset=5)
            lab.signal(pod, "SIGKILL")
            wait_for_replacement(cluster, writer, lost, old)
            assert file in cluster.history()[-1]["reason"]
            assert_healthy(cluster, writer, 3)


def test_a_pvc_deleted_under_a_pending_pod_is_proof_of_loss(lab, cluster):
    cluster.create(recovery=NEVER)
    with writing_to(cluster) as writer:
        old, lost = cluster.member_ids(), cluster.followers()[0]
        occupied = {member["node"] for member in cluster.members().values()}
        lab.schedule_only_on(set(NODES) - {cluster.node_of(lost)})
        lab.api.delete("pods", lost, cluster.namespace)

        def pending():
            pod = cluster.objects("pods").get(lost)
            return pod and pod["status"]["phase"] == "Pending"

        cluster.wait("the pod to be Pending", pending)
        lab.api.delete("persistentvolumeclaims", lost, cluster.namespace)
        new = wait_for_replacement(cluster, writer, lost, old)
        assert cluster.node_of(new) not in occupied
        assert_healthy(cluster, writer, 3)


@pytest.mark.parametrize(
    "fate", [pytest.param("deleted", marks=pytest.mark.slow), "out-of-service"]
)
def test_a_node_that_is_deleted_or_out_of_service_is_proof_of_loss(lab, cluster, operator, fate):
    free = any_node_but(operator.nodes())
    doomed = any_node_but(operator.nodes() | {free})
    create_leaving_free(cluster, free, recovery=NEVER)
    with writing_to(cluster) as writer:
        old, lost = cluster.member_ids(), member_on(cluster, doomed)
        lab.power_off(doomed)
        if fate == "deleted":
            still_the_same = unchanged(cluster)
            lab.api.delete("nodes", doomed)
            cluster.wait("the status to say so", lambda: "is missing" in explanation(cluster))
            holds_for("nothing is replaced while its pod is there", still_the_same, 5)
            # Kubernetes would do this itself, about a minute later.
            lab.api.delete("pods", lost, cluster.namespace, gracePeriodSeconds="0")
        else:
            lab.taint(doomed, {"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"})
        new = wait_for_replacement(cluster, writer, lost, old)
        assert cluster.node_of(new) == free


@pytest.mark.slow
def test_the_operator_is_killed_twice_in_a_replacement_and_finishes_it(lab, cluster, operator):
    free = any_node_but(operator.nodes())
    create_leaving_free(cluster, free, recovery=NEVER)
    with writing_to(cluster) as writer:
        old, lost = cluster.member_ids(), cluster.followers()[0]
        # The full nodes hold the replacement before its pod starts, and the partition holds it as
        # a learner, so that each kill lands at a known point.
        lab.schedule_only_on([])
        lab.partition([addresses_on(free)], map(address_of, cluster.objects("pods").values()))
        lab.wipe_disk(cluster.pod(lost))
        cluster.wait("the replacement's pod", lambda: "demo-4" in cluster.objects("pods"))
        operator.kill()

        lab.schedule_only_on([free])
        cluster.wait("a learner", writer.learners)
        (learner,) = writer.learners()
        operator.kill()
        assert writer.voters().keys() == old.keys()
        writer.check()

        lab.heal()
        assert wait_for_replacement(cluster, writer, lost, old) == "demo-4"
        assert writer.voters()["demo-4"] == learner
        assert_healthy(cluster, writer, 3)


@pytest.mark.slow
def test_nothing_is_removed_while_the_replacement_cannot_be_scheduled(lab, cluster, operator):
    free = any_node_but(operator.nodes())
    dead = any_node_but(operator.nodes() | {free})
    create_leaving_free(cluster, free, recovery=replace_after(SOON))
    with writing_to(cluster) as writer:
        voters, lost = writer.voters(), member_on(cluster, dead)
        pvcs = cluster.uids("persistentvolumeclaims")
        known = len(cluster.history())
        lab.schedule_only_on([])
        lab.power_off(dead)

        def has_no_role():
            pod = cluster.pod(lost)
            return is_ready(pod) and "quorate.io/role" not in pod["metadata"]["labels"]

        # Until Kubernetes notices, the pod would otherwise get clients and count for the
        # PodDisruptionBudget.
        cluster.wait("the pod to lose its role while it still says Ready", has_no_role)
        cluster.wait(
            "the status to give the scheduler's reason",
            lambda: "untolerated taint" in explanation(cluster),
        )
        assert cluster.condition("Ready")["status"] == "False"
        assert cluster.condition("Available")["status"] == "True"

        def nothing_is_removed():
            kept = cluster.uids("persistentvolumeclaims").items() >= pvcs.items()
            return kept and writer.voters() == voters and not writer.learners()

        holds_for("nothing is removed", nothing_is_removed, 5, interval=1)
        writer.check()

        # The old member was kept, so it may still return.
        lab.power_on(dead)
        cluster.wait_until_ready()
        assert_healthy(cluster, writer, 3)
        assert writer.voters() == voters
        assert ("Remove", lost) not in steps_of(cluster.history()[known:])


def test_a_leader_whose_pvc_is_deleted_is_moved_while_it_runs(lab, cluster):
    cluster.create(recovery=NEVER)
    with writing_to(cluster) as writer:
        voters, old = set(cluster.members()), cluster.leader()
        lab.api.delete("persistentvolumeclaims", old, cluster.namespace)
        cluster.wait_until_ready(without=old)
        operation = cluster.history()[-1]
        assert operation["kind"] == "MoveMember"
        steps = [("AddLearner", "demo-4"), ("Promote", "demo-4"), ("Remove", old)]
        assert steps_of([operation]) == steps
        assert_verified([operation], voters)
        assert_healthy(cluster, writer, 3)


@pytest.mark.slow
def test_new_members_that_keep_failing_are_retried_with_backoff(lab, cluster, operator):
    cut_off = any_node_but(operator.nodes())
    create_leaving_free(cluster, cut_off, recovery=replace_after(SOON))
    lab.schedule_only_on([cut_off])
    lab.partition([addresses_on(cut_off)], map(address_of, cluster.objects("pods").values()))
    cluster.edit(replicas=5)
    cluster.wait("a pause", lambda: "have failed in a row" in explanation(cluster))
    lab.heal()
    lab.schedule_only_on(NODES)
    cluster.wait_until_ready()
    assert len(cluster.members()) == 5


def test_replacement_can_be_turned_off(lab, cluster):
    cluster.create(recovery={"memberReplacement": {"enabled": False}})
    with writing_to(cluster) as writer:
        old, lost = cluster.member_ids(), cluster.followers()[0]
        still_the_same = unchanged(cluster)
        lab.wipe_disk(cluster.pod(lost))
        cluster.wait("the status to name the member", lambda: lost in explanation(cluster))
        holds_for("the member is not replaced", still_the_same, 5)

        cluster.edit(recovery={"memberReplacement": {"enabled": True}})
        wait_for_replacement(cluster, writer, lost, old)
