"""--wal-dir: the log is used only with its own data directory, and never in an older copy."""

import shutil
import subprocess

import pytest

from e2e.process.clients import Gateway
from e2e.process.damage import flip
from e2e.process.hangs import hang_variables, hung
from e2e.process.members import QUORATE, initial_cluster
from e2e.waiting import wait_for


def snapshot(*arguments):
    return subprocess.run([QUORATE, "snapshot", *arguments], capture_output=True, text=True)


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.name != "reserve")
    return {path: path.is_file() and path.read_bytes() for path in paths}


def launch(member, wal_dir, *flags, **variables):
    member.start([*member.command()[1:], f"--wal-dir={wal_dir}", *flags], **variables)


def serve(member, wal_dir, *flags, **variables):
    launch(member, wal_dir, *flags, **variables)
    member.wait_healthy()
    return Gateway(member)


def write(member, wal_dir, key):
    """One run of the member. Returns all of its keys."""
    client = serve(member, wal_dir)
    client.put(key, "value")
    keys = client.keys()
    assert member.stop() == 0
    return keys


def assert_refused(member, wal_dir, words, *flags):
    folders = [member.data_dir, member.cluster.folder / "disks"]
    before = [files_in(folder) for folder in folders]
    launch(member, wal_dir, *flags)
    assert member.wait_for_exit() == 1
    assert words in member.log().splitlines()[-1]
    assert [files_in(folder) for folder in folders] == before


def move_files(source, target):
    target.mkdir(parents=True, exist_ok=True)
    for file in source.iterdir():
        file.rename(target / file.name)


@pytest.fixture
def disks(cluster):
    (cluster.folder / "disks").mkdir()
    return cluster.folder / "disks"


def test_only_the_members_own_newest_log_is_used(cluster, disks):
    member, other = cluster.new_member(), cluster.new_member()
    wal = disks / "wal"
    (wal / "lost+found").mkdir(parents=True)
    write(other, disks / "foreign", "other")
    write(member, wal, "first")
    assert list(wal.glob("*.wal")) and (wal / "lost+found").exists()
    assert not (member.data_dir / "wal").exists()

    shutil.copytree(wal, disks / "before the start")
    serve(member, wal).put("second", "value")
    member.kill()
    assert_refused(member, disks / "before the start", "an older copy")
    client = serve(member, wal)
    with member.paused():
        shutil.copytree(wal, disks / "before the stop")
    client.put("third", "value")
    assert member.stop() == 0

    (disks / "unmounted").mkdir()
    (disks / "etcd").mkdir()
    (disks / "etcd/0000000000000000-0000000000000000.wal").write_text("etcd's")
    for wal_dir, words in [
        ("", f"holds no log, and this member's log was last in {wal}"),
        (disks / "missing", "holds no log"),
        (disks / "unmounted", "holds no log"),
        (disks / "before the stop", "an older copy"),
        (disks / "foreign", "the log of another member"),
        (disks / "etcd", "a log of etcd"),
        (other.data_dir, "is a data directory"),
        (member.data_dir, "a directory of its own"),
        (member.data_dir / "state/wal", "a directory of its own"),
    ]:
        assert_refused(member, wal_dir, words)
    assert_refused(member, disks / "unmounted", "holds no log", "--force-new-cluster")

    wiped = cluster.new_member()
    assert_refused(wiped, wal, "the data directory holds no member")
    assert_refused(wiped, disks / "etcd", "a log of etcd")
    assert not wiped.data_dir.exists()
    assert serve(member, wal).keys() == {"first", "second", "third"}


def test_a_copy_from_a_running_member_is_older_after_a_crash_too(cluster, disks):
    member = cluster.new_member()
    serve(member, disks / "wal")
    with member.paused():
        shutil.copytree(disks / "wal", disks / "copy")
        copied = (disks / "copy/wal-stamp").read_bytes()
        stamps = {copied, (member.data_dir / "wal-stamp").read_bytes()}
    wait_for("a new stamp", lambda: (member.data_dir / "wal-stamp").read_bytes() not in stamps)
    member.kill()
    assert_refused(member, disks / "copy", "an older copy")


