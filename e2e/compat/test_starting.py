"""Wherever etcd starts, Quorate starts too, or refuses for a promise that it cannot keep."""

import itertools
import re

import pytest

from e2e.compat.starts import (
    Invocation,
    MemberStarter,
    ProxyStarter,
    as_flags,
    as_json,
    as_variables,
    as_yaml,
    batches,
    member_flags,
    proxy_flags,
)
from e2e.process.clients import Gateway, Refused, b64
from e2e.process.members import HOST, QUORATE, CertificateAuthority, Cluster
from e2e.real_etcd import ETCD
from e2e.waiting import wait_for

# The promises, by the words of the refusal. docs/compatibility.md gives the reasons.
NO_V2 = "there is no v2 API"
MEMBER_PROMISES = {NO_V2, "from 1 to 67108864"}
TLS_PROMISES = {
    "optional need --trusted-ca-file",
    "allowed-* need --trusted-ca-file",
    "verifies nobody",
}
PROXY_PROMISES = {"--experimental-leasing-prefix: not supported"}

FORMS = [as_flags, as_variables, as_yaml]


def refusals(starter, settings, form):
    """Yields each setting that Quorate refuses on its own, with the refusal."""
    rest = dict(settings)
    while rest and (refusal := starter.refusal(QUORATE, rest, form)):
        words = re.findall(r"[a-z0-9-]+", refusal.lower().replace("etcd_", "").replace("_", "-"))
        named = (word.removeprefix("--") for word in words)
        # A refusal that names no flag is found by taking the flags away one by one.
        name = next((word for word in named if word in rest), next(iter(rest)))
        alone = {name: rest.pop(name)}
        if refusal := starter.refusal(QUORATE, alone, form):
            yield alone, refusal


def check(starter, refused, promises):
    """Where etcd starts, each refusal must be for one of `promises`, and each of those be seen."""
    seen, unexplained = set(), []
    for settings, form, refusal in refused:
        if starter.refusal(ETCD, settings, form):
            continue
        named = {promise for promise in promises if promise in refusal}
        seen |= named
        if not named:
            unexplained.append(f"{form.__name__} {settings}: {refusal}")
    assert not unexplained, "\n".join(unexplained)
    assert seen == promises


def check_batches(starter, cases, promises):
    refused = (
        (alone, form, refusal)
        for settings, form in cases
        for alone, refusal in refusals(starter, settings, form)
    )
    check(starter, refused, promises)


def member_promises():
    return MEMBER_PROMISES - (set() if "enable-v2" in member_flags() else {NO_V2})


def some_batches(flags):
    """Each switch on and off, empty and other text, and numbers that are 0, 1, hex and large."""
    return [batch for number, batch in enumerate(batches(flags)) if number in (0, 1, 4, 12)]


def singly(flags):
    return [{name: value} for batch in batches(flags) for name, value in batch.items()]


def test_every_flag_of_a_member(tmp_path):
    assert len(member_flags()) > 80
    cases = zip(some_batches(member_flags()), itertools.cycle(FORMS))
    check_batches(MemberStarter(tmp_path), cases, member_promises())


@pytest.mark.soak
@pytest.mark.parametrize("split", [batches, singly])
@pytest.mark.parametrize("form", FORMS)
def test_every_value_in_each_form(tmp_path, form, split):
    cases = [(settings, form) for settings in split(member_flags())]
    check_batches(MemberStarter(tmp_path), cases, member_promises())


