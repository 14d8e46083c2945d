"""Every listener checks certificates alike, and follows its files as they change."""

import hashlib
import re
import shutil
import socket
import ssl
import subprocess
from datetime import timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from e2e.process.clients import TIMEOUT, Gateway, Grpc, Refused, b64
from e2e.process.members import HOST, CertificateAuthority, initial_cluster, new_port
from e2e.waiting import wait_for

NAMES = [f"IP:{HOST}"]


def context(pair=None):
    """Accepts any server, so that a test sees what the member presents and whom it admits."""
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    made.check_hostname = False
    made.verify_mode = ssl.CERT_NONE
    # In TLS 1.3 a client's handshake is over before the server has judged its certificate.
    made.maximum_version = ssl.TLSVersion.TLSv1_2
    if pair:
        made.load_cert_chain(pair.cert, pair.key)
    return made


def handshake(port, client):
    """The server's certificate, or None if the server rejected the client."""
    with socket.create_connection((HOST, port), timeout=TIMEOUT) as plain:
        try:
            with client.wrap_socket(plain) as secure:
                return secure.getpeercert(binary_form=True)
        except (ssl.SSLError, ConnectionError):
            return None


def der(pair):
    return ssl.PEM_cert_to_DER_cert(pair.cert.read_text())


class Secret:
    """Files that are replaced as the kubelet does it: by swapping one link to their folder."""

    def __init__(self, folder, pair, ca):
        self.folder = folder
        self._versions = 0
        self.update(pair, ca)
        for name in ["tls.crt", "tls.key", "ca.crt"]:
            (folder / name).symlink_to(f"..data/{name}")

    def update(self, pair, ca):
        self._versions += 1
        version = self.folder / f"..{self._versions}"
        version.mkdir(parents=True)
        for name, path in [
            ("tls.crt", pair.cert),
            ("tls.key", pair.key),
            ("ca.crt", ca.cert),
        ]:
            shutil.copy(path, version / name)
        (self.folder / "..new").symlink_to(version.name)
        (self.folder / "..new").rename(self.folder / "..data")

    def flags(self, prefix):
        files = {"cert-file": "tls.crt", "key-file": "tls.key", "trusted-ca-file": "ca.crt"}
        return [f"--{prefix}{flag}={self.folder / name}" for flag, name in files.items()]


def start_with_every_listener(cluster):
    """Gives the member, the ports that use the client files, and those that use the peer files."""
    member = cluster.new_member()
    http, metrics = new_port(), new_port()
    member.flags += [
        f"--listen-client-http-urls=https://{HOST}:{http}",
        f"--listen-metrics-urls=http://{HOST}:{member.metrics_port},https://{HOST}:{metrics}",
        f"--listen-admin-urls=https://{HOST}:{member.admin_port}",
    ]
    member.start()
    member.wait_healthy()
    return member, [member.client_port, http, metrics], [member.peer_port, member.admin_port]


def test_every_listener_follows_a_secret_to_a_new_ca(tls_cluster, tmp_path):
    old, new = tls_cluster.client_ca, CertificateAuthority(tmp_path, "new-ca")
    first, second = old.issue("first", NAMES), new.issue("second", NAMES)
    secret = Secret(tmp_path / "secret", first, old)
    tls_cluster.flags += secret.flags("") + secret.flags("peer-")
    _, client_ports, peer_ports = start_with_every_listener(tls_cluster)
    for port in client_ports + peer_ports:
        assert handshake(port, context(first)) == der(first)
        assert handshake(port, context(second)) is None
    secret.update(second, new)
    for port in client_ports + peer_ports:
        assert handshake(port, context(second)) == der(second)
        assert handshake(port, context(first)) is None


def test_every_listener_accepts_its_own_ca_and_no_sibling_root_or_system_one(
    tls_cluster, tmp_path, monkeypatch
):
    root = CertificateAuthority(tmp_path, "root-ca")
    clients, peers, sibling = (
        CertificateAuthority(tmp_path, name, root) for name in ("a", "b", "c")
    )
    monkeypatch.setenv("SSL_CERT_FILE", str(root.cert))
    tls_cluster.flags += [
        f"--trusted-ca-file={clients.cert}",
        f"--peer-trusted-ca-file={peers.cert}",
    ]
    _, client_ports, peer_ports = start_with_every_listener(tls_cluster)
    for ca, admitting in [
        (clients, client_ports),
        (peers, peer_ports),
        (sibling, []),
        (root, []),
    ]:
        pair = ca.issue("root", NAMES)
        chain = pair.cert.read_text() + ca.cert.read_text() + root.cert.read_text()
        pair.cert.write_text(chain)
        ports = client_ports + peer_ports
        assert [port for port in ports if handshake(port, context(pair))] == admitting


