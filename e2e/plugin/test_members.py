"""status, top, usage, etcdctl and report, on real members."""

import base64
import json
import os
import re
import secrets
import tarfile
from functools import partial
from urllib.parse import urlsplit

import pytest
import yaml

from e2e.plugin.stage import DEGRADED, LABELS, NOT_SERVING, WAIT_TIMEOUT, terminal
from e2e.process.clients import Gateway, Refused, etcdctl, leader_of
from e2e.process.commands import quorate_json
from e2e.process.conftest import CHEAP_PASSWORDS
from e2e.process.members import HOST, Cluster, Member, new_port
from e2e.relay import Relay
from e2e.waiting import wait_for

PASSWORD = secrets.token_hex()


class Demo(Cluster):
    """Members as the operator names and certifies them, with their pods and Secrets."""

    def __init__(self, stage, tls):
        super().__init__(stage.folder / "members", tls=tls, flags=[CHEAP_PASSWORDS])
        self.stage = stage
        root = {"username": "root", "password": PASSWORD}
        if tls:
            self.flags += [f"--trusted-ca-file={self.client_ca.cert}", "--client-cert-optional"]
            pair = self.client_ca.issue("root")
            root |= read({"ca.crt": self.client_ca.cert, "tls.crt": pair.cert, "tls.key": pair.key})
        stage.create_secret("demo-root", root)
        stage.create_cluster(tls={"enabled": tls})

    def new_member(self):
        member = Member(self, f"demo-{len(self.members) + 1}")
        self.members.append(member)
        container = {"name": "quorate", "image": "localhost/quorate"}
        self.create_pod(member.name, {"containers": [container], "nodeName": "node1"})
        self.stage.route(member.name, 2379, f"{HOST}:{member.client_port}")
        if self.tls:
            pair = self.peer_ca.issue(member.name, [f"DNS:{member.name}.peers", f"IP:{HOST}"])
            member.flags += [f"--peer-cert-file={pair.cert}", f"--peer-key-file={pair.key}"]
            member.flags.append(f"--listen-admin-urls=https://{HOST}:{member.admin_port}")
            files = {"peer-ca.crt": self.peer_ca.cert, "peer.crt": pair.cert, "peer.key": pair.key}
            self.stage.create_secret(f"{member.name}-tls", read(files))
            self.stage.route(member.name, 2382, f"{HOST}:{member.admin_port}")
        return member

    def create_pod(self, name, spec, **metadata):
        pod = {"metadata": {"name": name, "labels": LABELS} | metadata, "spec": spec}
        self.stage.api.create("pods", pod, self.stage.namespace)
        self.stage.set_status("pods", name, phase="Running")

    def bootstrap(self, size):
        members = self.start(size)
        first = members[0]
        self.id = f"{int(Gateway(first).status()['header']['cluster_id']):x}"
        self.leader = leader_of(members)
        self.stage.set_status("quorateclusters", "demo", clusterID=self.id, leader=self.leader.name)
        etcdctl(first, "user", "add", f"root:{PASSWORD}")
        etcdctl(first, "auth", "enable")


def read(files):
    return {key: path.read_text() for key, path in files.items()}


@pytest.fixture
def demo(stage):
    with Demo(stage, tls=True) as demo:
        yield demo


def by_name(status):
    return {member["name"]: member for member in status["members"]}


def test_top_and_usage_ask_the_members_that_are_left(stage, demo):
    demo.bootstrap(3)
    for member in demo.members:
        etcdctl(member, "put", f"/shop/{member.name}", "value", user=f"root:{PASSWORD}")
    top = json.loads(stage.output("top", "--by=prefix", "-o", "json"))
    assert [(row["name"], row["requests"]) for row in top["rows"]] == [("/shop/", 3)]

    demo.members[0].kill()
    watch = stage.plugin("top", "demo", "--watch")
    wait_for("two rounds", lambda: watch.out.count("Left out: demo-1") >= 2, WAIT_TIMEOUT)
    watch.press_ctrl_c()
    assert watch.code == 130
    assert re.search(r"^3 .* /shop/$", stage.output("usage"), re.MULTILINE)
    usage = json.loads(stage.output("usage", "demo", "/shop/demo-2", "-o", "json"))
    assert usage["total"]["keys"] == 1

    for member in demo.members:
        member.kill()
    for command in ("top", "usage"):
        assert "no member of demo serves" in stage.refusal(command)


