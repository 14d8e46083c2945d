"""`quorate top`, `quorate usage` and the log of slow requests."""

import base64
import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import grpc
import pytest

from e2e.process import hangs
from e2e.process.clients import Gateway, Refused, leader_of, open_channel
from e2e.process.commands import ODD, ROOT, quorate
from e2e.process.members import HOST, QUORATE, initial_cluster, new_port
from e2e.process.proxies import PASSWORD, Proxy, enable_auth_for_proxy, metric
from e2e.process.rpc import Connection, encode_request, path_of
from e2e.relay import Relay
from e2e.waiting import wait_for

PHASES = ["queue", "quorum", "disk", "apply", "sending"]


def top(member, *arguments):
    return json.loads(quorate(member, "top", "-w", "json", *arguments))


def rows(report, field="requests"):
    return {row["name"]: row[field] for row in report["rows"]}


def put_as(server, user, keys, value=b"v"):
    with Connection(server) as connection:
        token = connection.login(user, PASSWORD)
        for key in keys:
            connection.call("KV/Put", {"key": key.encode(), "value": value}, token)


def slow_lines(member, method):
    return re.findall(rf"slow request method={method} .*", member.log())


def longest_phase(line):
    return max(PHASES, key=lambda phase: float(re.search(rf" {phase}_ms=(\S+)", line)[1]))


@contextmanager
def unread_channel(member):
    """A gRPC channel that takes little more than its user has read."""
    settings = [("grpc.http2.bdp_probe", 0), ("grpc.max_receive_message_length", -1)]
    with open_channel(member.host, member.client_port, None, settings) as channel:
        yield channel