def test_the_log_moves_out_and_on_and_back(cluster, disks):
    member, other = cluster.new_member(), cluster.new_member()
    inside = member.data_dir / "wal"
    write(other, "", "other")
    write(member, "", "a")
    shutil.copytree(inside, disks / "older")
    write(member, "", "b")
    assert_refused(member, disks / "older", f"move all files of {inside}")

    move_files(inside, disks / "first")
    launch(member, "")
    assert member.wait_for_exit() == 1
    assert "if it was moved, set --wal-dir" in member.log()
    assert_refused(member, other.data_dir / "wal", "the log of another member")
    launch(member, disks / "older")
    assert member.wait_for_exit() == 1
    assert "an older copy" in member.log().splitlines()[-1]
    assert write(member, disks / "first", "c") == set("abc")
    assert_refused(member, disks / "older", "an older copy")

    shutil.copytree(disks / "first", disks / "second")
    assert write(member, disks / "second", "d") == set("abcd")
    move_files(disks / "first", inside)
    assert_refused(member, "", "an older copy")
    shutil.rmtree(inside)
    move_files(disks / "second", inside)
    assert write(member, "", "e") == set("abcde")
    assert not (inside / "reserve").exists()


@pytest.mark.parametrize("copied", ["while stopped", "while running"])
def test_after_a_crash_the_log_moves_out_only_once_it_is_known_to_be_the_newest(
    cluster, disks, copied
):
    member = cluster.new_member()
    inside = member.data_dir / "wal"
    write(member, "", "a")
    if copied == "while stopped":
        shutil.copytree(inside, disks / "older")
    client = serve(member, "")
    if copied == "while running":
        with member.paused():
            shutil.copytree(inside, disks / "older")
    client.put("b", "value")
    member.kill()

    move_files(inside, disks / "newest")
    assert_refused(member, disks / "older", "did not stop cleanly")
    save = ["save", f"--data-dir={member.data_dir}", f"--wal-dir={disks / 'older'}"]
    assert "could be an older copy" in snapshot(*save, cluster.folder / "saved.db").stderr
    move_files(disks / "newest", inside)
    write(member, "", "c")
    move_files(inside, disks / "newest")
    assert_refused(member, disks / "older", "an older copy")
    assert write(member, disks / "newest", "d") == set("abcd")


@pytest.mark.parametrize("lost", ["mark", "*.wal", "the tail"])
def test_an_incomplete_copy_is_refused_and_leaves_the_original_valid(cluster, disks, lost):
    member = cluster.new_member()
    serve(member, disks / "wal").put("a", "x" * 20_000)
    member.kill()
    shutil.copytree(disks / "wal", disks / "copy")
    if lost == "the tail":
        segment = max(disks.glob("copy/*.wal"))
        whole = segment.read_bytes()
        segment.write_bytes(whole[:5_000].ljust(len(whole), b"\0"))
    else:
        max(disks.glob(f"copy/{lost}")).write_bytes(b"")
    launch(member, disks / "copy")
    assert member.wait_for_exit() == 1
    assert write(member, disks / "wal", "b") == set("ab")


def test_the_log_of_a_copy_of_the_member_that_has_run_since_is_refused(cluster, disks):
    member, drill = cluster.new_member(), cluster.new_member()
    write(member, disks / "wal", "a")
    shutil.copytree(member.data_dir, drill.data_dir)
    shutil.copytree(disks / "wal", disks / "drill")
    for key in "xyz":
        write(drill, disks / "drill", key)
    assert_refused(member, disks / "drill", "another copy of the data directory")
    write(member, disks / "wal", "b")
    assert_refused(member, disks / "drill", "another copy of the data directory")
    assert write(member, disks / "wal", "c") == set("abc")


