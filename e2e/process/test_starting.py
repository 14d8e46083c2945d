"""What systemd, installers and scripts that were made for etcd expect of a start."""

import os
import signal
import socket
import uuid

import pytest

from e2e.process.clients import TIMEOUT, Gateway, b64
from e2e.process.members import initial_cluster
from e2e.process.proxies import Proxy
from e2e.waiting import wait_for


@pytest.fixture(params=["path", "abstract"])
def systemd(request, tmp_path, monkeypatch):
    """The socket of a unit with Type=notify, for each program that the test starts."""
    monkeypatch.chdir(tmp_path)
    name = "/proc/self/cwd/notify" if request.param == "path" else f"@quorate-{uuid.uuid4()}"
    monkeypatch.setenv("NOTIFY_SOCKET", name)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(name.replace("@", "\0"))
        manager.settimeout(TIMEOUT)
        yield manager


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def create(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")


def test_systemd_is_told_once_there_is_a_quorum_and_not_before(cluster, systemd):
    first, second = members = [cluster.new_member(), cluster.new_member()]
    cluster.flags.append(initial_cluster(members))
    first.start()
    wait_for("the start", lambda: "member starting" in first.log())
    first.wait_for_probe("/livez")
    systemd.setblocking(False)
    with pytest.raises(BlockingIOError):
        systemd.recv(100)

    systemd.settimeout(TIMEOUT)
    second.start()
    assert [systemd.recv(100) for _ in members] == [b"READY=1"] * 2
    for member in members:
        Gateway(member).post("kv/put", key=b64("k"))
        wait_for("etcd's words", lambda m=member: "ready to serve client requests" in m.log())

    proxy = Proxy(members)
    assert systemd.recv(100) == b"READY=1"
    wait_for("etcd's words", lambda: "started gRPC proxy" in proxy.log())


def test_a_member_that_awaits_its_bootstrap_is_ready_for_that_call(tls_cluster, systemd):
    member = tls_cluster.new_member()
    member.flags += [
        "--await-bootstrap",
        f"--listen-admin-urls=https://{member.host}:{member.admin_port}",
    ]
    member.start()
    assert systemd.recv(100) == b"READY=1"
    socket.create_connection((member.host, member.admin_port)).close()


def test_a_member_serves_although_systemds_socket_is_gone(cluster, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", "/nowhere/notify")
    (member,) = cluster.start(1)
    wait_for("a warning", lambda: "cannot notify systemd" in member.log())


def test_signals_that_etcd_ignores_stop_neither_a_member_nor_a_proxy(cluster):
    (member,) = cluster.start(1)
    proxy = Proxy([member], f"--endpoints={member.client_url}/")
    for server in (proxy, member):
        for ignored in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM):
            os.kill(server.pid, ignored)
        Gateway(server).put("a", "1")
        assert server.stop() == 0


def test_other_files_in_the_data_directory_are_left_alone(cluster):
    member = cluster.new_member()
    create(member.data_dir, [".bashrc", "config", "lock", ".snapshot/hourly/identity", "a/wal/b"])
    before = files_in(member.data_dir)
    member.flags.append(initial_cluster([member]))
    for revision in ("2", "3"):
        member.start()
        member.wait_healthy()
        assert Gateway(member).post("kv/put", key=b64("k"))["header"]["revision"] == revision
        assert member.stop() == 0
    assert before.items() <= files_in(member.data_dir).items()


# A file stands for a folder that cannot be listed, since root can list any.
@pytest.mark.parametrize("left", ["unfinished-restore/lock", "unfinished-restore"])
def test_a_first_start_does_not_take_the_place_of_a_restore_that_was_killed(cluster, left):
    member = cluster.new_member()
    create(cluster.folder, [f"{member.name}.{left}"])
    member.start()
    assert member.wait_for_exit() != 0
    assert "has not finished" in member.log()
    assert not member.data_dir.exists()


@pytest.mark.parametrize(
    "names, words",
    [
        (["member/snap/db"], "is a data directory of etcd"),
        (["snap/db", "wal/0.wal"], "holds wal, which a member would overwrite"),
        (["state"], "holds state, which"),
        (["scratch/notes"], "holds scratch, which"),
        (["reserve"], "holds reserve, which"),
        (["unfinished-restore/lock"], "has not finished"),
        (["unfinished-restore"], "has not finished"),
        (["data/identity", "data/wal/mark"], "data is a data directory; set --data-dir to that"),
    ],
)
def test_a_first_start_neither_overwrites_nor_hides_data(cluster, names, words):
    member = cluster.new_member()
    create(member.data_dir, [".bashrc", *names])
    before = files_in(member.data_dir)
    member.flags.append(initial_cluster([member]))
    member.start()
    assert member.wait_for_exit() != 0
    assert words in member.log()
    assert files_in(member.data_dir) == before
