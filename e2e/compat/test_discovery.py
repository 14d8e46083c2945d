"""Members find each other in the SRV records of a real DNS server, or at a discovery service."""

import pytest

from e2e.compat.sandbox import Sandbox, flags_at, serves
from e2e.process.members import QUORATE, CertificateAuthority
from e2e.real_etcd import ETCD
from e2e.waiting import wait_for

FIRST = "127.0.0.1:2379"
SRV = "--discovery-srv=example.test"
ZONE = """
$ORIGIN example.test.
@ 60 SOA ns admin 1 60 60 60 60
m1 A 127.0.0.1
m2 A 127.0.0.2
m3 A 127.0.0.3
_etcd-server._tcp SRV 0 0 2380 m1
_etcd-server._tcp SRV 0 0 2380 m2
_etcd-server._tcp SRV 0 0 2380 gone
_etcd-server-grown._tcp SRV 0 0 2380 m1
_etcd-server-grown._tcp SRV 0 0 2380 m2
_etcd-server-grown._tcp SRV 0 0 2380 m3
_etcd-server-ssl-safe._tcp SRV 0 0 2380 m1
_etcd-server-ssl-safe._tcp SRV 0 0 2380 m2
"""


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dns")
    (folder / "zone").write_text(ZONE)
    (folder / "Corefile").write_text("example.test {\n bind 127.0.0.1\n file zone\n}\n")
    with Sandbox(folder) as sandbox, sandbox.start(folder, "coredns") as dns:
        dns.wait_for_output("CoreDNS-")
        yield sandbox


def settled_view(sandbox, folder):
    """The first member's view, once every member has published its name and client URLs."""

    def probe():
        view = sandbox.view(folder, FIRST)
        return view if all("clientURLs" in member for member in view["members"]) else None

    return wait_for("every member's URLs", probe)


def view_of(sandbox, binary, flags):
    folder = sandbox.new_folder()
    with sandbox.members(folder, binary, flags):
        return settled_view(sandbox, folder)


def refusal(sandbox, *flags):
    with sandbox.member(sandbox.new_folder(), QUORATE, *flags) as member:
        assert not serves(member)
        return member.output()


def test_srv_records_give_etcds_cluster_and_let_a_member_join(sandbox):
    common = [SRV, "--initial-cluster-token=blue"]
    flags = [flags_at(1) + common, flags_at(2, "http://m2.example.test:2380") + common]
    expected = view_of(sandbox, ETCD, flags)
    folder = sandbox.new_folder()
    with sandbox.members(folder, QUORATE, flags) as (first, _):
        assert settled_view(sandbox, folder) == expected
        assert "url=http://gone.example.test:2380" in first.output()

        url = "--peer-urls=http://127.0.0.3:2380"
        added = sandbox.etcdctl(folder, FIRST, "member", "add", "m3", url)["member"]
        third = [*flags_at(3), SRV, "--discovery-srv-name=grown"]
        with sandbox.members(folder, QUORATE, [[*third, "--initial-cluster-state=existing"]]):
            assert sandbox.view(folder, "127.0.0.3:2379")["self"] == added["ID"]


@pytest.mark.parametrize("private_ca", [True, False])
def test_without_a_ca_file_a_peer_must_have_the_name_of_the_domain(sandbox, private_ca):
    folder = sandbox.new_folder()
    ca = CertificateAuthority(folder, "ca")

    def start(number, name):
        pair = ca.issue("peer", [f"DNS:{name}"])
        flags = [*flags_at(number, f"https://127.0.0.{number}:2380"), SRV]
        flags += ["--discovery-srv-name=safe", f"--data-dir={pair.cert.stem}"]
        flags += [f"--peer-cert-file={pair.cert}", f"--peer-key-file={pair.key}"]
        flags += [f"--peer-trusted-ca-file={ca.cert}"] * private_ca
        return sandbox.start(folder, "env", f"SSL_CERT_FILE={ca.cert}", QUORATE, *flags)

    right, wrong = "*.example.test", "example.test"
    if not private_ca:
        right, wrong = wrong, right
    with start(1, wrong) as first:
        with start(2, wrong):
            first.wait_for_output("hostname mismatch")
        with start(2, right):
            assert serves(first)


def test_what_is_wrong_with_discovery_is_said(sandbox):
    for flags, expected in [
        ([*flags_at(3), SRV], "leads to http://127.0.0.3:2380"),
        ([*flags_at(1), SRV, "--discovery-srv-name=none"], "_etcd-server-none._tcp.example.test"),
        ([*flags_at(1), SRV, "--initial-cluster=m1=http://127.0.0.1:2380"], "exclude each other"),
        (["--discovery=http://127.0.0.1:1/a"], "--discovery is not supported"),
    ]:
        assert expected in refusal(sandbox, *flags)


def test_a_member_with_data_ignores_every_way_to_find_a_cluster(sandbox):
    folder = sandbox.new_folder()
    with sandbox.members(folder, QUORATE, [flags_at(1)]):
        before = sandbox.view(folder, FIRST)
    stale = [SRV, "--discovery=http://127.0.0.1:1/a", "--discovery-endpoints=127.0.0.1:1"]
    stale += ["--discovery-cacert=gone.pem", "--initial-cluster=nonsense"]
    with sandbox.members(folder, QUORATE, [flags_at(1) + stale]):
        assert sandbox.view(folder, FIRST) == before


def test_a_discovery_service_gives_the_cluster_that_etcd_derives_from_its_token(sandbox):
    listed = "--initial-cluster=m1=http://127.0.0.1:2380,m2=http://127.0.0.2:2380"
    expected = view_of(
        sandbox, ETCD, [[*flags_at(n), listed, "--initial-cluster-token=red"] for n in (1, 2)]
    )
    folder, service = sandbox.new_folder(), "127.0.0.4:2379"
    discovery = [f"--discovery-endpoints=127.0.0.1:1,{service}", "--discovery-token=red"]
    with sandbox.members(folder, ETCD, [flags_at(4)]):
        alone = [f"--discovery-endpoints={service}", "--discovery-token=red"]
        assert "/_etcd/registry/red/_config/size" in refusal(sandbox, *flags_at(1), *alone)
        sandbox.etcdctl(folder, service, "put", "/_etcd/registry/red/_config/size", "2")
        with sandbox.member(folder, QUORATE, *flags_at(1), *alone) as waiting:
            waiting.wait_for_output("waiting for the other members")
            waiting.process.terminate()
            assert waiting.process.wait() == 0
        with sandbox.members(folder, QUORATE, [flags_at(n) + discovery for n in (1, 2)]):
            assert settled_view(sandbox, folder) == expected
        assert "is full" in refusal(sandbox, *flags_at(3), *alone)