@pytest.mark.parametrize(
    "split",
    [some_batches, *(pytest.param(each, marks=pytest.mark.soak) for each in (batches, singly))],
)
def test_every_flag_of_a_proxy(cluster, split):
    assert len(proxy_flags()) > 30
    (member,) = cluster.start(1)
    cases = [(settings, as_flags) for settings in split(proxy_flags())]
    check_batches(ProxyStarter(cluster.folder, member.client_url), cases, PROXY_PROMISES)


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """Each TLS flag for clients and for peers, with a value that works."""
    folder = tmp_path_factory.mktemp("tls")
    ca = CertificateAuthority(folder, "ca")
    pair = ca.issue("node", [f"IP:{HOST}"])
    (folder / "crl").write_bytes(ca.revocation_list(ca.issue("revoked")))
    both = {"cert-file": pair.cert, "key-file": pair.key, "trusted-ca-file": ca.cert}
    both |= {"client-cert-auth": "true", "auto-tls": "true"}
    flags = both | {f"peer-{name}": value for name, value in both.items()}
    flags |= {"client-crl-file": folder / "crl", "client-cert-allowed-hostname": HOST}
    flags |= {"peer-crl-file": folder / "crl", "peer-cert-allowed-cn": "node"}
    return {name: str(value) for name, value in flags.items()}


@pytest.mark.parametrize(
    "scheme, most",
    [("https", 1), *(pytest.param(each, 7, marks=pytest.mark.soak) for each in ("http", "https"))],
)
def test_tls_flags_in_any_combination(tmp_path, tls, scheme, most):
    starter = MemberStarter(tmp_path, scheme)
    base = {"auto-tls": "true", "peer-auto-tls": "true"} if scheme == "https" else {}
    base |= {"heartbeat-interval": "10", "election-timeout": "100"}
    cases = []
    for peer in (False, True):
        side = [name for name in tls if name.startswith("peer-") == peer]
        other = {name: value for name, value in base.items() if name not in side}
        for size in range(1, most + 1):
            for names in itertools.combinations(side, size):
                cases.append((base if size == 1 else other) | {name: tls[name] for name in names})
    refused = (
        (settings, as_flags, refusal)
        for settings in cases
        if (refusal := starter.refusal(QUORATE, settings))
    )
    check(starter, refused, TLS_PROMISES if scheme == "https" else set())


def with_arguments(*words):
    return lambda settings: Invocation([*as_flags(settings).arguments, *words])


def with_lines(text):
    return lambda settings: Invocation(file=as_yaml(settings).file + text)


def with_go_spacing(settings):
    return Invocation([word for name, value in settings.items() for word in (f"-{name}", value)])


def with_the_file_winning(settings):
    variables = {"ETCD_CONFIG_FILE": "missing", "ETCD_MAX_TXN_OPS": "many"}
    return Invocation(["--initial-cluster-state=existing"], variables, as_yaml(settings).file)


def with_strange_variables(settings):
    strange = {"ETCD_VERSION": "v3.5.0", "ETCD_PORT": "tcp://a:1", "ETCD_": "a", "ETCD_name": "b"}
    strange |= {"ETCD_DEBUG": "maybe", "ETCD_V": "2", "ETCD_WAL_DIR": "", "ETCD_HELP": "true"}
    return Invocation(["--version=false"], as_variables(settings).variables | strange)


def without_advertising(settings):
    return as_yaml({k: v for k, v in settings.items() if k != "advertise-client-urls"})


# Files that are copied from etcd's sample keep its empty keys, and keys of older versions.
LIKE_THE_SAMPLE = """
data-dir:
wal-dir:
cors:
discovery:
discovery-fallback: 'proxy'
initial-cluster:
proxy: 'off'
proxy-read-timeout: 0
enable-pprof: true
debug: false
log-package-levels:
auto-compaction-retention: "1"
cipher-suites: [
  TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
  TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384
]
peer-transport-security:
  ca-file:
  cert-file:
  allowed-cn:
  peer-client-cert-auth: false
"""
SYNTAX = {
    "spacing": with_go_spacing,
    "end of flags": with_arguments("--pre-vote", "-max-wals", "1", "-max-wals=2", "-v", "--"),
    "revisions as time": with_arguments(
        "--auto-compaction-mode=revision", "--auto-compaction-retention=5m"
    ),
    "file wins": with_the_file_winning,
    "strange variables": with_strange_variables,
    "json": as_json,
    "no advertised URL": without_advertising,
    "sample": with_lines(LIKE_THE_SAMPLE),
    "repeats": with_lines("max-txn-ops: many\nmax-txn-ops: 5\n---\nmax-txn-ops: many\n"),
    "anchors": with_lines("x: &x {Max-Txn-Ops: 5, snapshot-count: 1e+05}\n<<: *x\n"),
    "foreign keys": with_lines("config: {a: b}\nsnapshot: [{a: b}]\n7: 8\n"),
}


