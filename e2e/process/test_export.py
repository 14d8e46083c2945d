"""`quorate snapshot save --data-dir` exports a stopped member, and changes nothing of it."""

import json
import os
import signal
import subprocess

import pytest

from e2e.process.clients import Gateway, b64, etcdctl, leader_of
from e2e.process.damage import flip
from e2e.process.managed import CLUSTER_ID, Managed
from e2e.process.members import QUORATE, initial_cluster

EVERYTHING = {"key": b64("\0"), "range_end": b64("\0")}


def snapshot(*arguments):
    command = [QUORATE, "snapshot", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def fingerprint(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in [folder, *folder.rglob("*")]
    }


def save(member, file, *flags):
    before = fingerprint(member.data_dir)
    result = snapshot("save", "--data-dir", member.data_dir, file, *flags)
    assert fingerprint(member.data_dir) == before
    assert not list(file.parent.glob("*.unfinished*"))
    return result


def restore(file, cluster):
    member = cluster.new_member()
    flags = [f"--name={member.name}", f"--initial-advertise-peer-urls={member.peer_url}"]
    flags += [f"--data-dir={member.data_dir}", initial_cluster([member])]
    result = snapshot("restore", file, *flags)
    assert result.returncode == 0, result.stderr
    member.start()
    member.wait_healthy()
    return Gateway(member)


def content(client):
    reply = client.post("kv/range", **EVERYTHING)
    return reply["header"]["revision"], reply["kvs"]


@pytest.fixture
def member(cluster):
    """A running member. The keys "old" and "gone" are in its state, later writes only in its
    log."""
    (member,) = cluster.start(1)
    Gateway(member).put("old", "1")
    Gateway(member).put("gone", "1")
    assert member.stop() == 0
    member.start()
    member.wait_healthy()
    client = Gateway(member)
    client.post("kv/deleterange", key=b64("gone"))
    for number in range(10):
        client.put(f"new{number}", "x" * 10_000)
    return member


def test_a_killed_member_is_saved_with_all_of_its_log(member, spare, tmp_path):
    expected, file = content(Gateway(member)), tmp_path / "saved.db"
    member.kill()
    result = save(member, file)
    assert result.returncode == 0, result.stderr
    assert f"Saved revision {expected[0]} " in result.stdout
    assert json.loads(snapshot("status", file, "-w", "json").stdout)["totalKey"] == 11
    assert content(restore(file, spare)) == expected


def test_a_fenced_member_is_saved(tls_cluster, spare, tmp_path):
    managed = Managed(tls_cluster)
    managed.bootstrap()
    Gateway(managed.member).put("key", "precious")
    managed.call("Fence", cluster_id=CLUSTER_ID)
    managed.member.kill()
    assert "was fenced" in save(managed.member, tmp_path / "saved.db").stdout
    assert restore(tmp_path / "saved.db", spare).get("key") == "precious"


@pytest.mark.parametrize(("folder", "step"), [("installed", 1), ("moving", 1), ("moving", 2)])
def test_a_state_whose_install_was_cut_short_is_saved(member, spare, tmp_path, folder, step):
    expected, state = content(Gateway(member)), member.data_dir / "state"
    assert member.stop() == 0
    files = sorted(path for path in state.iterdir() if path.is_file())
    (state / folder).mkdir()
    for path in files[::step]:
        path.rename(state / folder / path.name)
    result = save(member, tmp_path / "saved.db")
    assert result.returncode == 0, result.stderr
    assert content(restore(tmp_path / "saved.db", spare)) == expected


def test_a_removed_member_is_saved(cluster, spare, tmp_path):
    members = cluster.start(3)
    leader = leader_of(members)
    removed = next(each for each in members if each is not leader)
    Gateway(removed).put("key", "precious")
    etcdctl(leader, "member", "remove", f"{Gateway(removed).id():x}")
    removed.wait_for_exit()
    assert "rejected by its cluster" in save(removed, tmp_path / "saved.db").stdout
    assert restore(tmp_path / "saved.db", spare).get("key") == "precious"


@pytest.mark.parametrize(
    ("pattern", "offset", "survives"), [("wal/*.wal", 55_000, "new0"), ("identity", 12, "old")]
)
def test_a_damaged_log_is_saved_only_on_request(member, spare, tmp_path, pattern, offset, survives):
    member.stop(signal.SIGKILL)
    damaged, file = min(member.data_dir.glob(pattern)), tmp_path / "saved.db"
    flip(damaged, offset)
    refusal = save(member, file)
    assert refusal.returncode == 1
    assert damaged.name in refusal.stderr
    assert "--allow-partial" in refusal.stderr
    assert not file.exists()

    result = save(member, file, "--allow-partial")
    assert result.returncode == 0, result.stderr
    restored = restore(file, spare)
    assert "PARTIAL" in result.stdout
    assert f"Any write after revision {content(restored)[0]} " in result.stdout
    assert restored.get(survives) is not None
    assert restored.get("new9") is None


def test_a_log_that_has_lost_its_tail_is_saved_only_on_request(member, tmp_path):
    member.kill()
    os.truncate(min(member.data_dir.glob("wal/*.wal")), 55_000)
    refusal = save(member, tmp_path / "saved.db")
    assert (refusal.returncode, "has lost its tail" in refusal.stderr) == (1, True)
    assert "PARTIAL" in save(member, tmp_path / "saved.db", "--allow-partial").stdout


def test_a_damaged_state_is_never_saved(member, tmp_path):
    assert member.stop() == 0
    table = max(member.data_dir.glob("state/*.sst"), key=lambda file: file.stat().st_size)
    flip(table, table.stat().st_size // 2)
    result = save(member, tmp_path / "saved.db", "--allow-partial")
    assert result.returncode == 1
    assert "checksum mismatch" in result.stderr
    assert not (tmp_path / "saved.db").exists()


def test_what_cannot_be_saved_is_refused(member, tmp_path):
    def assert_refused(folder, file, cause):
        result = snapshot("save", "--data-dir", folder, file)
        assert result.returncode == 1
        assert cause in result.stderr

    file, taken = tmp_path / "saved.db", tmp_path / "taken.db"
    assert_refused(member.data_dir, file, "a member is running")
    assert member.stop() == 0
    taken.write_text("mine")
    assert_refused(member.data_dir, taken, "exists")
    assert taken.read_text() == "mine"
    assert_refused(member.data_dir, member.data_dir / "wal/saved.db", "is in the data directory")
    assert_refused(member.data_dir, tmp_path / "nowhere/saved.db", "cannot create")
    assert_refused(tmp_path / "nothing", file, "No such file")
    (tmp_path / "empty").mkdir()
    assert_refused(tmp_path / "empty", file, "blank")
    assert not list((tmp_path / "empty").iterdir())
    assert not file.exists()
