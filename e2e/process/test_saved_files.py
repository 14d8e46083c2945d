"""Certificates, keys and passwords as people save them work, or a message names the cause."""

import socket
import ssl
import subprocess

import pytest

from e2e.process.clients import TIMEOUT, etcdctl
from e2e.process.members import HOST, QUORATE, CertificateAuthority, new_port
from e2e.saved import by_notepad, by_powershell, with_trailing_space

JWT = "--auth-token=jwt,sign-method=ES256,priv-key={key},pub-key={cert}"
TLS = "--cert-file={cert} --key-file={key} --trusted-ca-file={ca} --client-crl-file={crl}"
PEER_TLS = "--peer-cert-file={cert} --peer-key-file={key} --peer-trusted-ca-file={ca}"


class Files:
    """`ca` and `crl` are each joined from two files, of which the second is the one that counts."""

    def __init__(self, folder):
        self._folder = folder
        self.ca, other = CertificateAuthority(folder, "ours"), CertificateAuthority(folder, "other")
        self.revoked = self.ca.issue("revoked")
        own = self.ca.issue("server", [f"IP:{HOST}"])
        lists = [other.revocation_list(), self.ca.revocation_list(self.revoked)]
        self.parts = {
            "cert": [own.cert.read_text()],
            "key": [own.key.read_text()],
            "ca": [other.cert.read_text(), self.ca.cert.read_text()],
            "crl": [each.decode() for each in lists],
        }
        for name in ("password", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            self.parts[name] = ["correct horse battery staple, and more\n"]

    def flags(self, template, save=str.encode, **contents):
        """Writes the files, and puts their paths into `template`."""
        paths = {name: self._folder / name for name in self.parts}
        for name, path in paths.items():
            path.write_bytes(contents.get(name) or b"".join(map(save, self.parts[name])))
        return [word.format(folder=self._folder, **paths) for word in template.split()]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return Files(tmp_path_factory.mktemp("files"))


@pytest.mark.parametrize("save", [by_notepad, with_trailing_space])
def test_pem_files_mean_the_same(tls_cluster, files, save):
    tls_cluster.client_ca = files.ca
    tls_cluster.flags += files.flags(f"{TLS} {PEER_TLS} {JWT}", save)
    (member,) = tls_cluster.start(1)
    assert etcdctl(member, "put", "a", "b", cert=files.ca.issue("client")) == "OK\n"
    context = ssl.create_default_context(cafile=files.ca.cert)
    context.load_cert_chain(files.revoked.cert, files.revoked.key)
    connection = socket.create_connection((HOST, member.client_port), TIMEOUT)
    with context.wrap_socket(connection, server_hostname=HOST) as secured:
        with pytest.raises(ssl.SSLError, match="revoked"):
            secured.recv(1)


def refusal(files, folder, template, **contents):
    """The last line of a command that must not start."""
    command = [QUORATE, *files.flags(template, **contents)]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1
    return result.stderr.splitlines()[-1]


# Nothing listens there, and each command ends before it dials.
NOBODY = f"https://{HOST}:{new_port()}"
LISTEN = f"{HOST}:{new_port()}"
MEMBER = (
    f"--listen-client-urls=https://{LISTEN} --advertise-client-urls=https://{LISTEN} "
    f"--listen-peer-urls=https://{HOST}:{new_port()}"
)
COMMANDS = {
    "member": f"{MEMBER} {TLS} {PEER_TLS}",
    "jwt": f"{MEMBER} --auto-tls --peer-auto-tls {JWT}",
    "proxy": f"grpc-proxy start --endpoints={NOBODY} --listen-addr={LISTEN} {TLS} "
    "--user=proxy --password-file={password}",
    "backup": f"backup verify s3://bucket/a --s3-endpoint={NOBODY} --s3-ca-file={{ca}} "
    "--s3-credentials-dir={folder} --encryption-key-file={password}",
}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("member", name) for name in ("cert", "key", "ca", "crl")),
        *(("jwt", name) for name in ("cert", "key")),
        *(("proxy", name) for name in ("cert", "password")),
        *(("backup", name) for name in ("ca", "password", "AWS_SECRET_ACCESS_KEY")),
    ],
)
def test_utf16_is_refused_as_that(files, tmp_path, command, name):
    content = by_powershell("".join(files.parts[name]))
    assert "UTF-8" in refusal(files, tmp_path, COMMANDS[command], **{name: content})


@pytest.mark.parametrize("name", ["ca", "crl"])
@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda text: b"\n" + by_notepad(text), "before -----BEGIN"),
        (lambda text: f"  {text}".encode(), "before -----BEGIN"),
        (lambda text: text.encode("utf-16-le"), "UTF-16"),
    ],
    ids=["blank-line-and-mark", "indented", "appended-by-powershell"],
)
def test_no_part_of_a_joined_file_is_skipped(files, tmp_path, name, save, cause):
    first, second = files.parts[name]
    line = refusal(files, tmp_path, COMMANDS["member"], **{name: first.encode() + save(second)})
    assert f"/{name} has" in line and cause in line


@pytest.mark.parametrize(("secret", "warned"), [("sesame", False), ("sesame\n", True)])
def test_a_line_end_in_a_jwt_secret_is_pointed_out(cluster, tmp_path, secret, warned):
    (tmp_path / "secret").write_text(secret)
    cluster.flags.append(f"--auth-token=jwt,sign-method=HS256,priv-key={tmp_path}/secret")
    (member,) = cluster.start(1)
    assert ("is part of the JWT secret" in member.log()) == warned
