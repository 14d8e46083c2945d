"""The Admin service on its own listener, used as the operator uses it."""

import shutil
import socket

import pytest

from e2e.process.clients import Gateway, Grpc, Refused, b64, etcdctl
from e2e.process.managed import CLUSTER_ID, Managed
from e2e.process.members import HOST
from e2e.waiting import wait_for


def test_a_blank_member_waits_and_is_bootstrapped_with_auth_on(tls_cluster):
    seed_member = Managed(tls_cluster)
    assert seed_member.member.stop() == 0
    seed_member.start()
    view = seed_member.call("Inspect")
    assert (view["state"], view["incarnation"]) == ("BLANK", seed_member.incarnation)
    with pytest.raises(ConnectionRefusedError):
        Gateway(seed_member.member).status()
    with pytest.raises(Refused, match="incarnation"):
        seed_member.call(
            "Found", cluster_id=CLUSTER_ID, member={**seed_member.record(), "incarnation": 1}
        )

    for _ in range(2):
        seed_member.bootstrap(root_password="secret", enable_auth=True)
    with pytest.raises(Refused, match="already belongs"):
        seed_member.call("Found", cluster_id=CLUSTER_ID + 1, member=seed_member.record())

    with pytest.raises(Refused, match="user name is empty"):
        etcdctl(seed_member.member, "get", "key")
    seed_member.grpc.call("etcdserverpb.KV/Put", key=b64("key"), value=b64("value"))
    assert etcdctl(seed_member.member, "get", "key", user="root:secret") == "key\nvalue\n"


def test_the_admin_listener_accepts_only_the_peer_ca(tls_cluster):
    blank = Managed(tls_cluster)
    for cert in [None, tls_cluster.client_ca.issue("root")]:
        with pytest.raises(Refused) as refusal:
            Grpc(blank.member, cert=cert, admin=True).call("quorate.admin.v1.Admin/Inspect")
        assert refusal.value.code == 14


def test_a_member_joins_is_promoted_and_stays_up_when_removed(tls_cluster):
    seed_member, second = Managed(tls_cluster), Managed(tls_cluster)
    seed_member.bootstrap(root_password="secret", enable_auth=True)
    second.join(seed_member)
    second.wait_for_state("SERVING")
    wait_for("it to catch up", lambda: seed_member.call("Inspect")["peers"][0].get("caught_up"))

    index = int(seed_member.call("Inspect")["configuration"]["index"])
    stale = second.call("ChangeMembership", promote=second.id, expected_index=index - 1)
    assert stale["refused"]["reason"] == "STALE_EXPECTATION"
    change = {"promote": second.id, "expected_index": index, "request_id": "promotion"}
    applied = second.call("ChangeMembership", **change)["applied"]
    assert seed_member.call("ChangeMembership", **change)["applied"]["index"] == applied["index"]
    for each in [seed_member, second]:
        configuration = each.call("Inspect")["configuration"]
        assert configuration["index"] == applied["index"]
        assert [member["role"] for member in configuration["members"]] == ["VOTER"] * 2

    assert "applied" in second.call("ChangeMembership", remove=seed_member.id)
    seed_member.assert_out_of_service("REMOVED")
    assert seed_member.member.stop() == 0
    seed_member.start()
    seed_member.assert_out_of_service("REMOVED")
    second.member.wait_for_probe("/readyz")


def test_a_hint_finds_a_member_whose_name_resolves_elsewhere(tls_cluster):
    # The name leads to this socket, which refuses connections.
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        seed_member = Managed(tls_cluster)
        second = Managed(tls_cluster, "localhost", reserved.getsockname()[1])
        seed_member.bootstrap()
        second.join(seed_member)
        assert second.call("Inspect")["state"] == "STARTING"
        with pytest.raises(Refused, match="not an IP address"):
            seed_member.call("HintAddresses", hints=[{"member_id": second.id, "address": "name"}])
        seed_member.call("HintAddresses", hints=[{"member_id": second.id, "address": HOST}])
        second.wait_for_state("SERVING")


def test_a_damaged_member_stays_up_to_say_so(tls_cluster):
    seed_member = Managed(tls_cluster)
    seed_member.bootstrap()
    seed_member.member.stop()
    shutil.rmtree(seed_member.member.data_dir / "wal")
    seed_member.start()
    seed_member.assert_out_of_service("DAMAGED")
    assert seed_member.member.stop() == 0


def test_a_read_only_cluster_refuses_writes_serves_reads_and_stays_so_after_a_restart(tls_cluster):
    seed_member = Managed(tls_cluster)
    seed_member.bootstrap(root_password="secret", enable_auth=True)
    wait_for("format 2", lambda: seed_member.call("Inspect")["cluster_format"] == 2)

    def as_root(*arguments):
        return etcdctl(seed_member.member, *arguments, user="root:secret")

    lease = as_root("lease", "grant", "600").split()[1]
    as_root("put", "key", "before", f"--lease={lease}")
    seed_member.call("SetReadOnly", cluster_id=CLUSTER_ID, reason="a restore is under way")
    seed_member.member.stop()
    seed_member.start()
    seed_member.wait_for_state("SERVING")

    assert seed_member.call("Inspect")["read_only"] == "a restore is under way"
    for write in (["put", "key", "lost"], ["lease", "revoke", lease], ["user", "add", "a:b"]):
        with pytest.raises(Refused, match="read-only, and nothing was written: a restore"):
            as_root(*write)
    assert as_root("get", "key") == "key\nbefore\n"
    assert "TTL(600)" in as_root("lease", "keep-alive", "--once", lease)

    seed_member.call("SetReadOnly", cluster_id=CLUSTER_ID)
    as_root("put", "key", "after")
