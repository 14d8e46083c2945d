"""Quorate accepts the certificate chains that etcd accepts, and no others."""

import itertools
import select
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from e2e.compat.chains import BOTH, all_chains, ca, leaf, under
from e2e.compat.programs import Program
from e2e.compat.x509 import key_usage, new_key
from e2e.process.members import HOST, QUORATE, Cluster, initial_cluster, new_port
from e2e.process.proxies import Proxy
from e2e.real_etcd import ETCD
from e2e.waiting import wait_for

TIMEOUT = 60
VERSIONS = [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]
each_program = pytest.mark.parametrize("binary", [ETCD, QUORATE], ids=["etcd", "quorate"])


class Files:
    """A file with the key and certificates of each chain, and one with all that they trust."""

    def __init__(self, folder, chains):
        self.chains = chains
        self._paths = {}
        own = under(ca(), "own", BOTH, names="IP:127.0.0.1")
        for number, chain in enumerate([own, *chains]):
            assert chain.title not in self._paths
            path = self._paths[chain.title] = folder / f"{number}.pem"
            path.write_text("".join(each.pem for each in chain.sent) + chain.sent[0].key_pem())
        self.own = self._paths["own"]
        self.trusted = folder / "trusted.pem"
        self.trusted.write_text("".join(c.pem for chain in [own, *chains] for c in chain.trusted))

    def flags(self, side=""):
        files = {"cert": self.own, "key": self.own, "trusted-ca": self.trusted}
        return [f"--{side}{name}-file={path}" for name, path in files.items()]

    def context(self, chain, protocol, version):
        context = ssl.SSLContext(protocol)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
        context.set_alpn_protocols(["h2", "http/1.1"])
        context.minimum_version = context.maximum_version = version
        context.load_cert_chain(self._paths[chain.title])
        return context


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return Files(tmp_path_factory.mktemp("chains"), all_chains())


@pytest.fixture(autouse=True)
def negative_serials(monkeypatch):
    """Go's default depends on how etcd was built."""
    monkeypatch.setenv("GODEBUG", "x509negativeserial=1")


def expected(chain, role, binary):
    return role in chain.roles and not (chain.weak and binary == QUORATE)


def admits(port, context):
    """A client learns of a refusal from an alert, in TLS 1.3 only after its handshake."""
    with socket.create_connection((HOST, port), TIMEOUT) as plain:
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            with context.wrap_socket(plain) as secure:
                with suppress(OSError):
                    socket.socket.shutdown(secure, socket.SHUT_WR)
                with suppress(ConnectionError):
                    secure.recv(1)
        except ssl.SSLError as error:
            if "ALERT" in str(error):
                return False
            if "EOF" not in str(error):
                raise
    return True


class Servers:
    """Ports on which a program that keeps dialling meets one certificate after another."""

    def __init__(self, stack, count):
        ports = [new_port() for _ in range(count)]
        self.urls = [f"https://{HOST}:{port}" for port in ports]
        self._sockets = [stack.enter_context(socket.create_server((HOST, p))) for p in ports]

    def is_trusted(self, context):
        # Without an alert, the program may only have given up waiting.
        for _ in range(3 * len(self._sockets)):
            ready = select.select(self._sockets, [], [], TIMEOUT)[0]
            assert ready, "nobody dials"
            with ready[0].accept()[0] as plain:
                plain.settimeout(TIMEOUT)
                plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                try:
                    context.wrap_socket(plain, server_side=True).close()
                    return True
                except OSError as error:
                    last = error
                    # A client can also rule out the signature in its first message.
                    if "ALERT" in str(error) or "NO_SUITABLE_SIGNATURE" in str(error):
                        return False
        raise last

    def wrong_verdicts(self, files, cases, binary):
        wrong = []
        for chain, version in cases:
            verdict = self.is_trusted(files.context(chain, ssl.PROTOCOL_TLS_SERVER, version))
            if verdict != expected(chain, "server", binary):
                wrong.append((chain.title, version.name))
        return wrong


def with_versions(chains, role):
    """Python's OpenSSL cannot present every key in every handshake."""
    for chain, version in itertools.product(chains, VERSIONS):
        old_server = role == "server" and version == ssl.TLSVersion.TLSv1_2
        if chain.title == "ECDSA not for signing" and old_server:
            continue
        if chain.title != "leaf: ed448" or role == "client":
            yield chain, version


def start_alone(cluster, *flags):
    cluster.tls = True
    cluster.flags += flags
    return cluster.start(1)[0]


