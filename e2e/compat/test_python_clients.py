"""Debian's python3-etcd3, which speaks gRPC, and python3-etcd3gw, which uses the gateway."""

import io
import queue

import etcd3
import etcd3gw
import pytest

from e2e.process.clients import TIMEOUT
from e2e.process.members import HOST
from e2e.process.runbooks import enable_auth
from e2e.waiting import wait_for


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", HOST)


@pytest.fixture
def client(tls_cluster):
    """With TLS and a password."""
    (member,) = tls_cluster.start(1)
    enable_auth(member)
    login = {"user": "root", "password": "secret", "ca_cert": tls_cluster.client_ca.cert}
    with etcd3.client(HOST, member.client_port, timeout=TIMEOUT, **login) as client:
        yield client


@pytest.fixture
def gateway(cluster):
    (member,) = cluster.start(1)
    return etcd3gw.Etcd3Client(HOST, member.client_port, timeout=TIMEOUT, api_path="/v3/")


def test_etcd3_keys_and_transactions(client):
    assert client.put_if_not_exists("a/1", "one")
    assert not client.put_if_not_exists("a/1", "other")
    assert client.replace("a/1", "one", "uno")
    client.put("a/2", "two")
    assert [value for value, _ in client.get_prefix("a/", sort_order="descend")] == [b"two", b"uno"]
    steps = client.transactions
    succeeded, (found,) = client.transaction([steps.version("a/1") > 2], [], [steps.get("a/2")])
    assert (succeeded, found[0][0]) == (False, b"two")
    assert client.delete_prefix("a/").deleted == 2
    assert client.get("a/1") == (None, None)


# The library's watch thread raises once its channel is closed, whatever the server.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_etcd3_watches_and_leases(client):
    responses = queue.Queue()
    watch = client.add_watch_prefix_callback("a/", responses.put)
    lease = client.lease(600)
    revision = client.put("a/1", "one", lease=lease).header.revision
    assert (lease.granted_ttl, lease.keys, lease.refresh()[0].TTL) == (600, [b"a/1"], 600)
    lease.revoke()
    events = [responses.get(timeout=TIMEOUT).events[0] for _ in range(2)]
    assert [type(each) for each in events] == [etcd3.events.PutEvent, etcd3.events.DeleteEvent]
    client.cancel_watch(watch)

    assert client.watch_once("a/1", TIMEOUT, start_revision=revision).value == b"one"
    client.compact(revision + 1)
    client.add_watch_callback("a/1", responses.put, start_revision=revision)
    assert responses.get(timeout=TIMEOUT).compacted_revision == revision + 1


def test_etcd3_locks(client):
    with client.lock("door") as lock:
        assert lock.is_acquired()
        assert lock.refresh()[0].TTL == 60
        assert not client.lock("door").acquire(timeout=0)
    assert client.lock("door").acquire(timeout=0)


def test_etcd3_maintenance(client):
    (member,) = client.members
    assert client.status().leader.id == member.id
    client.create_alarm(member.id)
    assert [each.member_id for each in client.list_alarms()] == [member.id]
    client.disarm_alarm(member.id)
    client.put("key", "in the snapshot")
    client.defragment()
    snapshot = io.BytesIO()
    client.snapshot(snapshot)
    assert b"in the snapshot" in snapshot.getvalue()


def test_etcd3gw_keys_and_transactions(gateway):
    assert gateway.create("a/1", "one")
    assert not gateway.create("a/1", "other")
    assert gateway.replace("a/1", "one", "uno")
    gateway.put("a/2", "two")
    assert [value for value, _ in gateway.get_prefix("a/", sort_order="descend")] == [
        b"two",
        b"uno",
    ]
    assert gateway.delete("a/1")
    assert not gateway.delete("a/1")
    assert gateway.get("a/1") == []
    assert [each["ID"] for each in gateway.members()] == [gateway.status()["leader"]]


def test_etcd3gw_watches_and_leases(gateway):
    lease = gateway.lease(600)
    gateway.put("a/1", "one", lease=lease)
    events, cancel = gateway.watch_prefix("a/", start_revision=1)
    try:
        assert next(events)["kv"]["value"] == b"one"
        assert (lease.keys(), lease.refresh()) == ([b"a/1"], 600)
        assert 0 < lease.ttl() <= 600
        lease.revoke()
        assert next(events)["type"] == "DELETE"
    finally:
        cancel()


def test_etcd3gw_locks(gateway):
    with gateway.lock("door", ttl=600) as lock:
        assert lock.is_acquired()
        assert not gateway.lock("door").acquire()
    assert gateway.lock("door", ttl=2).acquire()
    wait_for("the abandoned lock to expire", lambda: gateway.lock("door").acquire())
