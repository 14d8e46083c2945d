"""Signed tokens pass between members, and between Quorate and etcd."""

import base64
import subprocess

import pytest

from e2e.process.clients import Gateway, Refused, etcdctl
from e2e.process.members import Cluster
from e2e.real_etcd import ETCD
from e2e.waiting import wait_for

PASSWORD = "open sesame"
KEYS = {
    "RS": "-algorithm RSA",
    "PS": "-algorithm RSA",
    "ES256": "-algorithm EC -pkeyopt ec_paramgen_curve:P-256",
    "ES384": "-algorithm EC -pkeyopt ec_paramgen_curve:P-384",
    "ES512": "-algorithm EC -pkeyopt ec_paramgen_curve:P-521",
    "EdDSA": "-algorithm ED25519",
    # Any bytes will do.
    "HS": "-algorithm ED25519",
}


def new_key(folder, method):
    key = folder / "jwt.key"
    options = KEYS.get(method) or KEYS[method[:2]]
    subprocess.run(["openssl", "genpkey", "-quiet", *options.split(), "-out", key], check=True)
    return key


def enable_auth(member):
    gateway = Gateway(member)
    gateway.post("auth/user/add", name="root", password=PASSWORD)
    gateway.post("auth/user/grant", user="root", role="root")
    gateway.post("auth/enable")
    return gateway.login("root", PASSWORD)


# etcd 3.5 has no EdDSA.
@pytest.mark.parametrize(
    "method", ["RS256", "RS512", "PS256", "PS384", "ES256", "ES384", "ES512", "HS256", "HS384"]
)
def test_tokens_pass_to_and_from_etcd(cluster, tmp_path, method):
    cluster.flags.append(
        f"--auth-token=jwt,sign-method={method},priv-key={new_key(tmp_path, method)}"
    )
    quick = [*cluster.flags, "--heartbeat-interval=10", "--election-timeout=100"]
    with Cluster(tmp_path / "etcd", ETCD, flags=quick) as etcd:
        (theirs,), (ours,) = etcd.start(1), cluster.start(1)
        for signer, token in [(each, enable_auth(each)) for each in [theirs, ours]]:
            verifier = Gateway(ours if signer is theirs else theirs, token)
            verifier.put("k", "v")
            assert verifier.get("k") == "v"


def test_a_token_holds_on_every_member_until_auth_changes(cluster, tmp_path):
    key, public = new_key(tmp_path, "EdDSA"), tmp_path / "jwt.pub"
    subprocess.run(["openssl", "pkey", "-in", key, "-pubout", "-out", public], check=True)
    cluster.flags.append(f"--auth-token=jwt,sign-method=EdDSA,priv-key={key},pub-key={public}")
    members = cluster.start(3)
    token = enable_auth(members[0])
    signed, _, signature = token.rpartition(".")
    (tmp_path / "signed").write_text(signed)
    (tmp_path / "signature").write_bytes(base64.urlsafe_b64decode(signature + "=="))
    verify = "openssl pkeyutl -verify -rawin -pubin -inkey jwt.pub -in signed -sigfile signature"
    subprocess.run(verify.split(), cwd=tmp_path, check=True)
    members[2].stop()
    members[2].flags.append(f"--auth-token=jwt,sign-method=EdDSA,pub-key={public}")
    members[2].start()
    for member in members:
        member.wait_healthy()
        Gateway(member, token).put("k", member.name)
        with pytest.raises(Refused, match="invalid auth token"):
            Gateway(member, token[:-4]).get("k")
    with pytest.raises(Refused, match="verify-only"):
        Gateway(members[2]).login("root", PASSWORD)
    etcdctl(members[1], "role", "add", "new", user=f"root:{PASSWORD}")
    with pytest.raises(Refused, match="revision of auth store is old"):
        Gateway(members[2], token).get("k")


def test_with_an_empty_kind_of_token_no_password_logs_in(cluster):
    cluster.flags.append("--auth-token=")
    (member,) = cluster.start(1)
    for command in ["user add root:secret", "user grant-role root root", "auth enable"]:
        etcdctl(member, *command.split())
    with pytest.raises(Refused, match="authentication failed"):
        Gateway(member).login("root", "secret")


def test_a_token_expires_however_much_it_is_used(cluster, tmp_path):
    key = new_key(tmp_path, "HS256")
    cluster.flags.append(f"--auth-token=jwt,sign-method=HS256,priv-key={key},ttl=2s")
    (member,) = cluster.start(1)
    gateway = Gateway(member, enable_auth(member))

    def refusal():
        try:
            gateway.get("k")
        except Refused as error:
            return error.message

    assert wait_for("the token to expire", refusal) == "etcdserver: invalid auth token"


@pytest.mark.parametrize("kind", ["simple", "jwt,sign-method=ES256,priv-key={}"])
def test_no_password_or_token_is_in_any_log_or_metric(cluster, tmp_path, kind):
    key = new_key(tmp_path, "ES256")
    cluster.flags += ["--log-level=debug", "--auth-token=" + kind.format(key)]
    cluster.flags.append(f"--discovery-password={PASSWORD}")
    members = cluster.start(2)
    token = enable_auth(members[0])
    for member in members:
        Gateway(member, token).put("k", "v")
        with pytest.raises(Refused):
            Gateway(member).login("root", PASSWORD + "?")
        with pytest.raises(Refused):
            Gateway(member, "0" + token).get("k")
    Gateway(members[1], token).post("auth/user/changepw", name="root", password=PASSWORD + "!")
    for member in members:
        shown = member.probe("/metrics")[1]
        member.stop()
        shown += member.log()
        assert "member stopping" in shown
        for secret in [PASSWORD, max(token.split("."), key=len), key.read_text().splitlines()[1]]:
            assert secret not in shown
