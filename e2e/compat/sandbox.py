"""A network with only loopback and a resolver of its own, and members that run in it."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from e2e.compat.programs import Program
from e2e.process.clients import TIMEOUT
from e2e.waiting import wait_for

# The source address of the default route, which leads nowhere.
DEFAULT_HOST = "127.0.0.9"
READY = "ready to serve client requests"


class Sandbox:
    """Names come from the file `hosts`, and then from a DNS server on 127.0.0.1, if one runs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.hosts = folder / "hosts"
        self.hosts.write_text("127.0.0.1 localhost\n")
        (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        (folder / "nsswitch.conf").write_text("hosts: files dns\n")
        script = f"""
            ip link set lo up
            ip route add default dev lo src {DEFAULT_HOST}
            for file in hosts resolv.conf nsswitch.conf; do mount --bind $file /etc/$file; done
            echo up
            exec cat
        """
        unprivileged = os.geteuid() != 0
        self._holder = subprocess.Popen(
            ["unshare", *["--map-root-user"] * unprivileged, "-n", "-m", "sh", "-ec", script],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout and self._holder.stdout.readline() == b"up\n"
        self._enter = ["nsenter", f"--target={self._holder.pid}", "--net", "--mount"]
        self._enter += ["--user", "--preserve-credentials"] * unprivileged

    def add_host(self, address: str, name: str) -> None:
        with self.hosts.open("a") as file:
            file.write(f"{address} {name}\n")

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def start(self, folder: Path, *command: str | Path) -> Program:
        log = Path(tempfile.mkdtemp(dir=folder)) / "log"
        return Program([*self._enter, "env", f"--chdir={folder}", *map(str, command)], log)

    def member(self, folder: Path, binary: str | Path, *flags: str) -> Program:
        return self.start(
            folder, binary, "--heartbeat-interval=20", "--election-timeout=200", *flags
        )

    def etcdctl(self, folder: Path, endpoint: str, *arguments: str) -> Any:
        command = ["etcdctl", f"--endpoints={endpoint}", "-w=json", *arguments]
        command += [f"--dial-timeout={TIMEOUT}s", f"--command-timeout={TIMEOUT}s"]
        environment = {"PATH": os.environ["PATH"]}
        return json.loads(
            subprocess.check_output(
                [*self._enter, "env", f"--chdir={folder}", *command], env=environment
            )
        )

    def view(self, folder: Path, endpoint: str) -> dict[str, Any]:
        """The ids and the member list, as the member at `endpoint` gives them."""
        listed = self.etcdctl(folder, endpoint, "member", "list")
        return {
            "cluster": listed["header"]["cluster_id"],
            "self": listed["header"]["member_id"],
            "members": sorted(listed["members"], key=lambda member: member["ID"]),
        }

    @contextmanager
    def members(
        self, folder: Path, binary: str | Path, flags: Sequence[Sequence[str]]
    ) -> Iterator[list[Program]]:
        """Runs a member for each list of flags, from when all of them serve."""
        with ExitStack() as stack:
            programs = [stack.enter_context(self.member(folder, binary, *each)) for each in flags]
            assert all(map(serves, programs))
            yield programs

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        self._holder.communicate()


def serves(member: Program) -> bool:
    """Waits until the member serves clients, or has exited."""
    wait_for(
        "a start or an exit",
        lambda: READY in member.output() or member.process.poll() is not None,
        interval=0.01,
    )
    return member.process.poll() is None


def flags_at(number: int, peer_url: str = "") -> list[str]:
    """The flags of the member mNUMBER on 127.0.0.NUMBER, which advertises `peer_url`."""
    host = f"127.0.0.{number}"
    scheme = peer_url.partition(":")[0] or "http"
    return [
        f"--name=m{number}",
        f"--listen-client-urls=http://{host}:2379",
        f"--advertise-client-urls=http://{host}:2379",
        f"--listen-peer-urls={scheme}://{host}:2380",
        f"--initial-advertise-peer-urls={peer_url or f'http://{host}:2380'}",
    ]
