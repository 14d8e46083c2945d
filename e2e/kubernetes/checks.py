"""What several tests assert, and the layouts that they start from."""

import json
from collections.abc import Callable

from e2e.harness.client import Writer
from e2e.harness.cluster import Cluster, steps_of
from e2e.harness.lab import NODES, is_ready
from e2e.lab.api import Object, uid_of

# For `unreachableFor`, in seconds: well above the pauses of a busy machine.
SOON = 10


def quorum(voters: int) -> int:
    return voters // 2 + 1


def create_leaving_free(cluster: Cluster, free_node: str, **spec: object) -> None:
    """Creates three members, one on each of the other nodes."""
    others = set(NODES) - {free_node}
    cluster.lab.schedule_only_on(others)
    cluster.create(**spec)
    cluster.lab.schedule_only_on(NODES)
    assert {member["node"] for member in cluster.members().values()} == others


def any_node_but(nodes: set[str]) -> str:
    return min(set(NODES) - nodes)


def member_on(cluster: Cluster, node: str) -> str:
    return next(name for name, member in cluster.members().items() if member["node"] == node)


def explanation(cluster: Cluster) -> str:
    """All that the status says about why the cluster is not Ready."""
    return json.dumps([cluster.condition("Ready"), cluster.status().get("operation")])


def restart_pod(cluster: Cluster, member: str) -> None:
    """Deletes the member's pod, and waits until a new one is ready."""
    old_uid = uid_of(cluster.pod(member))
    cluster.lab.api.delete("pods", member, cluster.namespace)

    def is_back() -> bool:
        pod = cluster.objects("pods").get(member)
        return pod is not None and uid_of(pod) != old_uid and is_ready(pod)

    cluster.wait("the pod to return", is_back)


def unchanged(cluster: Cluster) -> Callable[[], bool]:
    """A probe that is true while the members, their PVCs and the history are as they are now."""

    def state() -> object:
        return cluster.member_ids(), cluster.uids("persistentvolumeclaims"), cluster.history()

    before = state()
    return lambda: state() == before


def assert_healthy(cluster: Cluster, writer: Writer, size: int) -> None:
    """The status reports `size` healthy voters, the cluster agrees, and no write is lost."""

    # Ready does not wait for a member that merely lags.
    def caught_up() -> bool:
        status = cluster.status()
        indexes = {member.get("appliedConfigIndex") for member in status["members"]}
        return status["phase"] == "Healthy" and indexes == {status["configIndex"]}

    cluster.wait("every member to hold the last configuration", caught_up)
    status = cluster.status()
    assert (status["replicas"], status["readyReplicas"]) == (size, size)
    assert [(m["role"], m["healthy"]) for m in status["members"]] == [("Voter", True)] * size
    assert not status.get("operation")
    writer.check()
    assert writer.voters() == {m["name"]: int(m["id"], 16) for m in status["members"]}
    assert not writer.learners()
    cluster.wait_for_cleanup()


def assert_verified(operations: list[Object], voters: set[str]) -> None:
    """Each step, starting from `voters`, has a later index and was confirmed by a new majority."""
    index = 0
    steps = [step for operation in operations for step in operation["steps"]]
    assert steps
    for step in steps:
        confirmed = set(step["confirmedBy"])
        if step["action"] == "Remove":
            voters = voters - {step["member"]}
        else:
            assert step["member"] in confirmed, step
        if step["action"] == "Promote":
            voters = voters | {step["member"]}
        assert len(confirmed & voters) >= quorum(len(voters)), step
        assert step["configIndex"] > index, step
        index = step["configIndex"]


def assert_joined_in_turn(steps: list[tuple[str, str]], members: set[str]) -> None:
    """Each member joined as a learner, and was promoted before the next one joined."""
    order = [member for _, member in steps[::2]]
    assert sorted(order) == sorted(members)
    assert steps == [(action, member) for member in order for action in ("AddLearner", "Promote")]


def wait_for_replacement(cluster: Cluster, writer: Writer, lost: str, old: dict[str, str]) -> str:
    """Checks that one new member took the place of `lost`, and returns its name.

    `old` is what `member_ids` gave before the loss.
    """
    cluster.wait_until_ready(without=lost)
    ids = cluster.member_ids()
    (new,) = ids.keys() - old.keys()
    assert ids == {name: old[name] for name in old.keys() - {lost}} | {new: ids[new]}
    assert ids[new] not in old.values()

    operation = cluster.history()[-1]
    assert operation["kind"] == "ReplaceMember"
    assert lost in operation["reason"]
    assert steps_of([operation]) == [("AddLearner", new), ("Remove", lost), ("Promote", new)]
    assert_verified([operation], set(old))
    writer.check()
    return new
