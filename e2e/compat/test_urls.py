"""The same URL and cluster flags start etcd and Quorate alike, with the same ids and members."""

import os
import random

import pytest

from e2e.compat.sandbox import DEFAULT_HOST, Sandbox, flags_at, serves
from e2e.process.members import QUORATE, CertificateAuthority
from e2e.real_etcd import ETCD

SEED = int(os.environ.get("QUORATE_SEED", "1"))
LOCAL = "127.0.0.1:2379"

# The hosts in a row are one address. localhost is a row of its own, because etcd never resolves it.
SPELLINGS = [
    ["127.0.0.1", "one.test"],
    ["localhost"],
    ["127.0.0.2", "[::ffff:127.0.0.2]", "[::FFFF:7f00:2]", "two.test", "TWO.test", "also.test"],
    ["[fd00::a]", "[FD00:0:0:0:0:0:0:A]", "[fd00::0:a]", "six.test"],
    ["[fe80::1%25lo]", "[FE80:0::1%25lo]"],
]


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("urls")) as sandbox:
        sandbox.add_host("127.0.0.1", "one.test")
        sandbox.add_host("127.0.0.2", "two.test also.test")
        sandbox.add_host("fd00::a", "six.test")
        yield sandbox


def compare(sandbox, flags, endpoint=LOCAL, file=""):
    """What both make of the flags. None if they refuse them."""
    outcomes = []
    for binary in (ETCD, QUORATE):
        folder = sandbox.new_folder()
        (folder / "etcd.yaml").write_text(file)
        with sandbox.member(folder, binary, *flags) as member:
            outcomes.append(sandbox.view(folder, endpoint) if serves(member) else None)
    assert outcomes[0] == outcomes[1], flags
    return outcomes[0]


def written(rng, hosts, port):
    """One of the many ways to write a URL, and now and then a wrong one."""

    def rarely(usual, *others):
        return rng.choice(others) if rng.random() < 0.12 else usual

    scheme = rarely("http", "HTTP", "Http")
    # etcd compares the ports of localhost as text, and so refuses more than Quorate does.
    zeros = "" if hosts == ["localhost"] else rarely("", "0", "000")
    end = rarely("", "#", " ", "\t", "/")
    return f"{rarely('', ' ')}{scheme}://{rng.choice(hosts)}:{zeros}{port}{end}"


def generated_flags(rng):
    places = [(rng.choice(SPELLINGS), port) for port in rng.sample(range(1, 9), rng.randint(1, 3))]
    advertised = [written(rng, *place) for place in places]
    mistake = rng.choice([None] * 6 + ["host", "port", "fewer", "twice"])
    if mistake == "host":
        places[0] = (rng.choice(SPELLINGS), places[0][1])
    if mistake == "port":
        places[0] = (places[0][0], 9)
    if mistake == "fewer" and len(places) > 1:
        places.pop()
    listed = [f"a={written(rng, *place)}" for place in places]
    if mistake == "twice":
        listed.append(listed[0])
    rng.shuffle(listed)
    clients = [written(rng, rng.choice(SPELLINGS), 2379) for _ in range(rng.randint(1, 3))]
    clients += rng.choice([[], ["unix://a:1"], ["http://u%41:p!@a$b:1?q r#s t"], ["http://é:"]])
    listen = rng.choice(["127.0.0.1", "localhost", "0.0.0.0", "[::]", "[::ffff:127.0.0.1]"])
    return [
        "--name=a",
        f"--initial-advertise-peer-urls={','.join(advertised)}",
        f"--initial-cluster={rng.choice([',', ',,']).join(listed)}",
        f"--initial-cluster-token={rng.choice(['etcd-cluster', '', 'é b'])}",
        f"--advertise-client-urls={','.join(clients)}",
        f"--listen-client-urls=http://{listen}:2379",
        f"--listen-peer-urls=http://{listen}:{rng.choice(['2380', '0', ''])}",
    ]


@pytest.mark.parametrize("count", [5, pytest.param(400, marks=pytest.mark.soak)])
def test_generated_flags(sandbox, count):
    rng = random.Random(SEED)
    outcomes = [compare(sandbox, generated_flags(rng)) for _ in range(count)]
    assert any(outcomes)


@pytest.mark.parametrize(
    "flag, reason",
    [
        ("--listen-peer-urls=http://:2380", "must be an IP address"),
        ("--listen-peer-urls=http://one.test:2380", "must be an IP address"),
        ("--listen-peer-urls=http://127.0.0.1:65536", "invalid port"),
        ("--listen-peer-urls=http://127.0.0.1:2379", "in use"),
        ("--listen-peer-urls=http://localhost:2380,http://127.0.0.1:2380", "in use"),
        ("--listen-client-http-urls=http://localhost:2379", "in use"),
        ("--advertise-client-urls=http://:2379", "has no host"),
        ("--initial-cluster=default=http://127.0.0.1:2380", "make them the same"),
        ("--initial-cluster=default=http://localhost:2380,b=http://localhost:2380", "twice"),
        ("--initial-cluster=default", "NAME=URL"),
    ],
)
def test_both_refuse(sandbox, capsys, flag, reason):
    assert compare(sandbox, [flag]) is None
    assert reason in capsys.readouterr().out.splitlines()[-2]