@each_program
def test_certificates_of_clients_and_of_peers_that_dial(files, tmp_path, binary):
    with Cluster(tmp_path, binary) as cluster:
        member = start_alone(cluster, *files.flags(), *files.flags("peer-"))
        ports = {"client": member.client_port, "peer": member.peer_port}
        if binary == QUORATE:
            upstream = [f"--cacert={files.trusted}", f"--cert={files.own}", f"--key={files.own}"]
            ports["proxy"] = Proxy([member], *upstream, *files.flags()).client_port

        def wrong_verdicts(case):
            chain, version = case
            context = files.context(chain, ssl.PROTOCOL_TLS_CLIENT, version)
            # To save time, the other ports see each chain in only one of the versions.
            everywhere = version == VERSIONS[files.chains.index(chain) % 2]
            return [
                (chain.title, version.name, side)
                for side in (ports if everywhere else ["client"])
                if admits(ports[side], context) != expected(chain, "client", binary)
            ]

        with ThreadPoolExecutor(8) as pool:
            wrong = pool.map(wrong_verdicts, with_versions(files.chains, "client"))
            assert list(itertools.chain.from_iterable(wrong)) == []


@each_program
def test_certificates_of_peers_that_are_dialled(files, tmp_path, binary):
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(tmp_path, binary, flags=files.flags("peer-")))
        servers = Servers(stack, 64)
        member = cluster.new_member()
        peers = [f"peer{number % 8}={url}" for number, url in enumerate(servers.urls)]
        member.flags.append(",".join([initial_cluster([member]), *peers]))
        member.start()
        assert servers.wrong_verdicts(files, with_versions(files.chains, "server"), binary) == []


def test_certificates_of_members_behind_the_proxy(files, tmp_path):
    """The proxy dials slowly, so it meets only a sample."""
    titles = {"leaf: usage [any]", "root: usage [client]", "rsa2048 for encipher data"}
    titles |= {"twin first: restricted", "host only as common name", "leaf: rsa1024"}
    sample = [chain for chain in files.chains if chain.title in titles]
    assert len(sample) == len(titles)
    with ExitStack() as stack:
        servers = Servers(stack, 8)
        command = [QUORATE, "grpc-proxy", "start", f"--listen-addr={HOST}:{new_port()}"]
        command += ["--endpoints=" + ",".join(servers.urls), f"--cacert={files.trusted}"]
        proxy = stack.enter_context(Program(command, tmp_path / "proxy.log"))
        assert servers.wrong_verdicts(files, with_versions(sample, "server"), QUORATE) == []
        proxy.wait_for_output("its extended key usage lacks serverAuth")


@each_program
def test_which_names_cover_a_host(tmp_path, binary):
    covering = ["my_app.test", "MY_APP.Test", "*.test"]
    others = ["*", "*.*", "my*.test", "my_app.*", "*.my_app.test", "my_app.test.", ".test", "test"]
    root = ca()
    chains = [under(root, each, BOTH, names=f"DNS:{each}") for each in covering + others]
    files = Files(tmp_path, chains)
    with Cluster(tmp_path, binary) as cluster:
        allowed = "--peer-cert-allowed-hostname=my_app.test"
        port = start_alone(cluster, *files.flags(), *files.flags("peer-"), allowed).peer_port
        contexts = {c.title: files.context(c, ssl.PROTOCOL_TLS_CLIENT, VERSIONS[1]) for c in chains}
        assert [title for title, each in contexts.items() if admits(port, each)] == covering


@each_program
@pytest.mark.parametrize("demanded", [False, True])
def test_peers_without_a_ca_file_trust_the_system(tmp_path, monkeypatch, binary, demanded):
    stranger = under(ca(), "stranger", BOTH)
    stranger.trusted = []
    files = Files(tmp_path, [stranger])
    monkeypatch.setenv("SSL_CERT_FILE", str(files.trusted))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "none"))
    flags = [*files.flags()[:2], *files.flags("peer-")[:2], f"--peer-client-cert-auth={demanded}"]
    with Cluster(tmp_path, binary, flags=[*flags, "--election-timeout=500"]) as cluster:
        cluster.tls = True
        member, _ = cluster.start(2)
        context = files.context(stranger, ssl.PROTOCOL_TLS_CLIENT, VERSIONS[1])
        assert admits(member.peer_port, context) != demanded
        if binary == QUORATE:
            wait_for("the warning", lambda: "strangers can act as members" in member.log())


@pytest.mark.parametrize("kind", ["p256", "rsa2048"])
def test_etcdctl_accepts_what_a_member_presents_in_tls_1_2(tmp_path, kind):
    """OpenSSL by itself would present neither this key usage nor this bundle."""
    root = ca()
    own = leaf(root, key_usage("encipher"), key=new_key(kind))
    weak = ca(root, key=new_key("rsa1024"), digest="SHA1")
    bundle, trusted = tmp_path / "own.pem", tmp_path / "root.pem"
    bundle.write_text(own.pem + weak.pem + own.key_pem())
    trusted.write_text(root.pem)
    flags = [f"--{side}{part}-file={bundle}" for side in ("", "peer-") for part in ("cert", "key")]
    with Cluster(tmp_path) as cluster:
        flags += [f"--peer-trusted-ca-file={trusted}", "--tls-max-version=TLS1.2"]
        cluster.tls = True
        cluster.flags += flags
        member, _ = cluster.start(2)
        command = ["etcdctl", f"--endpoints={member.client_url}", f"--cacert={trusted}"]
        subprocess.run([*command, f"--command-timeout={TIMEOUT}s", "put", "k", "v"], check=True)
