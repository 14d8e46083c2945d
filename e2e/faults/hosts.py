"""Members that each have their own network namespace and file system, and the faults of both."""

import errno
import fcntl
import ipaddress
import json
import os
import signal
import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path

from e2e.process.hangs import hang_variables, switch
from e2e.process.members import Cluster, Member

NETWORK = ipaddress.ip_network("10.79.0.0/16")
BRIDGE = "switch"

# From linux/ext4.h: stop the file system, and write neither its journal nor its data.
EXT4_IOC_SHUTDOWN = 0x8004587D
EXT4_GOING_FLAGS_NOLOGFLUSH = 2


def _run(command: str, stdin: str = "") -> str:
    done = subprocess.run(command.split(), input=stdin, stdout=subprocess.PIPE, text=True)
    done.check_returncode()
    return done.stdout


class Volume:
    """ext4 on a loop device. Its image is in memory."""

    def __init__(self, name: str, mebibytes: int = 512) -> None:
        self.path = Path("/run") / name
        self.path.mkdir()
        self._image = self.path.with_suffix(".img")
        self._image.touch()
        _run(f"mkfs.ext4 -q -b 4096 -m 0 {self._image} {mebibytes}M")
        self._mount()

    def _mount(self) -> None:
        # The options keep ext4 from syncing what it was not asked to.
        _run(f"mount -o loop,noauto_da_alloc,commit=600 {self._image} {self.path}")

    def power_off(self) -> None:
        """From now on, nothing reaches the image."""
        folder = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.ioctl(folder, EXT4_IOC_SHUTDOWN, struct.pack("I", EXT4_GOING_FLAGS_NOLOGFLUSH))
        finally:
            os.close(folder)

    def power_on(self) -> None:
        """No file may be open."""
        _run(f"umount {self.path}")
        self._mount()

    def fill(self, leaving: int = 0) -> None:
        """Takes all the free space but about this many bytes."""
        with (self.path / "ballast").open("ab", buffering=0) as ballast:
            for size in [1 << 24, 1 << 18, 1 << 12]:
                try:
                    while True:
                        os.posix_fallocate(ballast.fileno(), ballast.seek(0, os.SEEK_END), size)
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
            ballast.truncate(max(0, ballast.seek(0, os.SEEK_END) - leaving))
            os.fsync(ballast.fileno())

    def free(self) -> None:
        """Undoes `fill`."""
        with (self.path / "ballast").open("wb") as ballast:
            os.fsync(ballast.fileno())

    def destroy(self) -> None:
        _run(f"umount {self.path}")
        self.path.rmdir()
        self._image.unlink()


class Host(Member):
    """A member on its own machine. Clients reach it even when it blocks its peers."""

    def __init__(self, site: "Site", number: int) -> None:
        super().__init__(site, f"m{number}", str(NETWORK[number + 1]))
        self.volume = Volume(self.name, site.volume_mebibytes)
        self.data_dir = self.volume.path / "data"
        self._hang = switch(self)
        self._inside = f"nsenter --net=/run/netns/{self.name}"
        _run(f"ip netns add {self.name}")
        _run(f"ip link add {self.name} up master {BRIDGE} type veth peer eth0 netns {self.name}")
        _run(f"{self._inside} ip address add {self.host}/{NETWORK.prefixlen} dev eth0")
        _run(f"{self._inside} ip link set eth0 up")

    def command(self) -> list[str]:
        hangs = [f"{name}={value}" for name, value in hang_variables(self).items()]
        return [*self._inside.split(), "env", *hangs, *super().command()]

    @property
    def exit_code(self) -> int | None:
        return self._process.poll() if self._process else None

    def send(self, how: signal.Signals) -> None:
        """Does nothing if the process has ended."""
        if self._process:
            self._process.send_signal(how)

    def hang_disk(self) -> None:
        """From now on, the member's syncs block."""
        self._hang.touch()

    def release_disk(self) -> bool:
        """Returns whether a sync had to wait."""
        waited = self._hang.stat().st_size > 0
        self._hang.unlink()
        return waited

    def block(self, senders: Sequence["Host"]) -> None:
        """Drops the packets that arrive from those hosts."""
        addresses = ", ".join(each.host for each in senders)
        rules = f"""
            add table ip partition
            add chain ip partition input {{ type filter hook input priority 0; }}
            add rule ip partition input ip saddr {{ {addresses} }} counter drop
        """
        _run(f"{self._inside} nft --file -", rules)

    def unblock(self) -> int:
        """Returns how many packets were dropped."""
        listed = json.loads(_run(f"{self._inside} nft --json list ruleset"))["nftables"]
        _run(f"{self._inside} nft flush ruleset")
        terms = [term for each in listed for term in each.get("rule", {}).get("expr", [])]
        return sum(term["counter"]["packets"] for term in terms if "counter" in term)

    def destroy(self) -> None:
        self.kill()
        if self.volume.path.exists():
            self.volume.destroy()
            _run(f"ip link delete {self.name}")
            _run(f"ip netns delete {self.name}")


def cut_power(hosts: Sequence[Host]) -> None:
    """Kills them at once, and drops what they had not synced. They can then be started again."""
    for host in hosts:
        host.send(signal.SIGKILL)
    for host in hosts:
        host.volume.power_off()
    for host in hosts:
        host.kill()
        host.volume.power_on()


class Site(Cluster):
    """A cluster of hosts on one bridge."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, flags=["--heartbeat-interval=30", "--election-timeout=300"])
        self.hosts: list[Host] = []
        self.volume_mebibytes = 512
        # Left to itself, a bridge changes its hardware address as hosts come and go.
        _run(f"ip link add {BRIDGE} up address 02:00:00:00:00:01 type bridge")
        _run(f"ip address add {NETWORK[1]}/{NETWORK.prefixlen} dev {BRIDGE}")

    def new_member(self) -> Host:
        self.hosts.append(Host(self, len(self.hosts) + 1))
        self.members.append(self.hosts[-1])
        return self.hosts[-1]

    def __exit__(self, *_: object) -> None:
        for host in self.hosts:
            host.destroy()
        _run(f"ip link delete {BRIDGE}")
