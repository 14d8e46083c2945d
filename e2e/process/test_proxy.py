"""The proxy forwards the whole API with its caller's identity. See also test_proxy_watches.py."""

import json
import re
import ssl
import subprocess
from contextlib import closing
from http.client import HTTPSConnection

import pytest

from e2e.process.clients import Gateway, Grpc, Refused, etcdctl
from e2e.process.members import HOST, QUORATE, CertificateAuthority, Cluster, new_port
from e2e.process.proxies import (
    PASSWORD,
    PROXY_USER,
    Proxy,
    Watcher,
    enable_auth_for_proxy,
    metric,
)
from e2e.process.rpc import methods
from e2e.process.runbooks import add_member
from e2e.real_etcd import ETCD
from e2e.waiting import wait_for

ETCDS_PACKAGES = {"etcdserverpb", "v3lockpb", "v3electionpb"}
DENIED = "etcdserver: permission denied"


def outcome(user, name, request):
    try:
        reply = user.connection.call(name, request, user.token)
    except Refused as error:
        return error.message.rpartition(": ")[2]
    return reply.get("cancel_reason", "allowed").rpartition(": ")[2]


def test_every_call_ends_as_it_does_for_the_same_caller_on_a_member(upstream, connect):
    (member,) = upstream.start(1)
    proxy = Proxy([member], *enable_auth_for_proxy(member))
    lease = connect(member, "root").call("Lease/LeaseGrant", {"TTL": 600})["ID"]
    connect(member, "root").call("KV/Put", {"key": b"x", "lease": lease})
    leader = {"name": b"x", "key": b"x", "rev": 1, "lease": lease}
    fields = {"key": b"x", "leader": leader, "create_request": {"key": b"x"}, "lease": lease}
    outcomes = set()
    for who in ["", "alice"]:
        users = [connect(server, who) for server in (member, proxy)]
        for user in users:
            user.log_in()
        for name, method in methods().items():
            package = method.containing_service.file.package
            known = method.input_type.fields_by_name
            request = {key: value for key, value in fields.items() if key in known}
            if name in ("Lease/LeaseKeepAlive", "Lease/LeaseRevoke"):
                request = {"ID": lease}
            if package.startswith("quorate"):
                assert outcome(users[1], name, {}).startswith("unknown service")
            elif package in ETCDS_PACKAGES and name != "Election/Observe":
                direct, proxied = (outcome(user, name, request) for user in users)
                assert proxied == direct, f"{name} as {who!r}"
                outcomes.add(direct)
    assert outcomes >= {"allowed", "permission denied", "user name is empty"}


def test_the_proxys_own_user_on_quorate_may_only_read(cluster, connect):
    (member,) = cluster.start(1)
    enable_auth_for_proxy(member)
    user = connect(member, PROXY_USER)
    assert user.call("Auth/UserGet", {"name": "alice"})["roles"] == ["alice"]
    for name, request in [
        ("KV/Put", {"key": b"a"}),
        ("Auth/UserGrantRole", {"user": PROXY_USER, "role": "root"}),
        ("Maintenance/Snapshot", {}),
    ]:
        with pytest.raises(Refused, match=DENIED):
            user.call(name, request)


def test_a_useless_credential_is_reported_before_anyone_watches(cluster):
    (member,) = cluster.start(1)
    user, password = enable_auth_for_proxy(member)
    wrong = cluster.folder / "wrong"
    wrong.write_text("wrong")
    for cause, flags in [
        ("the proxy has no --user", []),
        ("authentication failed", [user, f"--password-file={wrong}"]),
        ("permission denied", ["--user=alice", password]),
    ]:
        proxy = Proxy([member], *flags)
        warning = re.compile(f"cannot read roles.*{cause}")
        wait_for(cause, lambda proxy=proxy, warning=warning: warning.search(proxy.log()))
        assert metric(proxy, "quorate_proxy_can_share") == 0


def test_etcdctl_and_the_gateway_work_through_it(upstream, tmp_path):
    (member,) = upstream.start(1)
    proxy = Proxy([member], *enable_auth_for_proxy(member))
    alice, root = f"alice:{PASSWORD}", f"root:{PASSWORD}"
    large = "v" * 1_000_000
    etcdctl(proxy, "put", "a", user=alice, stdin=large)
    assert Gateway(proxy, Gateway(proxy).login("bob", PASSWORD)).get("a") == large
    assert etcdctl(proxy, "lock", "a-lock", "echo", "held", user=alice) == "held\n"
    etcdctl(proxy, "snapshot", "save", str(tmp_path / "snapshot.db"), user=root)
    subprocess.run([QUORATE, "snapshot", "status", tmp_path / "snapshot.db"], check=True)
    listed = json.loads(etcdctl(proxy, "member", "list", "-w", "json", user=root))["members"]
    assert [each["clientURLs"] for each in listed] == [[proxy.client_url]]
    for path in ["/health", "/proxy/health", "/livez", "/readyz", "/version", "/proxy/metrics"]:
        assert proxy.probe(path)[0] == 200
    assert proxy.stop() == 0
    assert PASSWORD not in proxy.log()


