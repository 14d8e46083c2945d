"""Growing and shrinking."""

from e2e.harness.client import writing_to
from e2e.harness.cluster import replace_after, steps_of
from e2e.harness.lab import NODES, address_of, addresses_on
from e2e.kubernetes.checks import (
    SOON,
    any_node_but,
    assert_healthy,
    assert_joined_in_turn,
    assert_verified,
    create_leaving_free,
    explanation,
    quorum,
    restart_pod,
)
from e2e.waiting import holds_for


def pdb(cluster):
    return cluster.get("poddisruptionbudgets", "demo")["spec"]["minAvailable"]


def served_by(cluster):
    """The pods to which the Service sends clients."""
    selector = "kubernetes.io/service-name=demo"
    slices = cluster.lab.api.list("endpointslices", cluster.namespace, labelSelector=selector)
    endpoints = [endpoint for item in slices for endpoint in item["endpoints"] or []]
    return {e["targetRef"]["name"] for e in endpoints if e["conditions"]["ready"]}


def scale(cluster, writer, size):
    """Returns the steps taken, having checked all the while that eviction cannot take quorum."""
    voters, known = set(cluster.members()), len(cluster.history())
    cluster.kubectl("scale", "qc/demo", f"--replicas={size}")

    def safe_and_done():
        done = cluster.is_ready()
        # The PodDisruptionBudget is raised before a promotion and lowered after a removal, so one
        # of these two readings was in force for the members that are listed in between.
        earlier, members, later = pdb(cluster), writer.member_list(), pdb(cluster)
        learners = sum(member.get("isLearner", False) for member in members)
        assert learners <= 1
        assert max(earlier, later) >= quorum(len(members) - learners)
        return done

    cluster.wait(f"{size} members", safe_and_done)
    assert_healthy(cluster, writer, size)
    cluster.wait("the budget to be the new quorum", lambda: pdb(cluster) == quorum(size))
    operations = cluster.history()[known:]
    assert_verified(operations, voters)
    assert operations[-1]["steps"][-1]["configIndex"] == cluster.status()["configIndex"]
    return steps_of(operations)


def test_from_one_to_five_and_back(cluster):
    cluster.create(replicas=1)
    assert cluster.condition("Redundant")["status"] == "False"
    with writing_to(cluster) as writer:
        assert_joined_in_turn(scale(cluster, writer, 3), {"demo-2", "demo-3"})
        assert_joined_in_turn(scale(cluster, writer, 5), {"demo-4", "demo-5"})
        for size in (3, 1):
            before = set(cluster.members())
            steps = scale(cluster, writer, size)
            gone = before - set(cluster.members())
            assert sorted(steps) == [("Remove", name) for name in sorted(gone)]
        # Names are never used again.
        assert_joined_in_turn(scale(cluster, writer, 3), {"demo-6", "demo-7"})


def grow_until_stuck(lab, cluster, writer, node):
    """Asks for five members, on a node that cannot reach the others. Returns the learner."""
    lab.schedule_only_on([node])
    lab.partition([addresses_on(node)], map(address_of, cluster.objects("pods").values()))
    cluster.edit(replicas=5)

    def learner():
        members = cluster.members().values()
        return next((member["name"] for member in members if member["role"] == "Learner"), None)

    cluster.wait("a learner", learner)
    cluster.wait("the status to name the learner", lambda: learner() in explanation(cluster))
    writer.check()
    return learner()


def test_a_stuck_learner_gets_no_vote_and_can_be_withdrawn(lab, cluster, operator):
    cut_off = any_node_but(operator.nodes())
    create_leaving_free(cluster, cut_off)
    with writing_to(cluster) as writer:
        voters = writer.voters()
        learner = grow_until_stuck(lab, cluster, writer, cut_off)

        def only_waits():
            return writer.voters() == voters and len(writer.learners()) == 1

        holds_for("the learner gets no vote and no other joins", only_waits, 5, interval=1)
        assert cluster.pod(learner)["metadata"]["labels"]["quorate.io/role"] == "learner"
        assert cluster.condition("Available")["status"] == "True"
        assert served_by(cluster) == voters.keys()

        cluster.edit(replicas=3)
        cluster.wait_until_ready(without=learner)
        assert_healthy(cluster, writer, 3)
        assert writer.voters() == voters


def test_a_stuck_learner_does_not_block_a_repair(lab, cluster, operator):
    cut_off = any_node_but(operator.nodes())
    create_leaving_free(cluster, cut_off, recovery=replace_after(SOON))
    with writing_to(cluster) as writer:
        lost = cluster.followers()[0]
        learner = grow_until_stuck(lab, cluster, writer, cut_off)
        lab.schedule_only_on(set(NODES) - {cut_off})
        lab.wipe_disk(cluster.pod(lost))
        cluster.wait_until_ready(without=lost)
        assert_healthy(cluster, writer, 5)
        assert learner not in cluster.members()


def test_a_new_member_with_no_room_does_not_take_the_node_of_a_pod_that_restarts(lab, cluster):
    lab.schedule_only_on(NODES[:3])
    cluster.create(placement={"spread": "Required"})
    cluster.edit(replicas=5)
    cluster.wait("the status to say why", lambda: "cannot be scheduled" in explanation(cluster))
    restart_pod(cluster, cluster.followers()[0])
    assert [cluster.pod(name)["spec"].get("nodeName") for name in ("demo-4", "demo-5")] == [
        None
    ] * 2