def test_inspect_shows_the_files_that_are_loaded_and_not_those_on_disk(tls_cluster):
    first, second = (tls_cluster.client_ca.issue("server", NAMES) for _ in range(2))
    tls_cluster.flags += [f"--cert-file={first.cert}", f"--key-file={first.key}"]
    member, _, _ = start_with_every_listener(tls_cluster)
    admin = Grpc(member, cert=tls_cluster.peer_ca.issue("operator"), admin=True)

    def loaded():
        return admin.call("quorate.admin.v1.Admin/Inspect")["tls_files"]

    paths = [first.cert, tls_cluster.client_ca.cert, tls_cluster.peer_ca.cert]
    before = {str(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}
    assert before.items() <= loaded().items()
    assert str(first.key) not in loaded()
    shutil.copy(second.cert, first.cert)
    assert before.items() <= loaded().items()
    shutil.copy(second.key, first.key)
    assert loaded()[str(first.cert)] == hashlib.sha256(second.cert.read_bytes()).hexdigest()


def test_a_member_dials_with_its_new_files(tls_cluster, tmp_path):
    old, new = tls_cluster.peer_ca, CertificateAuthority(tmp_path, "new-ca")
    secret = Secret(tmp_path / "secret", old.issue("peer", NAMES), old)
    tls_cluster.flags += secret.flags("peer-")
    dialler, other = tls_cluster.start(2)
    other.stop()
    dialler.stop()
    # It no longer listens where its peer dials it, so only its own dialling can connect them.
    dialler.flags.append(f"--listen-peer-urls=https://{HOST}:{new_port()}")
    dialler.start()
    dialler.wait_for_probe("/livez")
    secret.update(new.issue("peer", NAMES), new)
    other.start()
    other.wait_healthy()


def test_unusable_files_leave_the_old_in_use_and_are_logged_once(tls_cluster):
    first, second = (tls_cluster.client_ca.issue("server", NAMES) for _ in range(2))
    original = der(first)
    tls_cluster.flags += [f"--cert-file={first.cert}", f"--key-file={first.key}"]
    (member,) = tls_cluster.start(1)
    whole = second.cert.read_bytes()
    for count, content in enumerate([whole[: len(whole) // 2], whole], 1):
        first.cert.write_bytes(content)
        for _ in range(3):
            assert handshake(member.client_port, context()) == original
        assert member.log().count("keeping the old ones") == count
    assert "is not the key of" in member.log()
    first.key.write_bytes(second.key.read_bytes())
    assert handshake(member.client_port, context()) == der(second)


def moved_by(days, pair, signer):
    """The same certificate, valid that much later."""
    old = x509.load_pem_x509_certificate(pair.cert.read_bytes())
    dates = [each + timedelta(days) for each in (old.not_valid_before, old.not_valid_after)]
    builder = x509.CertificateBuilder(
        old.issuer, old.subject, old.public_key(), old.serial_number, *dates, list(old.extensions)
    )
    key = serialization.load_pem_private_key(signer.pair.key.read_bytes(), None)
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def test_files_that_are_out_of_date_or_cut_off_leave_the_old_in_use(tls_cluster, tmp_path):
    root = CertificateAuthority(tmp_path, "root")
    issuer = CertificateAuthority(tmp_path, "issuer", root)
    server, client = issuer.issue("server", NAMES), root.issue("client")
    leaf, middle, ca = (each.cert.read_bytes() for each in (server, issuer, root))
    chain, trusted, original = tmp_path / "chain", tmp_path / "trusted", der(server)
    good = {chain: leaf + middle, trusted: ca}
    for file, content in good.items():
        file.write_bytes(content)
    member = tls_cluster.new_member()
    member.flags += [f"--cert-file={chain}", f"--key-file={server.key}", initial_cluster([member])]
    member.flags.append(f"--trusted-ca-file={trusted}")
    member.start()
    member.wait_healthy()

    def change(file, content):
        before = len(member.log())
        file.write_bytes(content)
        assert handshake(member.client_port, context(client)) == original
        return wait_for("a line", lambda: re.search(".*TLS files.*", member.log()[before:]))[0]

    old_middle, old_ca = moved_by(-3, issuer.pair, root), moved_by(-3, root.pair, root)
    for file, content, cause in [
        (chain, moved_by(1, server, issuer) + middle, "the certificate in"),
        (chain, leaf + old_middle, "the issuer in"),
        (chain, leaf + middle[:8], "is cut off"),
        (trusted, old_ca, "each CA in"),
    ]:
        assert cause in change(file, content)
        assert "reloaded" in change(file, good[file])
    assert "reloaded" in change(chain, leaf + old_middle + middle)
    assert "reloaded" in change(trusted, old_ca + ca)


@pytest.mark.parametrize("form", ["PEM", "DER"])
def test_a_revocation_holds_on_every_listener(tls_cluster, tmp_path, form):
    cas = {"client": tls_cluster.client_ca, "peer": tls_cluster.peer_ca}

    def revoke(side, *pairs):
        command = ["openssl", "crl", "-outform", form, "-out", tmp_path / f"{side}.crl"]
        subprocess.run(command, input=cas[side].revocation_list(*pairs), check=True)

    for side in cas:
        revoke(side)
        tls_cluster.flags.append(f"--{side}-crl-file={tmp_path}/{side}.crl")
    member, client_ports, peer_ports = start_with_every_listener(tls_cluster)
    for side, ports in [("client", client_ports), ("peer", peer_ports)]:
        good, bad = cas[side].issue("good"), cas[side].issue("bad")
        assert all(handshake(port, context(bad)) for port in ports)
        revoke(side, bad)
        assert not any(handshake(port, context(bad)) for port in ports)
        (tmp_path / f"{side}.crl").write_text("")
        assert not any(handshake(port, context(bad)) for port in ports)
        assert all(handshake(port, context(good)) for port in ports)
        status = "etcdserverpb.Maintenance/Status"
        Grpc(member, cert=good, admin=side == "peer").call(status)
        with pytest.raises(Refused):
            Grpc(member, cert=bad, admin=side == "peer").call(status)
    assert "certificate revoked" in member.log()


def test_allowed_names_hold_on_every_listener(tls_cluster):
    tls_cluster.flags += [
        "--client-cert-allowed-hostname=app.test",
        "--peer-cert-allowed-cn=a,peer",
    ]
    _, client_ports, peer_ports = start_with_every_listener(tls_cluster)
    for ca, ports in [
        (tls_cluster.client_ca, client_ports),
        (tls_cluster.peer_ca, peer_ports),
    ]:
        good = ca.issue("peer", ["DNS:app.test"])
        bad = ca.issue("app.test", ["DNS:peer"])
        assert all(handshake(port, context(good)) for port in ports)
        assert not any(handshake(port, context(bad)) for port in ports)


def test_a_handshake_that_stalls_is_ended_on_every_listener(tls_cluster):
    _, client_ports, peer_ports = start_with_every_listener(tls_cluster)
    stalled = [
        socket.create_connection((HOST, port), TIMEOUT) for port in client_ports + peer_ports
    ]
    for connection in stalled:
        connection.sendall(b"\x16\x03\x01\x02\x00\x01")
    for connection in stalled:
        with connection:
            assert connection.recv(1) == b""


def test_versions_and_suites_hold_on_every_listener(tls_cluster):
    suite = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
    tls_cluster.flags += [f"--cipher-suites={suite}", "--tls-max-version=TLS1.2"]
    member, client_ports, peer_ports = start_with_every_listener(tls_cluster)
    peer = tls_cluster.peer_ca.issue("peer")
    ports = dict.fromkeys(client_ports) | dict.fromkeys(peer_ports, peer)
    for port, pair in ports.items():
        client = context(pair)
        assert handshake(port, client)
        client.set_ciphers("ECDHE-ECDSA-AES128-GCM-SHA256")
        assert not handshake(port, client)
        client.maximum_version = ssl.TLSVersion.TLSv1_3
        assert not handshake(port, client)
    member.stop()
    member.flags += ["--tls-min-version=TLS1.3", "--tls-max-version="]
    member.start()
    member.wait_healthy()
    for port, pair in ports.items():
        client = context(pair)
        assert not handshake(port, client)
        client.maximum_version = ssl.TLSVersion.TLSv1_3
        assert handshake(port, client)


def test_a_peer_with_a_name_that_is_not_allowed_stays_out(tls_cluster):
    members = [tls_cluster.new_member() for _ in range(3)]
    tls_cluster.flags.append(initial_cluster(members))
    pair = tls_cluster.peer_ca.issue("stranger", NAMES)
    members[2].flags += [f"--peer-cert-file={pair.cert}", f"--peer-key-file={pair.key}"]
    for member in members[:2]:
        member.flags.append("--peer-cert-allowed-cn=peer")
    for member in members:
        member.start()
    members[0].wait_healthy()
    Gateway(members[0]).put("k", "v")
    wait_for("the refusal", lambda: "none of the allowed names" in members[0].log())
    assert members[2].probe("/health")[0] == 503
    assert "peer connected" not in members[2].log()


def test_a_cluster_runs_on_self_signed_certificates(tls_cluster):
    tls_cluster.flags = ["--auto-tls", "--peer-auto-tls"]
    first, second = tls_cluster.start(2)
    for member in [first, second]:
        certificate = ssl.DER_cert_to_PEM_cert(handshake(member.client_port, context()))
        tls_cluster.client_ca.cert.write_text(certificate)
        reply = Gateway(member).post("kv/put", key=b64("k"), prev_kv=True)
    assert reply["prev_kv"]["key"] == b64("k")
    assert handshake(first.peer_port, context())
