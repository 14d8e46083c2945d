"""Growing and shrinking."""

from e2e.harness.client import writing_to
from e2e.harness.cluster import steps_of
from e2e.harness.lab import address_of, addresses_on, is_ready
from e2e.kubernetes.checks import (
    any_node_but,
    assert_verified,
    assert_whole,
    create_leaving_free,
    explanation,
    quorum,
)
from e2e.waiting import holds_for


def budget(cluster):
    return cluster.get("poddisruptionbudgets", "demo")["spec"]["minAvailable"]


def scale(cluster, writer, size):
    """Returns the steps taken, having checked all the while that eviction cannot take quorum."""
    voters, known = set(cluster.members()), len(cluster.history())
    cluster.kubectl("scale", "qc/demo", f"--replicas={size}")

    def safe_and_done():
        done = cluster.is_ready()
        # The budget is raised before a promotion and lowered after a removal, so one of these
        # two readings was in force for the members that are listed in between.
        earlier, members, later = budget(cluster), writer.member_list(), budget(cluster)
        learners = sum(member.get("isLearner", False) for member in members)
        assert learners <= 1
        assert max(earlier, later) >= quorum(len(members) - learners)
        return done

    cluster.wait(f"{size} members", safe_and_done)
    assert_whole(cluster, writer, size)
    cluster.wait("the budget to be the new quorum", lambda: budget(cluster) == quorum(size))
    operations = cluster.history()[known:]
    assert_verified(operations, voters)
    assert operations[-1]["steps"][-1]["configIndex"] == cluster.status()["configIndex"]
    return steps_of(operations)


def joins(*numbers):
    return [(action, f"demo-{n}") for n in numbers for action in ("AddLearner", "Promote")]


def test_from_one_to_five_and_back(cluster):
    cluster.create(replicas=1)
    assert cluster.condition("Redundant")["status"] == "False"
    with writing_to(cluster) as writer:
        assert scale(cluster, writer, 3) == joins(2, 3)
        assert scale(cluster, writer, 5) == joins(4, 5)
        for size in (3, 1):
            before = set(cluster.members())
            steps = scale(cluster, writer, size)
            gone = before - set(cluster.members())
            assert sorted(steps) == [("Remove", name) for name in sorted(gone)]
        # Names are never used again.
        assert scale(cluster, writer, 3) == joins(6, 7)


def test_a_learner_that_cannot_catch_up_gets_no_vote_and_can_be_withdrawn(lab, cluster, operator):
    cut_off = any_node_but(operator.nodes())
    create_leaving_free(cluster, cut_off)
    with writing_to(cluster) as writer:
        voters = writer.voters()
        lab.schedule_only_on([cut_off])
        lab.partition([addresses_on(cut_off)], map(address_of, cluster.objects("pods").values()))
        cluster.edit(replicas=5)
        cluster.wait("a learner", writer.learners)
        cluster.wait("the status to name the learner", lambda: "demo-4" in explanation(cluster))

        def only_waits():
            return writer.voters() == voters and len(cluster.objects("pods")) == 4

        holds_for("the learner gets no vote and no other is started", only_waits, 5, interval=1)
        learner = cluster.pod("demo-4")
        assert learner["metadata"]["labels"]["quorate.io/role"] == "learner"
        assert not is_ready(learner)
        assert cluster.condition("Available")["status"] == "True"
        writer.check()

        cluster.edit(replicas=3)
        cluster.wait_until_ready(without="demo-4")
        assert_whole(cluster, writer, 3)
        assert writer.voters() == voters
