"""Users, tokens and certificates."""

import pytest

from e2e.process.clients import Gateway, Grpc, Refused, b64, etcdctl
from e2e.process.members import CertificateAuthority
from e2e.process.runbooks import ROOT_USER, add_member, enable_auth, promote

INSPECT = "quorate.admin.v1.Admin/Inspect"


def test_permissions_hold_for_passwords_tokens_and_certificates(tls_cluster):
    (member,) = tls_cluster.start(1)
    enable_auth(member)
    cert = tls_cluster.client_ca.issue("alice")
    token = Gateway(member).login("alice", "wonder")
    puts = [
        lambda key: etcdctl(member, "put", key, "value", user="alice:wonder"),
        lambda key: etcdctl(member, "put", key, "value", cert=cert),
        lambda key: Gateway(member, token).put(key, "value"),
        lambda key: Gateway(member, f"Bearer {token}").put(key, "value"),
        lambda key: Gateway(member, cert=cert).put(key, "value"),
    ]
    for index, put in enumerate(puts):
        put(f"a{index}")
        with pytest.raises(Refused, match="permission denied"):
            put(f"b{index}")
    root = Gateway(member, cert=tls_cluster.client_ca.issue("root"))
    assert root.keys() == {f"a{index}" for index in range(len(puts))}

    with pytest.raises(Refused, match="user name is empty"):
        etcdctl(member, "get", "a0")
    with pytest.raises(Refused, match="invalid user ID or password"):
        etcdctl(member, "get", "a0", user="alice:wrong")
    with pytest.raises(Refused, match="invalid auth token"):
        Gateway(member, "wrong", cert).get("a0")
    with pytest.raises(Refused, match="permission denied"):
        Grpc(member, token).call(INSPECT)

    assert etcdctl(member, "user", "list", user=ROOT_USER) == "alice\nroot\n"
    etcdctl(member, "auth", "disable", user=ROOT_USER)
    assert Gateway(member).get("a0") == "value"


def test_a_required_certificate_must_be_from_the_trusted_ca(tls_cluster, tmp_path):
    tls_cluster.flags += ["--client-cert-optional=false", "--client-cert-auth"]
    (member,) = tls_cluster.start(1)
    Gateway(member, cert=tls_cluster.client_ca.issue("anyone")).put("key", "value")
    for cert in [
        None,
        tls_cluster.peer_ca.issue("root"),
        CertificateAuthority(tmp_path, "other").issue("root"),
    ]:
        with pytest.raises(OSError):
            Gateway(member, cert=cert).get("key")
        with pytest.raises(Refused) as refusal:
            Grpc(member, cert=cert).call("etcdserverpb.KV/Range", key=b64("key"))
        assert refusal.value.code == 14
    assert "connection rejected" in member.log()


def test_tokens_are_the_same_on_every_member(cluster):
    cluster.flags.append("--snapshot-count=20")
    members = cluster.start(3)
    enable_auth(members[0])
    root = Gateway(members[0]).login("root", "secret")
    ended = Gateway(members[1]).login("alice", "wonder")
    Gateway(members[2], ended).put("a", "value")
    etcdctl(
        members[2], "user", "passwd", "alice", "--interactive=false", user=ROOT_USER, stdin="new\n"
    )
    valid = Gateway(members[1]).login("alice", "new")

    # Once no log holds the entries that issued the tokens, only a snapshot can carry them.
    issued = int(Gateway(members[1], root).status()["raftIndex"])
    while any(int(Grpc(each, root).call(INSPECT)["first_index"]) <= issued for each in members):
        for _ in range(20):
            Gateway(members[0], root).put("filler", "value")
    joining, joining_id = add_member(members[0], user=ROOT_USER)
    joining.start()
    joining.wait_healthy()
    assert int(Grpc(joining, root).call(INSPECT)["first_index"]) > issued
    assert Gateway(joining, valid).get("a", serializable=True) == "value"
    promote(members[0], joining_id, user=ROOT_USER)
    joining.wait_for_probe("/readyz")
    members.append(joining)

    def check_tokens():
        for member in members:
            Gateway(member, valid).put("a", member.name)
            assert Gateway(member, valid).get("a") == member.name
            with pytest.raises(Refused, match="invalid auth token"):
                Gateway(member, ended).get("a")
            with pytest.raises(Refused, match="invalid auth token"):
                Gateway(member, ended).put("a", "stolen")

    check_tokens()
    for member in members:
        member.kill()
    for member in members:
        member.start()
    for member in members:
        member.wait_healthy()
    check_tokens()