def test_top_adds_up_all_members_and_names_the_one_that_is_missing(cluster):
    members = cluster.start(3)
    enable_auth_for_proxy(members[0])
    for member in members:
        put_as(member, "alice", [f"app/jobs/{n}/state" for n in range(30)])
    put_as(members[1], "bob", ["archive/large"], b"v" * 500_000)
    for _ in range(4):
        with pytest.raises(Refused, match="permission denied"):
            put_as(members[2], "eve", ["forbidden/key"])

    # A login counts too.
    users = top(members[0], ROOT)
    assert (users["members"], users["leftOut"]) == (["m1", "m2", "m3"], {})
    assert users["rows"][0]["name"] == "alice"
    assert [rows(users)[user] for user in ("alice", "bob", "eve")] == [93, 2, 8]
    assert rows(top(members[0], ROOT, "--sort=refused", "--limit=1"), "refused") == {"eve": 4}
    largest = top(members[0], ROOT, "--sort=bytes")["rows"][0]
    assert (largest["name"], largest["receivedBytes"] // 1000) == ("bob", 500)
    prefixes = top(members[0], ROOT, "--by=prefix", "--limit=2")
    assert rows(prefixes) == {"app/jobs/": 90, "forbidden/": 4}

    members[2].kill()
    text = wait_for("a login", lambda: quorate(members[0], "top", ROOT), ignoring=(AssertionError,))
    assert re.match(r"The last \d+ s, on 2 of 3 members\nLeft out: m3: ", text)
    assert re.search(r"^62 .* alice$", text, re.MULTILINE)


def test_top_covers_a_learner_and_outlasts_a_restart(cluster):
    (voter,) = cluster.start(1)
    learner = cluster.new_member()
    Gateway(voter).post("cluster/member/add", peerURLs=[learner.peer_url], isLearner=True)
    assert list(top(voter)["leftOut"].values()) == ["it has not started"]
    learner.flags += [initial_cluster([voter, learner]), "--initial-cluster-state=existing"]
    learner.start()
    learner.wait_healthy()
    enable_auth_for_proxy(voter)
    assert top(voter, ROOT)["members"] == ["m1", "m2"]

    command = [QUORATE, "top", "--watch", "-w", "json", ROOT, f"--endpoints={voter.client_url}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watch:
        try:
            assert json.loads(watch.stdout.readline())["members"] == ["m1", "m2"]
            voter.kill()
            assert watch.stderr.readline().startswith(b"will try again")
            voter.start()
            assert json.loads(watch.stdout.readline())["members"]
        finally:
            watch.kill()


def test_output_that_cannot_be_written_is_a_failure(cluster):
    (member,) = cluster.start(1)
    for words in (["top"], ["usage"], ["follow", "status"]):
        with Path("/dev/full").open("wb") as full:
            command = [QUORATE, *words, f"--endpoints={member.client_url}"]
            done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
        assert (done.returncode, "cannot write the output" in done.stderr) == (1, True)


def test_a_call_through_the_proxy_counts_for_its_caller(cluster):
    (member,) = cluster.start(1)
    proxy = Proxy([member], *enable_auth_for_proxy(member))
    put_as(proxy, "alice", ["a"] * 20)
    assert rows(top(member, ROOT))["alice"] == 21
    clients = rows(top(member, ROOT, "--by=client"))
    assert [n for name, n in clients.items() if re.fullmatch(r"127\S+ via 127\S+", name)] == [21]
    assert "not etcd or a proxy" in quorate(proxy, "top", ROOT, code=1)


def test_only_root_may_ask_and_a_failed_login_blames_no_user(cluster):
    (member,) = cluster.start(1)
    enable_auth_for_proxy(member)
    for command in ("top", "usage"):
        assert "permission denied" in quorate(member, command, f"--user=bob:{PASSWORD}", code=1)
        assert "user name is empty" in quorate(member, command, code=1)
    assert "authentication failed" in quorate(member, "top", "--user=alice:wrong", code=1)
    refused = rows(top(member, ROOT), "refused")
    assert (refused[""], refused.get("alice")) == (1, None)


def test_both_commands_work_with_a_certificate_and_without_a_quorum(tls_cluster):
    survivor, *others = tls_cluster.start(3)
    pair = tls_cluster.client_ca.issue("root")
    root = [f"--cacert={tls_cluster.client_ca.cert}", f"--cert={pair.cert}", f"--key={pair.key}"]
    Gateway(survivor, cert=tls_cluster.client_ca.issue("carol")).put("a/b", "value")
    assert len(top(survivor, *root)["members"]) == 3
    for member in others:
        member.kill()
    report = top(survivor, *root)
    assert (rows(report), list(report["leftOut"])) == ({"carol": 1}, ["m2", "m3"])
    assert json.loads(quorate(survivor, "usage", "-w", "json", *root))["total"]["keys"] == 1


def test_a_watcher_that_does_not_read_is_named(cluster):
    (member,) = cluster.start(1)
    enable_auth_for_proxy(member)
    create = encode_request("Watch/Watch", {"create_request": {"key": b"a/", "range_end": b"a0"}})
    with unread_channel(member) as channel, Connection(member) as connection:
        token = connection.login("bob", PASSWORD)
        watch = channel.stream_stream(path_of("Watch/Watch"))
        stream = watch(iter([create]), metadata=[("token", token)])
        next(stream)

        def slow_watchers():
            put_as(member, "alice", ["a/key"] * 10, b"v" * 200_000)
            return [each for each in top(member, ROOT)["slowWatchers"] if each["revisionsBehind"]]

        (slow,) = wait_for("the watcher to fall behind", slow_watchers)
        assert [slow[field] for field in ("user", "key", "rangeEnd")] == ["bob", "a/", "a0"]
        assert re.search(
            r"Slow watchers: 1\n.*\n\d+ +m1 +bob .* a/ to a0", quorate(member, "top", ROOT)
        )
        stream.cancel()
        with pytest.raises(grpc.RpcError):
            list(stream)


def test_usage_names_what_has_filled_the_quota(cluster):
    cluster.flags.append("--quota-backend-bytes=4000000")
    (member,) = cluster.start(1)
    gateway = Gateway(member)
    with Connection(member) as connection:
        for first in range(0, 5000, 100):
            puts = [{"request_put": {"key": b"/pods/%d" % (first + n)}} for n in range(100)]
            connection.call("KV/Txn", {"success": puts})
    with pytest.raises(Refused, match="space exceeded"):
        for _ in range(100):
            gateway.put("/tenants/b/state", "v" * 100_000)

    usage = json.loads(quorate(member, "usage", "-w", "json"))
    filler, pods = usage["prefixes"]
    assert (filler["name"], filler["keys"], filler["liveBytes"] // 1000) == ("/tenants/b/", 1, 100)
    assert (pods["name"], pods["keys"], pods["historyBytes"]) == ("/pods/", 5000, 0)
    # The rest is the alarm.
    assert (
        0 < usage["usedBytes"] - sum(usage["total"][f"{k}Bytes"] for k in ("live", "history")) < 99
    )
    assert 0 < usage["quotaBytes"] - usage["usedBytes"] < 101_000
    assert [key["name"] for key in usage["mostRewrittenKeys"]] == ["/tenants/b/state"]
    assert re.search(r"^1111 .* /pods/1$", quorate(member, "usage", "/pods/1"), re.MULTILINE)
    assert "--depth" in quorate(member, "usage", "--depth=99", code=2)

    gateway.post("kv/compaction", revision=usage["revision"], physical=True)
    assert json.loads(quorate(member, "usage", "-w", "json"))["total"]["historyBytes"] == 0


@pytest.mark.parametrize("log_format", ["console", "json"])
def test_odd_keys_and_names_stay_text(cluster, log_format):
    cluster.flags += ["--warning-unary-request-duration=1ns", f"--log-format={log_format}"]
    (member,) = cluster.start(1)
    with Connection(member) as connection:
        for user in ("root", ODD):
            connection.call("Auth/UserAdd", {"name": user, "password": PASSWORD})
            connection.call("Auth/UserGrantRole", {"user": user, "role": "root"})
        connection.call("Auth/AuthEnable")
        token = connection.login(ODD, PASSWORD)

        def is_logged():
            for key in (f"{ODD}/key".encode(), b"\xff\xfe/key"):
                connection.call("KV/Put", {"key": key, "value": b"a secret value"}, token)
            return "xff" in member.log()

        wait_for("the lines", is_logged)

    texts = [
        quorate(member, *words, ROOT) for words in (["top"], ["top", "--by=prefix"], ["usage"])
    ]
    for text in [*texts, member.log()]:
        assert "x1b[2J" in text
        assert not re.search("[\x1b\u009b\u202e]|secret value", text)
    assert "2J" not in member.probe("/metrics")[1]
    assert ODD in rows(top(member, ROOT))
    usage = json.loads(quorate(member, "usage", "-w", "json", ROOT))
    assert {each.get("nameBase64", each["name"]) for each in usage["prefixes"]} == {
        f"{ODD}/",
        base64.b64encode(b"\xff\xfe/").decode(),
    }


def put_during(member, trouble):
    """A put that waits for over half a second, until the trouble ends."""
    with ThreadPoolExecutor() as pool:
        with trouble:
            put = pool.submit(Gateway(member).put, "private/key", "value")
            wait_for("the proposal", lambda: metric(member, "etcd_server_proposals_pending") > 0)
            time.sleep(0.6)
        put.result()
    return wait_for("its line", lambda: slow_lines(member, "KV/Put"))[-1]


def test_a_slow_disk_is_blamed_and_by_default_only_root_learns_the_key(cluster):
    member = cluster.new_member()
    member.start(**hangs.hang_variables(member))
    member.wait_healthy()
    line = put_during(member, hangs.hung(member))
    assert longest_phase(line) == "disk"
    assert line.endswith("user=hidden key=hidden range_end=hidden")
    assert "private" not in member.log()
    assert top(member)["slowRequests"][0]["key"] == "private/key"
    assert metric(member, "quorate_slow_requests_total") >= 1


def test_slow_peers_are_blamed_and_a_threshold_puts_the_key_into_the_log(cluster):
    cluster.flags += ["--election-timeout=3000", "--warning-unary-request-duration=500ms"]
    members = cluster.start(3)
    leader = leader_of(members)

    @contextmanager
    def followers_paused():
        with ExitStack() as stack:
            for follower in set(members) - {leader}:
                stack.enter_context(follower.paused())
            yield

    line = put_during(leader, followers_paused())
    assert longest_phase(line) == "quorum"
    assert 'key="private/key"' in line
    assert re.search(rf'new leader leader=\w+ term=\d+ name="{leader.name}"', members[0].log())


def test_a_slow_link_is_blamed_and_only_what_was_sent_counts(cluster):
    (member,) = cluster.start(1)
    for number in range(24):
        Gateway(member).put(f"large/{number}", "v" * 1_000_000)
    port = new_port()
    # The response is several windows of HTTP/2, and each takes a round trip.
    with (
        Relay((HOST, port), (member.host, member.client_port), delay=2),
        Connection(member, port) as connection,
        ThreadPoolExecutor() as pool,
    ):
        pool.submit(connection.call, "KV/Range", {"key": b"large/", "range_end": b"large0"})
        wait_for("the response", lambda: rows(top(member, "--by=prefix"))["large/"] == 25)
        time.sleep(1)
        connection.__exit__()
    (line,) = wait_for("its line", lambda: slow_lines(member, "KV/Range"))
    assert (longest_phase(line), "status=Canceled" in line) == ("sending", True)
    sent = rows(top(member, "--by=prefix"), "sentBytes")["large/"]
    assert 0 < int(re.search(r"response_bytes=(\d+)", line)[1]) < sent < 24_000_000