def test_a_watch_outlives_the_api_server_and_stays_in_its_context(plane, stage, demo):
    demo.bootstrap(1)
    config = yaml.safe_load((plane.folder / "kubeconfig").read_text())
    server = urlsplit(config["clusters"][0]["cluster"]["server"])
    port = new_port()
    relay = partial(Relay, (HOST, port), (server.hostname, server.port))
    with relay():
        watch = stage.plugin("top", "demo", "--watch", f"--server=https://{HOST}:{port}")
        wait_for("a round", lambda: watch.out, WAIT_TIMEOUT)
    watch.wait_until_it_says("will try again")
    shown = watch.out
    with relay():
        wait_for("another round", lambda: watch.out != shown, WAIT_TIMEOUT)
    # Without the flag, a later port-forward would follow `kubectl config use-context`.
    assert "--context=local" in (stage.folder / "routes/asked").read_text().split()


def test_log_undelete_and_quota(stage, demo):
    demo.bootstrap(3)
    for words in (["put", "--", "-key", "value"], ["del", "--", "-key"]):
        etcdctl(demo.members[0], f"--user=root:{PASSWORD}", *words)
    for archive in (["--archive="], ["--archive"]):
        refused = stage.refusal(
            "undelete", "demo", "--revision=2", *archive, "--dry-run", "--", "-key"
        )
        assert re.search("--archive (is empty|.* is not a URL)", refused)
    assert "Restored: 1" in stage.output("undelete", "demo", "--revision=2", "--", "-key")
    log = stage.output("log", "demo", "--prefix", "--", "-")
    assert re.findall(r"Z +(\S+) +(\w+)", log) == [
        ("(admin)", "create"),
        ("root", "delete"),
        ("root", "create"),
    ]
    stage.output("quota", "set", "demo", "--prefix=-", "--bytes=1Mi")
    (quota,) = json.loads(stage.output("quota", "list", "-o", "json"))["quotas"]
    assert (quota["prefix"], quota["bytes"]) == ("-", 1 << 20)
    assert "no quotas" in stage.output("quota", "delete", "--prefix=-")


def test_a_member_from_before_a_recovery_gets_no_command(stage, demo):
    (old,) = demo.start(1)
    for number in range(20):
        etcdctl(old, "put", "old", str(number))
    demo.bootstrap(1)
    stage.output("quota", "set", "demo", "--prefix=new", "--bytes=1Mi")
    assert quorate_json(old, "quota", "list", f"--cacert={demo.client_ca.cert}")["quotas"] == []


def test_a_standby_does_not_compact_its_source(stage, demo, tmp_path):
    with Cluster(tmp_path / "source", flags=[CHEAP_PASSWORDS]) as other:
        (source,) = other.start(1)
        for value in "123":
            etcdctl(source, "put", "key", value)
        demo.flags.append(f"--follow-endpoints={source.client_url}")
        with source.paused():
            (standby,) = demo.start(1)
            assert "is a standby" in stage.refusal("compact", "demo", "--yes")
        wait_for("the copy", lambda: Gateway(standby).get("key"), ignoring=(Refused,))
        assert "is a standby" in stage.refusal("compact", "demo", "--yes")
        assert etcdctl(source, "get", "key", "--rev=2", "--print-value-only").strip() == "1"