def test_a_member_on_all_addresses_advertises_that_of_the_default_route(sandbox):
    flags = [
        "--name=a",
        "--initial-cluster=default=http://localhost:2380",
        "--listen-peer-urls=http://0.0.0.0:7",
        "--initial-advertise-peer-urls=",
        "--listen-client-urls=http://0.0.0.0:8,unix://a:1",
        "--advertise-client-urls=http://localhost:2379",
    ]
    (member,) = compare(sandbox, flags, "unix://a:1")["members"]
    assert member["peerURLs"] == [f"http://{DEFAULT_HOST}:7"]
    assert member["clientURLs"] == [f"http://{DEFAULT_HOST}:8"]


def test_a_file_need_not_advertise_its_client_urls(sandbox):
    file = f"listen-client-urls: http://{LOCAL}\nheartbeat-interval: 20\nelection-timeout: 200\n"
    assert compare(sandbox, ["--config-file=etcd.yaml"], file=file)


@pytest.mark.parametrize("binary", [ETCD, QUORATE], ids=["etcd", "quorate"])
def test_one_port_serves_both_http_and_https(sandbox, binary):
    folder = sandbox.new_folder()
    ca = CertificateAuthority(folder, "ca")
    pair = ca.issue("server", ["IP:127.0.0.1"])
    urls = f"http://{LOCAL},https://{LOCAL}"
    flags = [f"--listen-client-urls={urls}", f"--advertise-client-urls={urls}"]
    flags += [f"--cert-file={pair.cert}", f"--key-file={pair.key}"]
    with sandbox.members(folder, binary, [flags]):
        sandbox.etcdctl(folder, f"http://{LOCAL}", "put", "a", "b")
        found = sandbox.etcdctl(folder, f"https://{LOCAL}", f"--cacert={ca.cert}", "get", "a")
        assert found["count"] == 1


@pytest.mark.parametrize("binary", [ETCD, QUORATE], ids=["etcd", "quorate"])
def test_a_member_joins_under_another_spelling_of_its_urls(sandbox, binary):
    folder = sandbox.new_folder()
    with sandbox.members(folder, binary, [flags_at(1)]):
        urls = "--peer-urls=http://two.test:2380, HTTP://[fd00:0::A]:2380#"
        added = sandbox.etcdctl(folder, LOCAL, "member", "add", "m2", "--learner", urls)["member"]
        assert added["peerURLs"] == ["http://[fd00:0::A]:2380", "http://two.test:2380"]
        # What a joining member advertises does not count.
        flags = flags_at(2, "http://elsewhere.test:1") + [
            "--initial-cluster-state=existing",
            "--initial-cluster=m1=http://one.test:2380,m2=http://127.0.0.2:2380,m2=http://six.test:2380",
        ]
        with sandbox.members(folder, binary, [flags]):
            (status,) = sandbox.etcdctl(folder, "127.0.0.2:2379", "endpoint", "status")
            assert status["Status"]["header"]["member_id"] == added["ID"]


def test_members_wait_for_names_that_resolve_late(sandbox):
    folder = sandbox.new_folder()
    first = [*flags_at(1), "--initial-cluster=m1=http://late1.test:2380"]
    second = [*flags_at(2), "--initial-cluster-state=existing"]
    second.append("--initial-cluster=m1=http://127.0.0.1:2380,m2=http://127.0.0.2:2380")
    with sandbox.member(folder, QUORATE, *first) as waiting:
        waiting.wait_for_output("looking up the initial cluster")
        waiting.process.terminate()
        assert waiting.process.wait() == 0
    with sandbox.member(folder, QUORATE, *first) as m1:
        m1.wait_for_output("looking up the initial cluster")
        sandbox.add_host("127.0.0.1", "late1.test")
        assert serves(m1)
        sandbox.etcdctl(folder, LOCAL, "member", "add", "m2", "--peer-urls=http://late2.test:2380")
        with sandbox.member(folder, QUORATE, *second) as m2:
            m2.wait_for_output("member starting")
            sandbox.add_host("127.0.0.2", "late2.test")
            assert serves(m2)


def test_a_proxy_listens_on_a_name(sandbox):
    folder = sandbox.new_folder()
    command = [QUORATE, "grpc-proxy", "start", "--listen-addr=two.test:7"]
    with sandbox.members(folder, QUORATE, [flags_at(1)]), sandbox.start(folder, *command) as proxy:
        proxy.wait_for_output("started gRPC proxy")
        assert sandbox.etcdctl(folder, "127.0.0.2:7", "put", "a", "b")["header"]["revision"] == 2