def test_two_processes_do_not_share_it(cluster, disks):
    member, twin, blank, second_blank = (cluster.new_member() for _ in range(4))
    serve(member, disks / "wal")
    with member.paused():
        shutil.copytree(member.data_dir, twin.data_dir)
    launch(twin, disks / "wal")
    assert twin.wait_for_exit() == 1
    assert "in use by another process" in twin.log()
    saved = snapshot("save", f"--data-dir={twin.data_dir}", cluster.folder / "saved.db")
    assert f"a member is running on {disks / 'wal'}" in saved.stderr

    # It stays blank while it asks a member that is down.
    joining = [initial_cluster([twin, blank]), "--initial-cluster-state=existing"]
    launch(blank, disks / "new", *joining, "--election-timeout=50000")
    wait_for("its start", lambda: "member starting" in blank.log())
    launch(second_blank, disks / "new")
    assert second_blank.wait_for_exit() == 1
    assert "give --wal-dir another directory" in second_blank.log()


@pytest.mark.parametrize("place", ["disks/restored", "m2/wal", "m2/member/wal"])
def test_export_and_restore(cluster, disks, place):
    member, restored = cluster.new_member(), cluster.new_member()
    serve(member, disks / "wal").put("only in the log", "value")
    member.kill()
    file = cluster.folder / "saved.db"
    save = ["save", f"--data-dir={member.data_dir}"]
    assert snapshot(*save, cluster.folder / "found.db").returncode == 0
    (disks / "wal").rename(disks / "moved")
    assert "holds no log" in snapshot(*save, file).stderr
    assert snapshot(*save, file, f"--wal-dir={disks / 'moved'}").returncode == 0
    assert file.read_bytes() == (cluster.folder / "found.db").read_bytes()

    restore = ["restore", file, f"--name={restored.name}", f"--data-dir={restored.data_dir}"]
    restore.append(f"--initial-advertise-peer-urls={restored.peer_url}")
    before = files_in(disks)
    assert "holds a member's log" in snapshot(*restore, f"--wal-dir={disks / 'moved'}").stderr
    assert files_in(disks) == before
    staging = f"--wal-dir={restored.data_dir}.unfinished-restore/wal"
    assert "give --wal-dir another directory" in snapshot(*restore, staging).stderr
    wal = cluster.folder / place
    result = snapshot(*restore, f"--wal-dir={wal}")
    assert result.returncode == 0, result.stderr
    assert list(wal.glob("*.wal"))
    assert write(restored, wal, "new") == {"only in the log", "new"}


def test_a_mount_point_in_the_data_directory_and_a_forced_new_cluster(cluster):
    members = [cluster.new_member(), cluster.new_member()]
    cluster.flags += [initial_cluster(members), "--heartbeat-interval=30", "--election-timeout=300"]
    for member in members:
        (member.data_dir / "wal/lost+found").mkdir(parents=True)
        launch(member, member.data_dir / "wal")
    members[0].wait_healthy()
    Gateway(members[0]).put("k", "v")
    for member in members:
        member.kill()
    client = serve(members[0], members[0].data_dir / "wal", "--force-new-cluster")
    assert (client.get("k"), len(client.members())) == ("v", 1)


def test_the_scrub_reads_it(cluster, disks):
    member = cluster.new_member()
    client = serve(member, disks / "wal", "--scrub-interval=10ms")
    for key in "abc":
        client.put(key, "x" * 10_000)
    flip(min(disks.glob("wal/*.wal")), 5_000)
    assert member.wait_for_exit() == 1
    assert "the scrub failed: the log is damaged at byte" in member.log()


def test_a_member_stops_when_it_vanishes(cluster, disks):
    member = cluster.new_member()
    serve(member, disks / "wal")
    (disks / "wal").rename(disks / "gone")
    assert member.wait_for_exit() == 1
    assert "unmounted while the member ran" in member.log()


def test_a_hang_of_either_disk_stalls_the_member(cluster, disks):
    members = [cluster.new_member(), cluster.new_member()]
    for member, folder in zip(members, [members[0].data_dir, disks / "m2"], strict=True):
        variables = hang_variables(member) | {"QUORATE_HANG_BELOW": str(folder.resolve())}
        serve(member, disks / member.name, **variables)
    with hung(members[0]), hung(members[1]):
        for member in members:
            wait_for("the stall", lambda m=member: "a write to the disk hangs" in m.log())
            assert member.probe("/readyz")[0] == 503
    for member in members:
        member.wait_for_probe("/readyz")
        Gateway(member).put("k", "v")