def test_status_and_etcdctl_work_until_the_last_member_is_gone(stage, demo):
    demo.bootstrap(3)
    assert stage.output("etcdctl", "--", "put", "a key", "$HOME; --help") == "OK\n"
    watch = stage.plugin("status", "--watch", "-o", "json", "--member-timeout=60s")

    def await_status(what, holds):
        def newest():
            lines = watch.out.split("\n")[:-1]
            return lines and holds(status := json.loads(lines[-1])) and status

        return wait_for(what, newest, WAIT_TIMEOUT)

    def whole(status):
        views = [(m.get("revision"), m.get("lag"), m.get("leader")) for m in status["members"]]
        healthy = status["health"]["verdict"] == "Healthy"
        return healthy and views == [(2, 0, status["leader"])] * 3

    status = await_status("three equal views", whole)
    assert {(m["clusterID"], *m["voters"]) for m in status["members"]} == {
        (demo.id, "demo-1", "demo-2", "demo-3")
    }
    assert sorted(m["role"] for m in status["members"]) == ["leader", "voter", "voter"]

    assert "Healthy, with 3 of 3 voters healthy" in stage.output("status")

    # The status of the resource stays Healthy throughout, as if the operator were down.
    survivor, *others = demo.members
    for member in others:
        member.kill()
    status = await_status("no leader", lambda s: not any("leader" in m for m in s["members"]))
    assert ["error" in member for member in status["members"]] == [False, True, True]
    text = stage.status(code=NOT_SERVING)
    assert re.search(r"^Health +NoQuorum, with 0 of 3 voters healthy", text, re.MULTILINE)
    assert "its last report is stale" in text
    assert "Healthy" not in text
    assert (status["health"]["verdict"], status["statusIsStale"]) == ("NoQuorum", True)
    assert "created" in stage.output("recover", "demo", "--yes", "--wait=false")
    assert "none among the members that answer (1 of 3)" in text
    assert re.search(r"^State +serving +no answer +no answer$", text, re.MULTILINE)
    assert re.search(r"^Revision +2 +- +-$", stage.status("-v", code=NOT_SERVING), re.MULTILINE)
    read_locally = ("--member", survivor.name, "--", "get", "a key", "--consistency=s")
    assert stage.output("etcdctl", *read_locally) == "a key\n$HOME; --help\n"

    for member in others:
        member.start()
    status = await_status("the members to return", whole)
    lost = [{"type": "Available", "status": "False"}]
    stage.set_status("quorateclusters", "demo", phase="QuorumLost", conditions=lost)
    assert "has a quorum" in stage.refusal("recover", "demo", "--yes")
    assert "its last report is stale" in stage.output("status")

    next(each for each in demo.members if each.name != status["leader"]).kill()
    assert "Degraded, with 2 of 3 voters healthy" in stage.status(code=DEGRADED)
    watch.press_ctrl_c()
    assert (watch.code, watch.err, watch.descendants()) == (130, "", [])


def test_status_says_why_a_member_cannot_be_asked(stage, demo):
    demo.bootstrap(1)
    for _ in range(4):
        demo.new_member()
    # With no kubelet, it stays Terminating.
    stage.api.delete("pods", "demo-5", stage.namespace)
    stage.api.delete("pods", "demo-2", stage.namespace, gracePeriodSeconds="0")
    (stage.folder / "routes/demo-3:2382").unlink()
    stage.api.delete("secrets", "demo-4-tls", stage.namespace)
    members = by_name(json.loads(stage.status("-o", "json", "--member-timeout=5s", code=DEGRADED)))
    assert "demo-5" not in members
    assert members["demo-1"]["role"] == "leader"
    assert members["demo-2"]["error"] == "it has no pod"
    assert "its node may be down" in members["demo-3"]["error"]
    assert '"demo-4-tls" not found' in members["demo-4"]["error"]


def test_a_watch_redraws_a_terminal_and_ends_with_its_reader(stage):
    stage.create_cluster()
    with terminal() as (screen, stdout):
        stage.plugin("status", "--watch", stdout=stdout)
        shown = b""
        while shown.count(b"\x1b[H\x1b[J") < 2:
            shown += os.read(screen, 4096)
        assert b"Unknown: no member answers" in shown

    reader, stdout = os.pipe()
    os.close(reader)
    run = stage.plugin("status", "--watch", stdout=stdout)
    os.close(stdout)
    assert (run.code, run.err, run.descendants()) == (130, "", [])


def test_etcdctl_logs_in_without_tls_and_passes_on_input_and_exit_codes(stage):
    with Demo(stage, tls=False) as demo:
        demo.bootstrap(1)
        stale = {"ETCDCTL_USER": "other:cluster", "ETCDCTL_CACERT": "/nowhere"}
        (stage.folder / "value").write_text("from stdin")
        with (stage.folder / "value").open() as value:
            assert (
                stage.output("etcdctl", "demo", "--", "put", "k", stdin=value, env=stale) == "OK\n"
            )
        assert stage.output("etcdctl", "--", "get", "k", "--print-value-only") == "from stdin\n"

        stage.output("etcdctl", "--", "user", "add", "guest:guest")
        stage.create_secret("guest", {"username": "guest\n", "password": "\ufeffguest\r\n"})
        for as_guest in (["--secret=guest", "--"], ["--", "--user=guest:guest"]):
            assert "permission denied" in stage.refusal("etcdctl", *as_guest, "get", "k")
        assert "needs 1 argument" in stage.refusal("etcdctl", "--", "put", code=128)
        assert "etcdctl demo -- get key" in stage.refusal("etcdctl", "get", "k", code=2)


