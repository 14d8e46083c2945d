"""A long-lived call ends when its caller loses access, on a member or through the proxy."""

import pytest

from e2e.process.clients import Refused
from e2e.process.proxies import EXPIRED, Proxy, Watcher, enable_auth_for_proxy, metric
from e2e.waiting import wait_for

ACCESS_ERRORS = "invalid auth token|revision of auth store is old|permission denied"
ENDS_OF_ACCESS = {
    "password": ("Auth/UserChangePassword", {"name": "alice", "password": "another"}),
    "user": ("Auth/UserDelete", {"name": "alice"}),
    "role": ("Auth/UserRevokeRole", {"name": "alice", "role": "alice"}),
}
both_ways = pytest.mark.parametrize("proxied", [False, True], ids=["member", "proxy"])


def start(cluster, proxied, jwt_ttl):
    """Returns the member, and the server that clients are to call."""
    if jwt_ttl:
        key = cluster.folder / "jwt.key"
        key.write_text("k" * 32)
        cluster.flags.append(f"--auth-token=jwt,sign-method=HS256,priv-key={key},ttl={jwt_ttl}")
    (member,) = cluster.start(1)
    flags = enable_auth_for_proxy(member)
    return member, Proxy([member], *flags) if proxied else member


def begin(user, name, request):
    stream = user.open(name)
    stream.send(request)
    if name != "Lease/LeaseKeepAlive":
        stream.half_close()
    return stream


def queue_length(user):
    return user.call("KV/Range", {"key": b"a/", "range_end": b"a0"}).get("count")


@both_ways
@pytest.mark.parametrize("jwt_ttl", ["", "10m"], ids=["simple", "jwt"])
@pytest.mark.parametrize("change", ENDS_OF_ACCESS)
def test_open_calls_end_with_their_users_access(cluster, connect, proxied, jwt_ttl, change):
    member, server = start(cluster, proxied, jwt_ttl)
    root, alice, bob = connect(member, "root"), connect(server, "alice"), connect(server, "bob")
    for lease in [1, 2, 3]:
        root.call("Lease/LeaseGrant", {"ID": lease, "TTL": 600})
    leader = root.call("Election/Campaign", {"name": b"a", "lease": 1})["leader"]
    watcher, bystander = Watcher(alice), Watcher(bob)
    observer = begin(alice, "Election/Observe", {"name": b"a"})
    observer.receive()
    waiters = [
        begin(alice, "Lock/Lock", {"name": b"a", "lease": 2}),
        begin(alice, "Election/Campaign", {"name": b"a", "lease": 3}),
    ]
    wait_for("both to wait", lambda: queue_length(root) == 3)
    root.call("KV/Put", {"key": b"a-leased", "lease": 2})
    renewals = begin(alice, "Lease/LeaseKeepAlive", {"ID": 2})
    assert renewals.receive()["TTL"] == 600
    written = [root.put(b"a")]
    watcher.read_through(written[0])
    if proxied:
        assert metric(server, 'quorate_proxy_upstream_watches{kind="own"}') == 0

    root.call(*ENDS_OF_ACCESS[change])
    root.log_in()
    written.append(root.put(b"a"))
    root.call("Election/Proclaim", {"leader": leader, "value": b"secret"})
    ended = watcher.stream.receive()
    assert ended.get("canceled") and ended["header"]["revision"] < written[-1]
    renewals.send({"ID": 2})
    for stream in [observer, renewals, *waiters]:
        with pytest.raises(Refused, match=ACCESS_ERRORS):
            stream.receive()
    wait_for("their keys to go", lambda: queue_length(root) == 1)
    assert bystander.read_through(written[-1]) == written
    assert bystander.interruptions == 0


@both_ways
def test_an_expired_jwt_keeps_its_watchers_and_begins_nothing(cluster, connect, proxied):
    member, server = start(cluster, proxied, jwt_ttl="5s")
    root, alice = connect(member, "root"), connect(server, "alice")
    for lease in [1, 2]:
        root.call("Lease/LeaseGrant", {"ID": lease, "TTL": 600})
    held = root.call("Lock/Lock", {"name": b"a", "lease": 1})["key"]
    watcher = Watcher(alice)
    renewals = begin(alice, "Lease/LeaseKeepAlive", {"ID": 2})
    observer = begin(alice, "Election/Observe", {"name": b"a"})
    waiter = begin(alice, "Lock/Lock", {"name": b"a", "lease": 2})
    renewals.receive()
    observer.receive()
    wait_for("the call to wait", lambda: queue_length(root) == 2)
    alice.wait_for_expiry()

    revision = root.put(b"a")
    assert watcher.read_through(revision) == [revision]
    watcher.stream.send({"create_request": {"key": b"a", "start_revision": revision}})
    refusal = watcher.stream.receive()
    assert refusal["cancel_reason"].endswith(EXPIRED)
    assert refusal["header"]["revision"] < revision
    renewals.send({"ID": 2})
    root.call("Lock/Unlock", {"key": held})
    for stream in [renewals, observer, waiter]:
        with pytest.raises(Refused, match=EXPIRED):
            stream.receive()