def refusal_of_watch(proxy, cert):
    context = ssl.create_default_context(cafile=proxy.cluster.client_ca.cert)
    if cert:
        context.load_cert_chain(cert.cert, cert.key)
    with closing(HTTPSConnection(HOST, proxy.client_port, timeout=30, context=context)) as client:
        client.request("POST", "/v3/watch", json.dumps({"create_request": {"key": "YQ=="}}))
        return json.loads(client.getresponse().readline())["result"]["cancel_reason"]


@pytest.mark.parametrize("binary", [QUORATE, ETCD], ids=["quorate", "etcd"])
def test_no_certificates_name_is_lost_or_lent(tmp_path, binary):
    with Cluster(tmp_path, binary, tls=True, flags=["--bcrypt-cost=4"]) as cluster:
        ca = cluster.client_ca
        cluster.flags += [f"--trusted-ca-file={ca.cert}", "--client-cert-auth"]
        (member,) = cluster.start(1)
        root, alice = ca.issue("root"), ca.issue("alice")
        server = ca.issue("proxy", [f"IP:{HOST}"])
        proxy = Proxy(
            [member],
            *(f"--cacert={ca.cert}", f"--cert={root.cert}", f"--key={root.key}"),
            *(f"--cert-file={server.cert}", f"--key-file={server.key}"),
            *(f"--trusted-ca-file={ca.cert}", "--client-cert-optional"),
        )
        # While auth is off, a name means nothing.
        etcdctl(proxy, "put", "a", "1", cert=alice)
        for command in ["user add root:secret", "user grant-role root root", "auth enable"]:
            etcdctl(proxy, *command.split())
        assert etcdctl(member, "get", "a", cert=root) == "a\n1\n"

        for cert, reason in [
            (alice, '"alice" in your certificate cannot'),
            (None, "name is empty"),
        ]:
            with pytest.raises(Refused, match=reason):
                etcdctl(proxy, "get", "a", cert=cert)
            with pytest.raises(Refused, match=reason):
                Grpc(proxy, cert=cert).call("v3lockpb.Lock/Unlock", key="YQ==")
            assert reason in refusal_of_watch(proxy, cert)
        assert etcdctl(proxy, "get", "a", cert=alice, user="root:secret") == "a\n1\n"


def test_a_members_certificate_is_verified(tls_cluster, tmp_path):
    (member,) = tls_cluster.start(1)
    wrong = CertificateAuthority(tmp_path, "wrong")
    proxy = Proxy([member], f"--cacert={wrong.cert}", "--insecure-skip-tls-verify")
    proxy.stop()
    proxy.flags.pop()
    proxy.start()
    wait_for("the refusal", lambda: "certificate verify failed" in proxy.log())
    assert proxy.probe("/readyz")[0] == 503
    wrong.cert.write_bytes(tls_cluster.client_ca.cert.read_bytes())
    proxy.wait_healthy()


def test_a_namespace_holds_all_that_has_a_key(upstream, connect):
    (member,) = upstream.start(1)
    direct, user = connect(member), connect(Proxy([member], "--namespace=ns/"))
    everything = {"key": b"\0", "range_end": b"\0"}
    lease = user.call("Lease/LeaseGrant", {"TTL": 600})["ID"]
    watcher = Watcher(user, **everything, prev_kv=True)
    for outside in [b"a", b"ns0"]:
        direct.call("KV/Put", {"key": outside, "lease": lease})
    user.put(b"a", b"1")
    put = {"request_put": {"key": b"a", "lease": lease, "prev_kv": True}}
    txn = {"compare": [{"key": b"a", "target": "VALUE", "value": b"1"}], "success": [put]}
    (nested,) = user.call("KV/Txn", {"success": [{"request_txn": txn}]})["responses"]
    assert nested["response_txn"]["responses"][0]["response_put"]["prev_kv"]["key"] == b"a"
    events = []
    while len(events) < 2:
        events += watcher.stream.receive()["events"]
    assert [events[0]["kv"]["key"], events[1]["prev_kv"]["key"]] == [b"a", b"a"]
    assert user.call("Lease/LeaseTimeToLive", {"ID": lease, "keys": True})["keys"] == [b"a"]

    lock = user.call("Lock/Lock", {"name": b"lock", "lease": lease})["key"]
    leader = user.call("Election/Campaign", {"name": b"seat", "lease": lease})["leader"]
    user.call("Election/Proclaim", {"leader": leader, "value": b"me"})
    for name in ["Election/Leader", "Election/Observe"]:
        seen = user.call(name, {"name": b"seat"})["kv"]
        assert (seen["key"], seen["value"]) == (leader["key"], b"me")

    def keys(through):
        return [each["key"] for each in through.call("KV/Range", everything)["kvs"]]

    inside = [b"a", lock, leader["key"]]
    assert keys(user) == inside
    assert keys(direct) == [b"a", *(b"ns/" + key for key in inside), b"ns0"]
    user.call("Lock/Unlock", {"key": lock})
    user.call("Election/Resign", {"leader": leader})
    deleted = user.call("KV/DeleteRange", everything | {"prev_kv": True})["prev_kvs"]
    assert [each["key"] for each in deleted] == [b"a"]
    assert keys(direct) == [b"a", b"ns0"]
    with pytest.raises(Refused, match="key is not provided"):
        user.put(b"")