def test_ctrl_c_lets_etcdctl_release_its_lock(stage, demo):
    demo.bootstrap(1)
    run = stage.plugin("etcdctl", "--", "lock", "door")
    wait_for("the lock", lambda: run.out, WAIT_TIMEOUT)
    for pid in run.descendants():
        with open(f"/proc/{pid}/cmdline") as file:
            assert PASSWORD not in file.read()
    run.press_ctrl_c()
    assert (run.code, run.descendants()) == (130, [])
    assert stage.output("etcdctl", "--", "get", "--prefix", "door") == ""


def test_a_report_has_the_facts_and_no_secret(stage, demo):
    demo.bootstrap(1)
    hidden = secrets.token_hex()
    stage.output("etcdctl", "--", "put", hidden, hidden)
    own = {"name": "quorate", "image": "q", "env": [{"name": "TOKEN", "value": hidden}]}
    sidecar = {"name": "agent", "image": "agent", "args": [f"--token={hidden}"]}
    demo.create_pod("demo-2", {"containers": [sidecar, own]}, annotations={"vault/token": hidden})
    edit = {
        "metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": hidden}}
    }
    stage.api.patch("quorateclusters", "demo", edit, stage.namespace)
    stage.api.patch("secrets", "demo-root", edit, stage.namespace)
    failure = {"type": "Ready", "status": "False", "message": f"https://me:{hidden}@s3.test failed"}
    stage.set_status("quorateclusters", "demo", conditions=[failure])
    running = {"name": "quorate", "image": "q", "imageID": "", "ready": True, "restartCount": 0}
    stage.set_status("pods", "demo-1", containerStatuses=[running])

    path = stage.folder / stage.output("report").strip()
    with tarfile.open(path) as tar:
        files = {
            each.name.partition("/")[2]: tar.extractfile(each).read().decode()
            for each in tar
            if each.isfile()
        }
    assert by_name(json.loads(files["status.json"]))["demo-1"]["revision"] == 2
    assert "https://REDACTED@s3.test failed" in files["status.txt"]
    assert len(json.loads(files["pods.json"])) == 2
    assert '"demo-1.peers"' in files["secrets.json"]
    assert "demo-1.log: GET" in files["missing.txt"], "its node does not exist"

    everything = "".join(files.values())
    assert hidden not in everything
    for secret in stage.api.list("secrets", stage.namespace):
        for key, value in secret["data"].items():
            plain = max(base64.b64decode(value).decode().splitlines(), key=len)
            assert key == "username" or (value not in everything and plain not in everything)

    before = path.read_bytes()
    assert "File exists" in stage.refusal("report", "--file", str(path))
    assert path.read_bytes() == before


def test_compact_drops_the_history(stage, demo):
    demo.bootstrap(1)
    for value in "abc":
        stage.output("etcdctl", "demo", "--", "put", "key", value)
    assert "before revision 4 is dropped" in stage.refusal("compact", "demo")
    assert stage.output("compact", "demo", "--revision=3", "--yes") == "compacted revision 3\n"
    assert stage.output("etcdctl", "demo", "--", "get", "key", "--rev=3") == "key\nb\n"
    assert stage.output("compact", "demo", "--yes") == "compacted revision 4\n"
    assert "compacted" in stage.refusal("etcdctl", "demo", "--", "get", "key", "--rev=3")


def test_status_does_not_wait_for_a_node_that_is_known_to_be_down(stage, demo):
    demo.bootstrap(3)
    silent = next(each for each in demo.members if each is not demo.leader)
    (stage.folder / f"routes/{silent.name}:2382").unlink()
    conditions = [
        {"type": "Ready", "status": "False"},
        {"type": "ContainersReady", "status": "True"},
    ]
    stage.set_status("pods", silent.name, conditions=conditions)
    text = stage.status("--member-timeout=1h", code=DEGRADED)
    assert "its node may be down" in text and "Term" not in text and "\nSize " in text
