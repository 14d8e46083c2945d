"""Keys, transactions and history, through etcdctl and the gateway."""

import json

import pytest

from e2e.process.clients import Gateway, Grpc, Refused, b64, etcdctl
from e2e.process.members import Cluster


def test_etcdctl_reads_on_one_member_what_it_wrote_on_another(tls_cluster):
    first, second, third = tls_cluster.start(3)
    assert etcdctl(first, "put", "a/1", "one") == "OK\n"
    assert etcdctl(second, "put", "a/1", "uno", "--prev-kv") == "OK\na/1\none\n"
    etcdctl(third, "put", "a/2", "zoë")
    assert etcdctl(first, "get", "a/", "--prefix", "--order=DESCEND") == "a/2\nzoë\na/1\nuno\n"
    assert etcdctl(third, "get", "a/1", "--rev=2") == "a/1\none\n"

    swap = 'value("a/1") = "uno"\n\nput a/1 eins\n\nget a/1\n\n'
    assert etcdctl(second, "txn", stdin=swap) == "SUCCESS\n\nOK\n"
    assert etcdctl(third, "txn", stdin=swap) == "FAILURE\n\na/1\neins\n"

    assert etcdctl(second, "del", "a/", "--prefix") == "2\n"
    assert etcdctl(first, "compact", "5", "--physical") == "compacted revision 5\n"
    assert etcdctl(third, "get", "a/1", "--rev=5") == "a/1\neins\n"
    with pytest.raises(Refused, match="required revision has been compacted"):
        etcdctl(third, "get", "a/1", "--rev=4")

    health = json.loads(etcdctl(first, "endpoint", "health", "--cluster", "-w", "json"))
    assert [each["health"] for each in health] == [True] * 3
    assert etcdctl(first, "alarm", "list") == ""


def test_a_key_that_is_deleted_and_put_in_the_compacted_revision_is_kept(cluster):
    gateway = Gateway(*cluster.start(1))
    gateway.put("key", "old")
    delete = {"request_delete_range": {"key": b64("a"), "range_end": b64("\0")}}
    put = {"request_put": {"key": b64("key"), "value": b64("new")}}
    revision = gateway.post("kv/txn", success=[delete, put])["header"]["revision"]
    gateway.post("kv/compaction", revision=revision, physical=True)
    assert gateway.get("key") == "new"


def responses_of(gateway):
    """The responses to a fixed series of requests, without the Raft terms."""
    a, b, value = b64("a"), b64("b"), b64("value")
    put = {"request_put": {"key": b, "value": value}}
    nested = {"request_txn": {"success": [{"request_range": {"key": a, "range_end": b64("z")}}]}}
    missing = {"key": b, "target": "CREATE", "create_revision": 0}
    requests = [
        ("kv/range", {"key": a}),
        ("kv/put", {"key": a, "value": value}),
        ("kv/put", {"key": a, "prevKv": True}),
        ("kv/txn", {"compare": [missing], "success": [put, nested]}),
        ("kv/txn", {"compare": [missing], "success": [put]}),
        ("kv/txn", {"success": [put, put]}),
        ("kv/range", {"key": a, "range_end": b64("\0"), "limit": 1}),
        ("kv/range", {"key": a, "revision": "2"}),
        ("kv/range", {"key": a, "revision": 99}),
        ("kv/range", {}),
        ("kv/put", {"key": a, "lease": 7}),
        ("kv/put", {"key": a, "value": "A" * 2_200_000}),
        ("kv/deleterange", {"key": a, "prev_kv": True}),
        ("kv/compaction", {"revision": 4}),
        ("kv/range", {"key": a, "revision": 3}),
        ("cluster/member/list", {}),
        ("cluster/member/promote", {"ID": 1}),
        ("maintenance/alarm", {}),
        ("auth/enable", {}),
        ("auth/user/add", {"name": "alice", "password": "wonder"}),
        ("auth/user/list", {}),
        ("kv/nothing", {}),
    ]
    for path, fields in requests:
        try:
            answer = gateway.post(path, **fields)
            answer.get("header", {}).pop("raft_term", None)
        except Refused as error:
            answer = (error.code, error.message)
        yield path, answer


def test_the_gateway_responds_as_etcd_does_with_the_same_flags(cluster: Cluster):
    (member,) = cluster.start(1)
    ours = list(responses_of(Gateway(member)))
    member.stop()

    cluster.binary = "etcd"
    member.data_dir = cluster.folder / "etcd"
    member.start()
    member.wait_healthy()
    assert ours == list(responses_of(Gateway(member)))


def test_large_values_reach_every_member(tls_cluster):
    members = tls_cluster.start(3)
    value = "x" * 1_500_000
    for index, member in enumerate(members):
        Grpc(member).call("etcdserverpb.KV/Put", key=b64(str(index)), value=b64(value))
    for member in members:
        assert all(Gateway(member).get(str(index)) == value for index in range(3))
