"""Changes of membership, as etcd's runbooks make them."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.process.clients import Gateway, Grpc, Refused, etcdctl, leader_of
from e2e.process.members import HOST, initial_cluster, new_port
from e2e.process.runbooks import NOT_IN_SYNC, ROOT_USER, add_member, enable_auth, promote
from e2e.waiting import wait_for


def hex_id(member):
    return f"{Gateway(member).id():x}"


def test_a_learner_is_added_started_and_promoted(tls_cluster):
    (first,) = tls_cluster.start(1)
    etcdctl(first, "put", "key", "value")
    learner, learner_id = add_member(first)
    with pytest.raises(Refused, match=NOT_IN_SYNC):
        etcdctl(first, "member", "promote", learner_id)
    with pytest.raises(Refused, match="too many learner members"):
        add_member(first)

    learner.start()
    learner.wait_healthy()
    assert etcdctl(learner, "get", "key", "--consistency=s") == "key\nvalue\n"
    with pytest.raises(Refused, match="rpc not supported for learner"):
        Gateway(learner).put("key", "other")
    assert learner.probe("/readyz/non_learner")[0] == 503

    promote(first, learner_id)
    learner.wait_for_probe("/readyz")
    etcdctl(learner, "put", "key", "other")
    listed = f"{learner_id}, started, m2, {learner.peer_url}, {learner.client_url}, false"
    assert listed in etcdctl(first, "member", "list")


def test_adding_a_voter_to_a_cluster_of_one_does_not_stop_it(cluster):
    (first,) = cluster.start(1)
    second, second_id = add_member(first, learner=False)
    etcdctl(first, "put", "key", "before the second has started")
    second.start()
    second.wait_for_probe("/readyz")
    assert etcdctl(second, "get", "key") == "key\nbefore the second has started\n"
    wait_for(
        "the second to have a vote",
        lambda: etcdctl(first, "move-leader", second_id),
        ignoring=(Refused,),
    )
    assert leader_of([first, second]) is second


def test_leadership_moves_where_it_is_told(cluster):
    members = cluster.start(3)
    for _ in range(3):
        leader = leader_of(members)
        target = members[(members.index(leader) + 1) % 3]
        etcdctl(leader, "move-leader", hex_id(target))
        assert leader_of(members) is target


@pytest.mark.parametrize("whom", ["follower", "leader"])
@pytest.mark.parametrize("through", ["itself", "another"])
def test_a_removed_member_says_so_and_exits(cluster, whom, through):
    members = cluster.start(3)
    leader = leader_of(members)
    removed = leader if whom == "leader" else next(m for m in members if m is not leader)
    rest = [member for member in members if member is not removed]
    remaining = {Gateway(member).id() for member in rest}

    etcdctl(removed if through == "itself" else rest[-1], "member", "remove", hex_id(removed))
    assert removed.wait_for_exit() == 0
    assert "removed" in removed.log()
    for member in rest:
        assert set(Gateway(member).members()) == remaining
        etcdctl(member, "put", "key", member.name)

    removed.start()
    assert removed.wait_for_exit() == 1
    assert "removed" in removed.log().splitlines()[-1]


def test_a_member_that_was_removed_while_down_is_rejected(cluster):
    first, _, third = cluster.start(3)
    third_id = hex_id(third)
    third.stop()
    etcdctl(first, "member", "remove", third_id)
    third.start()
    assert third.wait_for_exit() == 1
    assert "removed" in third.log().splitlines()[-1]


def test_a_member_moves_to_another_peer_url(cluster):
    first, _, third = cluster.start(3)
    third_id = hex_id(third)
    third.stop()
    third.peer_url = f"http://{HOST}:{new_port()}"
    etcdctl(first, "member", "update", third_id, f"--peer-urls={third.peer_url}")
    third.start()
    third.wait_healthy()
    assert third.peer_url in etcdctl(third, "member", "list")


def test_a_wiped_voter_is_rejected_until_it_is_added_again(cluster):
    first, _, wiped = cluster.start(3)
    old_id = hex_id(wiped)
    etcdctl(first, "put", "key", "value")
    wiped.stop()
    for state in ["new", "existing"]:
        shutil.rmtree(wiped.data_dir)
        wiped.flags.append(f"--initial-cluster-state={state}")
        wiped.start()
        assert wiped.wait_for_exit() == 1
        assert "remove" in wiped.log().splitlines()[-1]
    assert wiped.log().count("ready to serve") == 1

    etcdctl(first, "member", "remove", old_id)
    etcdctl(first, "member", "add", wiped.name, f"--peer-urls={wiped.peer_url}")
    wiped.start()
    wiped.wait_healthy()
    assert hex_id(wiped) != old_id
    assert Gateway(wiped).get("key") == "value"


def test_a_member_that_cannot_join_says_why(cluster):
    (first,) = cluster.start(1)
    unlisted, lonely, absent = (cluster.new_member() for _ in range(3))
    for member, other in [(unlisted, first), (lonely, absent)]:
        member.flags += [initial_cluster([member, other]), "--initial-cluster-state=existing"]
        member.start()
    assert unlisted.wait_for_exit() == 1
    assert "run `etcdctl member add`" in unlisted.log()
    assert lonely.wait_for_exit() == 1
    assert f"{absent.peer_url}: connection failed: Connection refused" in lonely.log()


@pytest.mark.parametrize("by", ["token", "certificate"])
def test_promote_gets_the_leaders_response_from_a_follower(tls_cluster, by):
    members = tls_cluster.start(3)
    enable_auth(members[0])
    token = Gateway(members[0]).login("root", "secret")
    if by == "token":
        root, alice = {"user": ROOT_USER}, {"user": "alice:wonder"}
    else:
        root, alice = ({"cert": tls_cluster.client_ca.issue(name)} for name in ["root", "alice"])

    def refusals(member_id, credentials):
        messages = set()
        for member in members:
            with pytest.raises(Refused) as refusal:
                etcdctl(member, "member", "promote", member_id, **credentials)
            messages.add(refusal.value.message)
        return messages

    for through_leader in [False, True]:
        learner, learner_id = add_member(members[0], user=ROOT_USER)
        assert refusals(learner_id, root) == {NOT_IN_SYNC}
        learner.start()
        learner.wait_healthy()
        assert refusals(learner_id, alice) == {"etcdserver: permission denied"}
        assert Gateway(members[0], token).members()[int(learner_id, 16)]["isLearner"]

        leader = leader_of(members, token)
        through = next(member for member in members if (member is leader) == through_leader)
        promote(through, learner_id, **root)
        for member in members:
            assert "isLearner" not in Gateway(member, token).members()[int(learner_id, 16)]
        assert refusals(learner_id, root) == {"etcdserver: can only promote a learner member"}


def race(clients, calls):
    """Makes each call through each client, all at once. Gives (call, reply or error's text)."""
    attempts = [(client, call) for call in calls for client in clients]
    start = threading.Barrier(len(attempts))

    def attempt(pair):
        client, (method, fields) = pair
        start.wait()
        try:
            return pair[1], client.call(f"etcdserverpb.Cluster/Member{method}", **fields)
        except Refused as error:
            return pair[1], error.message

    with ThreadPoolExecutor(len(attempts)) as pool:
        return list(pool.map(attempt, attempts))


REFUSALS = {
    "Add": {
        "etcdserver: Peer URLs already exists",
        "etcdserver: too many learner members in cluster",
    },
    "Remove": {"etcdserver: member not found"},
    "Promote": {"etcdserver: member not found", NOT_IN_SYNC},
}


def test_racing_changes_are_each_applied_or_refused_by_name(cluster):
    cluster.flags.append("--max-learners=2")
    members = cluster.start(3)
    enable_auth(members[0])
    token = Gateway(members[0]).login("root", "secret")
    clients = [Grpc(member, token) for member in members]
    voters = set(Gateway(members[0], token).members())
    learners = set()
    additions = 0

    for _ in range(8):
        urls = [f"http://{HOST}:{new_port()}" for _ in range(3)]
        calls = [("Add", {"peerURLs": [url], "isLearner": True}) for url in urls]
        calls += [(method, {"ID": each}) for each in learners for method in ["Remove", "Promote"]]
        added, removed = [], []
        for (method, fields), reply in race(clients, calls):
            if isinstance(reply, str):
                assert reply in REFUSALS[method] or "in progress" in reply
                continue
            listed = {int(each["ID"]) for each in reply["members"]}
            assert method != "Promote", "a learner that never started was promoted"
            if method == "Add":
                added.append(int(reply["member"]["ID"]))
                assert added[-1] in listed
            else:
                removed.append(fields["ID"])
                assert removed[-1] not in listed

        assert len(set(removed)) == len(removed), "a member was removed twice"
        learners = (learners | set(added)) - set(removed)
        additions += len(added)
        assert len(learners) <= 2
        for member in members:
            listed = Gateway(member, token).members()
            assert set(listed) == voters | learners
            assert len({each["peerURLs"][0] for each in listed.values()}) == len(listed)
    assert additions > 2