@pytest.mark.parametrize("program", [QUORATE, pytest.param(ETCD, marks=pytest.mark.soak)])
def test_each_way_to_write_the_settings(tmp_path, program):
    quick = {"heartbeat-interval": "10", "election-timeout": "100"}
    starter = MemberStarter(tmp_path)
    outcomes = {name: starter.refusal(program, quick, form) for name, form in SYNTAX.items()}
    assert outcomes == dict.fromkeys(SYNTAX, "")


def test_the_settings_of_kubernetes_installers(tmp_path, tls):
    files = {name: value for name, value in tls.items() if re.search("(cert|key|ca)-file", name)}
    files |= {"client-cert-auth": "true", "peer-client-cert-auth": "true"}
    checks = {"experimental-initial-corrupt-check": "true"}
    kubespray = files | checks | {"proxy": "off", "metrics": "basic", "enable-v2": "false"}
    kubespray |= {"election-timeout": "5000", "heartbeat-interval": "250", "max-wals": "5"}
    kubespray |= {"auto-compaction-retention": "8", "peer-client-cert-auth": "True"}
    rke2 = files | checks | {"logger": "zap", "log-outputs": "stderr", "data-dir": "."}
    rke2 |= {"experimental-watch-progress-notify-interval": "5000000000"}
    rke2 |= {"socket-options": "{reuse-address: true, reuse-port: true}"}
    talos = files | checks | {"auto-tls": "false", "peer-auto-tls": "false"}
    talos |= {"experimental-compact-hash-check-enabled": "true"}
    talos |= {"experimental-watch-progress-notify-interval": "5s"}
    starter = MemberStarter(tmp_path, "https")
    for settings, form in [(kubespray, as_variables), (rke2, as_yaml), (talos, as_flags)]:
        assert starter.refusal(QUORATE, settings, form) == ""


@pytest.mark.parametrize("program", [QUORATE, ETCD], ids=["quorate", "etcd"])
def test_an_octal_limit_and_a_rotated_log_mean_the_same(tmp_path, program):
    log = tmp_path / "logs/etcd.log"
    log.parent.mkdir()
    log.write_text("x" * (1 << 20))
    for name in ["etcd-2020-01-01T00-00-00.000.log", "etcd-mine.log"]:
        (log.parent / name).touch()
    flags = ["--max-txn-ops=010", "--heartbeat-interval=0xA", "--election-timeout=1_00"]
    flags += [f"--log-outputs={log}", "--enable-log-rotation"]
    flags += ['--log-rotation-config-json={"maxsize":1,"maxbackups":1,"compress":true}']
    with Cluster(tmp_path, program, flags=flags) as cluster:
        client = Gateway(cluster.start(1)[0])
        read = [{"request_range": {"key": b64("k")}}]
        client.post("kv/txn", success=read * 8)
        with pytest.raises(Refused, match="too many operations"):
            client.post("kv/txn", success=read * 9)

        def tidied():
            names = " ".join(sorted(path.name for path in log.parent.iterdir()))
            backup = r"etcd-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\.\d{3}\.log\.gz"
            return (
                re.fullmatch(rf"{backup} etcd-mine\.log etcd\.log", names) and "2020" not in names
            )

        wait_for("one compressed backup", tidied)
        wait_for("the new file", lambda: "ready to serve client requests" in log.read_text())
