"""Members whose disks hang, or hold writes that the others have lost."""

import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from e2e.harness.client import writing_to
from e2e.harness.cluster import replace_after
from e2e.kubernetes.checks import SOON, assert_healthy, explanation, wait_for_replacement
from e2e.process.members import QUORATE


def process_on(disk):
    """The process id of the member that has this folder as its volume."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_member = (process / "comm").read_text() == "quorate\n"
            if is_member and (process / "root/var/lib/quorate").samefile(disk):
                return process.name
    raise AssertionError(f"no member runs on {disk}")


@contextmanager
def syncs_hanging(disk):
    """Blocks only that process's syncs, because the lab's volumes share one file system."""
    command = ["strace", "-f", "-qq", "-o", "/dev/null", "-e", "trace=fsync,fdatasync"]
    command += ["-e", "inject=fsync,fdatasync:delay_enter=600s", "-p", process_on(disk)]
    with subprocess.Popen(command) as tracer:
        try:
            yield
        finally:
            tracer.terminate()


@contextmanager
def hibernated(cluster):
    cluster.edit(hibernated=True)
    cluster.wait("the pods to go", lambda: not cluster.objects("pods"))
    yield
    cluster.edit(hibernated=False)


def copy_with_owners(source, target):
    subprocess.run(["cp", "--archive", source, target], check=True)


@pytest.mark.slow
def test_a_stalled_leader_is_unhealthy_and_then_replaced(lab, cluster):
    cluster.create(recovery=replace_after(3600))
    with writing_to(cluster) as writer:
        old, stalled = cluster.member_ids(), cluster.leader()
        with syncs_hanging(lab.disk_of(cluster.pod(stalled))):
            cause = f"the disk of {stalled} is stalled"
            cluster.wait("the status to name the cause", lambda: cause in explanation(cluster))
            assert not cluster.members()[stalled]["healthy"]
            cluster.wait(
                "the budget to allow no eviction",
                lambda: (
                    not cluster.get("poddisruptionbudgets", cluster.name)["status"][
                        "disruptionsAllowed"
                    ]
                ),
            )
            writer.check()
            cluster.edit(recovery=replace_after(SOON))
            wait_for_replacement(cluster, writer, stalled, old)
            assert cause in cluster.history()[-1]["reason"]
        assert_healthy(cluster, writer, 3)


@pytest.mark.slow
def test_the_volume_of_a_diverged_member_is_kept(lab, cluster, operator, tmp_path):
    cluster.create(placement={"spread": "Required"}, recovery=replace_after(3600))
    data = {name: lab.disk_of(cluster.pod(name)) / "data" for name in cluster.members()}
    holder = next(name for name in data if cluster.node_of(name) not in operator.nodes())
    node, others = cluster.node_of(holder), data.keys() - {holder}
    with hibernated(cluster):
        for name in others:
            copy_with_owners(data[name], tmp_path / name)
    cluster.wait_until_ready()
    with writing_to(cluster) as writer:
        writer.etcdctl("put", "only-copy", "precious")
        writer.check()

    # A majority is rolled back to before that write, and continues without the third member.
    with hibernated(cluster):
        lab.power_off(node)
        for name in others:
            shutil.rmtree(data[name])
            copy_with_owners(tmp_path / name, data[name])
    cluster.wait("the two to serve", lambda: cluster.condition("Available")["status"] == "True")
    lab.power_on(node)
    cluster.wait_until_ready(without=holder)
    cluster.wait("its pod to go", lambda: holder not in cluster.objects("pods"))

    (kept,) = cluster.status()["keptClaims"]
    assert (kept["name"], kept["reason"]) == (holder, "diverged")
    assert "quorate snapshot save --data-dir" in kept["command"]
    assert "deletionTimestamp" not in cluster.get("persistentvolumeclaims", holder)["metadata"]
    file = tmp_path / "kept.db"
    subprocess.run([QUORATE, "snapshot", "save", "--data-dir", data[holder], file], check=True)
    assert b"precious" in file.read_bytes()