def test_a_lock_that_is_given_up_leaves_the_queue(upstream, connect):
    user = connect(Proxy(upstream.start(1)))
    user.call("Lock/Lock", {"name": b"a"})

    def wait_for_queue(length):
        queue = {"key": b"a/", "range_end": b"a0"}
        wait_for("the queue", lambda: user.call("KV/Range", queue)["count"] == length)

    with user.open("Lock/Lock") as waiting:
        waiting.send({"name": b"a"})
        waiting.half_close()
        wait_for_queue(2)
    wait_for_queue(1)


def test_keep_alives_share_one_stream(upstream, connect):
    (member,) = upstream.start(1)
    proxy = Proxy([member])
    direct = connect(member)
    lease = direct.call("Lease/LeaseGrant", {"TTL": 600})["ID"]
    streams = [connect(proxy).open("Lease/LeaseKeepAlive") for _ in range(5)]
    for stream in streams:
        for _ in range(100):
            stream.send({"ID": lease})
    for stream in streams:
        assert {stream.receive()["TTL"] for _ in range(100)} == {600}
    labels = '{grpc_method="LeaseKeepAlive"'
    assert metric(member, "grpc_server_started_total" + labels) == 1
    direct.call("Lease/LeaseRevoke", {"ID": lease})
    streams[0].send({"ID": lease})
    assert "TTL" not in streams[0].receive()


def test_with_no_credential_it_learns_the_members_from_a_login(cluster, connect):
    (member,) = cluster.start(1)
    enable_auth_for_proxy(member)
    proxy = Proxy([member], "--endpoints-auto-sync-interval=100ms")
    add_member(member, user=f"root:{PASSWORD}")[0].start()
    alice = connect(proxy, "alice")

    def learnt():
        alice.log_in()
        return metric(proxy, "quorate_proxy_endpoints") == 2

    wait_for("the proxy to learn of it", learnt)


def test_proxies_list_each_other_and_etcds_own(cluster, connect):
    members = cluster.start(1)
    flags = ["--resolver-prefix=proxies", "--resolver-ttl=2"]
    theirs = Proxy(members, *flags, f"--data-dir={cluster.folder}/etcd", binary=ETCD)
    ours, leaving = Proxy(members, *flags), Proxy(members, *flags)

    def wait_for_list(through, proxies):
        user, urls = connect(through), sorted([each.client_url] for each in proxies)

        def listed():
            return user.call("Cluster/MemberList").get("members", [])

        wait_for("the list", lambda: sorted(each["clientURLs"] for each in listed()) == urls)

    wait_for_list(ours, [theirs, ours, leaving])
    wait_for_list(theirs, [theirs, ours, leaving])
    leaving.kill()
    wait_for_list(ours, [theirs, ours])


def test_a_call_that_never_left_may_be_sent_again(cluster, connect):
    (member,) = cluster.start(1)
    proxy = Proxy([member])
    member.kill()
    wait_for("the proxy to notice", lambda: proxy.probe("/readyz")[0] == 503)
    user = connect(proxy)
    with pytest.raises(Refused, match="^there is no connection available$"):
        user.put(b"a")
    member.start()
    proxy.wait_healthy()
    assert user.put(b"a") == 2


def test_it_knows_every_flag_of_etcds_proxy():
    usage = subprocess.check_output(["etcd", "grpc-proxy", "start", "--help"], text=True)
    flags = [word for line in usage.splitlines() for word in line.split()[:1] if word[:2] == "--"]
    assert len(flags) > 30
    command = [QUORATE, "grpc-proxy", "start", *(f"{flag}=0" for flag in flags), "--help"]
    assert "--endpoints" in subprocess.check_output(command, text=True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--endpoint=a:1", 'unknown flag "--endpoint"'),
        ("--endpoints=member", "has no port"),
        ("--endpoints=https://{host}:1", "the same scheme"),
        ("--user=proxy:secret", "--user and --password-file"),
        ("--user=proxy --password-file={folder}/missing", "missing"),
        ("--user=proxy --password-file={folder}/empty", "holds no password"),
        ("--cert={folder}/empty", "--cert and --key"),
        ("--trusted-ca-file={folder}/empty", "needs --cert-file"),
        ("--resolver-prefix=proxies", "--resolver-ttl"),
        ("--discovery-srv=example.com", "list the members in --endpoints"),
        ("--dial-keepalive-time=5", "with its unit"),
    ],
)
def test_a_wrong_flag_is_refused_with_the_remedy(tmp_path, flags, message):
    (tmp_path / "empty").write_text("\n")
    command = [QUORATE, "grpc-proxy", "start", f"--listen-addr={HOST}:{new_port()}"]
    command += [
        f"--endpoints={HOST}:{new_port()}",
        *flags.format(folder=tmp_path, host=HOST).split(),
    ]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert result.returncode != 0
    assert message in result.stderr
    assert "secret" not in result.stderr
