"""Certificate renewal and rotation, and user-supplied certificates."""

import ssl
import subprocess

import pytest

from e2e.harness.cluster import WAIT_TIMEOUT
from e2e.harness.login import FAILURES, Login, always_writing
from e2e.process.clients import Refused, b64
from e2e.process.members import CertificateAuthority
from e2e.waiting import wait_for

# For `spec.tls`. These tests' clients read their Secret again for each request.
PROMPTLY = {"rotationGrace": "0s"}
OPERATION = "QuorateOperation"


def rotate(cluster, kind):
    cluster.submit(OPERATION, kind.lower(), type=kind)
    assert cluster.outcome(OPERATION, kind.lower())["phase"] == "Succeeded"


def set_secret(cluster, name, values):
    cluster.lab.api.patch("secrets", name, {"stringData": values}, cluster.namespace)


def signed_again(folder, secret, stem, ca, days):
    """The certificate `stem`.crt of a Secret, signed with a new expiry. -1 days is in the past."""
    for name, text in (ca | {"own.key": secret[f"{stem}.key"]}).items():
        (folder / name).write_text(text)

    def x509(text, *options):
        command = ["openssl", "x509", "-copy_extensions", "copyall", *options]
        return subprocess.check_output(command, input=text, text=True, cwd=folder)

    request = x509(secret[f"{stem}.crt"], "-x509toreq", "-key", "own.key")
    signer = ["-key", "tls.key"] if secret == ca else ["-CA", "tls.crt", "-CAkey", "tls.key"]
    return x509(request, "-req", "-days", str(days), *signer)


def age(cluster, folder, days):
    """Makes the certificates of root and the members expire after that many days."""
    files = [("demo-root", "tls", "demo-ca")]
    for member in cluster.objects("persistentvolumeclaims"):
        files.append((f"{member}-tls", "server", "demo-ca"))
        files.append((f"{member}-tls", "peer", "demo-peer-ca"))
    aged = {}
    for secret, stem, ca in files:
        text = signed_again(folder, cluster.secret(secret), stem, cluster.secret(ca), days)
        set_secret(cluster, secret, {f"{stem}.crt": text})
        aged[secret, f"{stem}.crt"] = text
    return aged


def server_certificates(cluster):
    files = [cluster.secret(f"{member}-tls")["server.crt"] for member in cluster.members()]
    return set(map(ssl.PEM_cert_to_DER_cert, files))


def assert_only_new_cas(cluster, old_root, old_peer_ca):
    new_root = cluster.root_secret()
    client_ca, peer_ca = (cluster.secret(f"demo-{n}")["tls.crt"] for n in ("ca", "peer-ca"))
    assert new_root["ca.crt"] == client_ca != old_root["ca.crt"]
    assert peer_ca != old_peer_ca
    for member in cluster.members():
        files = cluster.secret(f"{member}-tls")
        assert (files["ca.crt"], files["peer-ca.crt"]) == (client_ca, peer_ca)
    with pytest.raises(OSError):
        Login(cluster, old_root | {"ca.crt": client_ca}).put("key")
    assert Login(cluster, new_root).served() == server_certificates(cluster)


def test_renewal_and_rotation_fail_no_request_and_restart_no_member(cluster, tmp_path):
    cluster.create(tls=PROMPTLY)
    processes = cluster.processes()
    with always_writing(cluster, "demo-root"):
        before = Login(cluster, cluster.root_secret()).served()
        aged = age(cluster, tmp_path, days=1)
        cluster.wait(
            "each certificate to be renewed",
            lambda: all(cluster.secret(s)[key] != old for (s, key), old in aged.items()),
        )
        cluster.edit(tls={"extraNames": ["etcd.example.com", "192.0.2.7"]})
        cluster.wait_until_ready()
        for host in ["etcd.example.com", "192.0.2.7"]:
            served = Login(cluster, cluster.root_secret() | {"host": host}).served()
            assert served == server_certificates(cluster)
            assert served.isdisjoint(before)

        old, old_peer_ca = cluster.root_secret(), cluster.secret("demo-peer-ca")["tls.crt"]
        session = Login(cluster, old).by_password()
        rotate(cluster, "RotateRootPassword")
        Login(cluster, cluster.root_secret()).by_password().put("key")
        with pytest.raises(Refused, match="authentication failed"):
            Login(cluster, old).by_password()
        with pytest.raises(Refused, match="invalid auth token"):
            session.put("key")

        rotate(cluster, "RotateCA")
    assert_only_new_cas(cluster, old, old_peer_ca)
    assert cluster.processes() == processes


