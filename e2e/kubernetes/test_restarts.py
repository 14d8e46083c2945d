"""Changes that restart members, and the operations that ask for a member by name."""

import pytest

from e2e.harness.client import RetryingWriter, writing_to
from e2e.harness.cluster import replace_after, steps_of
from e2e.harness.installation import NAMESPACE
from e2e.harness.lab import CommandError
from e2e.harness.mirror import mirror
from e2e.kubernetes.checks import SOON, assert_healthy, explanation
from e2e.waiting import holds_for


def container_of(pod):
    return pod["spec"]["containers"][0]


def restarted_since(cluster, uids):
    now = cluster.uids("pods")
    return {name for name in uids if now.get(name) != uids[name]}


def assert_restarted_in_turn(cluster, leader):
    """The last operation restarted each member, and the leader last."""
    operation = cluster.history()[-1]
    order = [step["member"] for step in operation["steps"]]
    assert operation["kind"] == "Restart"
    assert sorted(order) == sorted(cluster.members())
    assert order[-1] == leader != cluster.leader()


def test_a_bad_image_stops_at_one_member_and_a_good_one_reaches_all(lab, cluster, tmp_path):
    cluster.create()
    pods, ids, leader = cluster.uids("pods"), cluster.member_ids(), cluster.leader()
    real, named = container_of(cluster.pod(leader))["image"], "localhost/mirrored/quorate:2"
    with (
        mirror(lab, cluster.namespace, tmp_path, {named: real}),
        writing_to(cluster, RetryingWriter) as writer,
    ):
        cluster.edit(image="localhost/quorate:missing")
        cluster.wait("the status to say why", lambda: "ImagePull" in explanation(cluster))
        (first,) = restarted_since(cluster, pods)
        assert first != leader

        cluster.edit(image=named, config={"maxTxnOps": 1})
        cluster.wait_until_ready()
        assert_restarted_in_turn(cluster, leader)
        assert {container_of(pod)["image"] for pod in cluster.objects("pods").values()} == {real}
        pods = cluster.uids("pods")
        assert_healthy(cluster, writer, 3)
        with pytest.raises(CommandError, match="too many operations"):
            writer.run("sh", "-c", r"printf '\nput a 1\nput b 2\n\n\n' | etcdctl txn")
        assert (cluster.uids("pods"), cluster.member_ids()) == (pods, ids)


@pytest.mark.slow
def test_an_unschedulable_pod_halts_a_change_that_outlives_the_operator(cluster, operator):
    cluster.create(recovery=replace_after(SOON))
    pods, ids, leader = cluster.uids("pods"), cluster.member_ids(), cluster.leader()
    with writing_to(cluster, RetryingWriter) as writer:
        cluster.edit(resources={"requests": {"cpu": "1000"}})
        cluster.wait("the status to say why", lambda: "Insufficient cpu" in explanation(cluster))

        def halted():
            return len(restarted_since(cluster, pods)) == 1 and len(cluster.uids("pods")) == 3

        holds_for("no other member is restarted, and none replaced", halted, SOON + 3)

        cluster.edit(resources={"requests": {"cpu": "20m"}}, podTemplate={"labels": {"a": "b"}})
        cluster.wait("the second restart", lambda: len(restarted_since(cluster, pods)) > 1)
        operator.kill()
        cluster.wait_until_ready()
        assert_restarted_in_turn(cluster, leader)
        assert_healthy(cluster, writer, 3)
    assert cluster.member_ids() == ids
    for pod in cluster.objects("pods").values():
        assert container_of(pod)["resources"]["requests"]["cpu"] == "20m"
        assert pod["metadata"]["labels"]["a"] == "b"


@pytest.mark.slow
def test_an_operator_with_another_default_image_restarts_no_member(lab, cluster, operator):
    def upgrade(*settings):
        command = ["helm", "upgrade", "quorate", "charts/quorate", "-n", NAMESPACE, "--wait"]
        lab.run(*command, "--reset-values", *settings)
        operator.wait_until_available()

    cluster.create(replicas=1)
    processes = cluster.processes()
    try:
        upgrade("--set", "memberImage.tag=newer")
        # Once it has made this edit, the new operator has been through all its rules.
        cluster.edit(service={"type": "NodePort"})
        cluster.wait_until_ready()
        assert cluster.processes() == processes

        # The operator also does not use that image when it has only the PVCs to go by.
        image = container_of(cluster.pod("demo-1"))["image"]
        cluster.edit(hibernated=True)
        cluster.wait("phase Hibernated", lambda: cluster.status()["phase"] == "Hibernated")
        lab.api.delete("configmaps", "demo-state", cluster.namespace)
        cluster.wait("the state to be rebuilt", lambda: not cluster.history())
        cluster.edit(hibernated=False)
        cluster.wait_until_ready()
        assert container_of(cluster.pod("demo-1"))["image"] == image
    finally:
        upgrade()


def run_operation(cluster, kind, **spec):
    name = kind.lower()
    cluster.submit("QuorateOperation", name, type=kind, **spec)
    cluster.kubectl("wait", "--for=condition=Ready", f"qop/{name}", "--timeout=150s")
    cluster.wait_until_ready()


@pytest.mark.slow
def test_operations_move_the_leader_restart_all_and_replace_one(cluster):
    cluster.create()
    with writing_to(cluster, RetryingWriter) as writer:
        chosen = cluster.followers()[0]
        run_operation(cluster, "MoveLeader", member=chosen)
        cluster.wait("the status to show it", lambda: cluster.leader() == chosen)

        pods = cluster.uids("pods")
        run_operation(cluster, "Restart")
        assert restarted_since(cluster, pods) == pods.keys()
        assert_restarted_in_turn(cluster, chosen)

        old = cluster.leader()
        run_operation(cluster, "ReplaceMember", member=old)
        steps = [("AddLearner", "demo-4"), ("Promote", "demo-4"), ("Remove", old)]
        assert steps_of(cluster.history()[-1:]) == steps
        assert_healthy(cluster, writer, 3)
