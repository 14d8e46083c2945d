"""Responses that clients treat as current, and headers that they resume from."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.process.clients import Refused, leader_of
from e2e.process.proxies import Proxy, Watcher
from e2e.waiting import wait_for

HELD = {"compare": [{"key": b"lock", "target": "CREATE", "create_revision": 2}]}


def test_without_a_quorum_the_proxy_judges_no_compare_and_lists_no_lease(upstream, connect):
    first, second = upstream.start(2)
    user = connect(Proxy([first], "--endpoints-auto-sync-interval=0"))
    user.call("Lease/LeaseGrant", {"ID": 7, "TTL": 600})
    user.put(b"lock")
    assert user.call("KV/Txn", HELD).keys() == {"header", "succeeded"}
    assert user.call("KV/Txn", {}).keys() == {"header", "succeeded"}
    assert user.call("KV/Txn", {"compare": [{"key": b"lock"}]}).keys() == {"header"}
    assert user.call("Lease/LeaseLeases")["leases"] == [{"ID": 7}]

    second.kill()
    calls = [("KV/Txn", HELD), ("KV/Txn", {}), ("Lease/LeaseLeases", {})]
    with ThreadPoolExecutor() as pool:
        for answer in [pool.submit(user.call, *call) for call in calls]:
            with pytest.raises(Refused):
                answer.result()
    assert user.call("KV/Range", {"key": b"lock", "serializable": True})["count"] == 1


@pytest.mark.parametrize("proxied", [False, True], ids=["member", "proxy"])
def test_a_client_that_resumes_from_every_header_gets_each_event_once(cluster, connect, proxied):
    members = cluster.start(1)
    user = connect(Proxy(members) if proxied else members[0])
    written = [user.put(b"a", bytes(50_000)) for _ in range(20)]
    seen, start, streams = [], 1, 0
    while start <= written[-1]:
        watcher = Watcher(user, start_revision=start)
        assert watcher.created["header"]["revision"] == max(start - 1, 1)
        response = watcher.stream.receive()
        seen += [event["kv"]["mod_revision"] for event in response["events"]]
        start = response["header"]["revision"] + 1
        streams += 1
    assert seen == written
    assert streams > 2


def test_a_snapshot_is_current_with_a_quorum_and_is_still_served_without_one(cluster, connect):
    members = cluster.start(3)
    leader = leader_of(members)
    lagging, other = (each for each in members if each is not leader)
    writer, saver = connect(leader), connect(lagging)
    saver.call("Maintenance/Status")
    with lagging.paused():
        revision = [writer.put(b"a", bytes(1 << 20)) for _ in range(12)][-1]
        stream = saver.open("Maintenance/Snapshot")
        stream.send({})
        stream.half_close()
    assert stream.receive()["blob"]
    wait_for("the member to log it", lambda: "saving a snapshot" in lagging.log())
    assert f"saving a snapshot revision={revision}" in lagging.log()
    assert "may lack the latest writes" not in lagging.log()

    leader.kill()
    other.kill()
    assert saver.call("Maintenance/Snapshot")["blob"]
    wait_for("a warning", lambda: "may lack the latest writes" in lagging.log())
