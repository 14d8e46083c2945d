"""The Debian package, from its installation to its purge, on a machine that has nothing else."""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from e2e.dist.release import run
from e2e.harness.lab import CommandError
from e2e.waiting import wait_for

UNIT = "/lib/systemd/system/quorate.service"


@pytest.fixture
def network():
    """The command prefix that gives a command its own localhost, where etcd's ports are free."""
    name = f"quorate-deb-{os.getpid()}"
    run("ip", "netns", "add", name)
    run("ip", "-n", name, "link", "set", "lo", "up")
    yield ["ip", "netns", "exec", name]
    run("ip", "netns", "delete", name)


def assignments(file):
    return re.findall(r"^\w+=.*", file.read_text(), re.MULTILINE)


def unit_command(debian):
    """What systemd would run: the unit's command, with its user, folder and variables."""
    unit = dict(line.split("=", 1) for line in assignments(debian.path(UNIT)))
    variables = [unit["Environment"], *assignments(debian.path(unit["EnvironmentFile"]))]
    user = ["setpriv", f"--reuid={unit['User']}", f"--regid={unit['User']}", "--init-groups"]
    start = shlex.split(unit["ExecStart"])
    return [*debian.enter(unit["WorkingDirectory"]), *variables, *user, "--no-new-privs", *start]


@contextmanager
def running(*command):
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.terminate()
    assert process.returncode == 0


def etcdctl(network, *arguments):
    """Waits for the server to respond."""
    command = [*network, "etcdctl", *arguments]
    return wait_for("an answer", lambda: run(*command), ignoring=(CommandError,)).split()


def test_it_serves_etcdctl_and_its_data_survives_a_purge(release, debian, network):
    shutil.copy(release.deb, debian.path("/tmp/quorate.deb"))
    debian.apt("install", "/tmp/quorate.deb")
    assert "quorate" not in debian.enabled()
    assert not list(debian.path("/var/lib/quorate").iterdir()), "it has never run"
    assert debian.run("stat", "-c", "%U %a", "/var/lib/quorate") == "quorate 700\n"
    assert debian.run("dpkg", "--verify", "quorate") == ""

    with debian.path("/etc/default/quorate").open("a") as settings:
        settings.write("ETCD_NAME=packaged\n")
    proxy = [*debian.enter(), "quorate", "grpc-proxy", "start", "--listen-addr=127.0.0.1:23790"]
    with running(*network, *unit_command(debian)):
        assert etcdctl(network, "put", "greeting", "hello") == ["OK"]
        assert "packaged," in etcdctl(network, "member", "list")
        with running(*network, *proxy):
            assert "hello" in etcdctl(network, "--endpoints=127.0.0.1:23790", "get", "greeting")

    # Installed only now, so that its libraries cannot hide a dependency that our package lacks.
    debian.apt("install", "systemd")
    assert debian.run("systemd-analyze", "verify", UNIT) == ""
    debian.run("systemctl", "enable", "quorate")

    debian.apt("install", "--reinstall", "/tmp/quorate.deb")
    assert "quorate" in debian.enabled()
    assert "ETCD_NAME=packaged" in assignments(debian.path("/etc/default/quorate"))

    assert "kept in /var/lib/quorate" in debian.apt("purge", "quorate")
    assert "quorate" not in debian.enabled()
    assert not debian.path("/etc/default/quorate").exists()
    debian.apt("install", "/tmp/quorate.deb")
    with running(*network, *unit_command(debian)):
        assert etcdctl(network, "get", "greeting") == ["greeting", "hello"]