@pytest.mark.slow
def test_a_rotation_waits_for_clients_and_outlives_the_operator(lab, operator, cluster):
    cluster.create(tls={"rotationGrace": "1h"})
    old, old_peer_ca = cluster.root_secret(), cluster.secret("demo-peer-ca")["tls.crt"]
    with always_writing(cluster, "demo-root"):
        cluster.submit(OPERATION, "new-cas", type="RotateCA")
        cluster.wait("a new CA", lambda: "next.tls.crt" in cluster.secret("demo-ca"))
        operator.kill()
        cluster.wait(
            "the wait for clients",
            lambda: "to trust the new certificate" in cluster.condition("Ready")["message"],
        )
        for member in cluster.members():
            assert cluster.secret(f"{member}-tls")["ca.crt"].count("BEGIN") == 2
        Login(cluster, old).put("key")
        cluster.edit(tls=PROMPTLY)
        status = cluster.outcome(OPERATION, "new-cas")
    assert status["phase"] == "Succeeded"
    assert [step["action"] for step in status["steps"]][1:] == ["NewCAIntroduced", "NewCASigns"]
    assert_only_new_cas(cluster, old, old_peer_ca)

    # Only new connections show that the members trust each other.
    cluster.edit(replicas=5)
    cluster.wait_until_ready()


@pytest.mark.slow
@pytest.mark.parametrize("cas_too", [False, True])
def test_a_cluster_that_hibernated_past_its_certificates_wakes(cluster, tmp_path, cas_too):
    cluster.create(tls=PROMPTLY)
    Login(cluster, cluster.root_secret()).put("kept")
    cluster.delete()
    age(cluster, tmp_path, days=-1)
    for name in ["demo-ca", "demo-peer-ca"] if cas_too else []:
        ca = cluster.secret(name)
        expired = signed_again(tmp_path, ca, "tls", ca, days=-1)
        set_secret(cluster, name, {"tls.crt": expired})
    cluster.create(tls=PROMPTLY)
    assert Login(cluster, cluster.root_secret()).stored() == {"kept"}
    assert {restarts for _, restarts in cluster.processes().values()} == {0}


def put_tls_secret(cluster, name, pair, roots):
    """Writes a Secret with cert-manager's keys."""
    texts = {"tls.crt": pair.cert, "tls.key": pair.key, "ca.crt": roots}
    cluster.put_secret(name, {key: path.read_text() for key, path in texts.items()})


def login_with(cluster, pair):
    own = {"tls.crt": pair.cert.read_text(), "tls.key": pair.key.read_text()}
    return Login(cluster, cluster.root_secret() | own)


@pytest.mark.slow
def test_a_user_supplied_ca_and_server_certificate(cluster, tmp_path):
    company = CertificateAuthority(tmp_path, "company")
    team = CertificateAuthority(tmp_path, "team", parent=company)
    cluster.apply(replicas=1, tls=PROMPTLY | {"caSecretName": "team"})
    cluster.wait(
        "the status to name the missing Secret",
        lambda: "no Secret team" in cluster.condition("Ready").get("message", ""),
    )
    put_tls_secret(cluster, "team", team.pair, company.cert)
    cluster.wait_until_ready()
    assert cluster.root_secret()["ca.crt"] == company.cert.read_text()

    # As Kamaji sets up a tenant.
    root = Login(cluster, cluster.root_secret())
    root.post("auth/user/add", name="tenant", options={"no_password": True})
    root.post("auth/role/add", name="tenant")
    keys = {"permType": "READWRITE", "key": b64("/tenant/"), "range_end": b64("/tenant0")}
    root.post("auth/role/grant", name="tenant", perm=keys)
    root.post("auth/user/grant", user="tenant", role="tenant")
    tenant = team.issue("tenant")
    login_with(cluster, tenant).put("/tenant/key")
    with pytest.raises(Refused, match="permission denied"):
        login_with(cluster, tenant).put("/other/key")
    with pytest.raises(OSError):
        login_with(cluster, company.issue("root")).put("key")

    def serves(pair):
        return Login(cluster, cluster.root_secret()).served() == {
            ssl.PEM_cert_to_DER_cert(pair.cert.read_text())
        }

    public, successor = (
        CertificateAuthority(tmp_path, "public"),
        CertificateAuthority(tmp_path, "successor"),
    )
    with always_writing(cluster, "demo-root"):
        for _ in ["taken up", "renewed"]:
            server = public.issue("etcd", [f"DNS:demo.{cluster.namespace}.svc"])
            put_tls_secret(cluster, "served", server, public.cert)
            cluster.edit(tls={"serverSecretName": "served"})
            wait_for("it to be served", lambda s=server: serves(s), WAIT_TIMEOUT, ignoring=FAILURES)
        put_tls_secret(cluster, "team", successor.pair, successor.cert)
        cluster.wait(
            "the old CA to be given up",
            lambda: cluster.secret("demo-1-tls")["ca.crt"] == successor.cert.read_text(),
        )
        cluster.wait_until_ready()
    login_with(cluster, successor.issue("tenant")).put("/tenant/key")
    assert cluster.processes()["demo-1"][1] == 0
