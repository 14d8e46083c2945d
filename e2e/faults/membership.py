"""The cluster's membership, and an endless series of changes to it."""

import random
import signal
from collections import Counter
from contextlib import ExitStack, suppress
from typing import Protocol

from e2e.faults.hosts import Host, Site
from e2e.process.clients import Refused
from e2e.process.members import initial_cluster
from e2e.process.rpc import Connection, Message, Stream

# Short, so that many calls time out while they can still take effect.
CALL_TIMEOUT = 0.5


class RootConnection(Connection):
    """Calls as root, unless it is given another token."""

    def __init__(self, host: Host, token: str, call_timeout: float | None = None) -> None:
        super().__init__(host, call_timeout=call_timeout)
        self._token = token

    def call(self, name: str, request: Message | None = None, token: str = "") -> Message:
        return super().call(name, request, token or self._token)

    def open(self, name: str, token: str = "") -> Stream:
        return super().open(name, token or self._token)


class Members(Protocol):
    """Where the clients go."""

    hosts: list[Host]

    def connection(self, host: Host) -> Connection: ...


def _enable_auth(host: Host) -> str:
    """Returns a token for root."""
    with Connection(host) as connection:
        connection.call("Auth/UserAdd", {"name": "root", "password": "secret"})
        connection.call("Auth/UserGrantRole", {"user": "root", "role": "root"})
        connection.call("Auth/AuthEnable")
        return connection.login("root", "secret")


class Membership:
    """Keeps three to five voters, with auth on. Calls may fail, so it trusts only MemberList."""

    def __init__(self, site: Site, seed: int, tally: Counter[str]) -> None:
        self._site = site
        self._random = random.Random(f"roster {seed}")
        self._tally = tally
        self._stack = ExitStack()
        self._connections: dict[Host, Connection] = {}
        self._learners: set[Host] = set()
        self._removed: list[Host] = []
        self._joining: Host | None = None
        site.start(3)
        self.token = _enable_auth(site.hosts[0])
        for host in site.hosts:
            self._connect(host)
        # Other threads read it, so it is replaced and never changed.
        self.hosts = list(site.hosts)

    def connection(self, host: Host) -> Connection:
        return self._connections[host]

    def leader(self) -> Host | None:
        for host in self.hosts:
            with suppress(Refused):
                status = self.connection(host).call("Maintenance/Status")
                if status.get("leader") == status["header"]["member_id"]:
                    return host
        return None

    def revive(self) -> None:
        """Starts the members that are down, and deletes the hosts of removed members."""
        for host in self.hosts + self._removed:
            # A member exits by itself when it is removed, or finds no cluster to join.
            expected = (None, 0, 1, -signal.SIGKILL, -signal.SIGTERM)
            assert host.exit_code in expected, f"{host.name} has crashed"
        while self._removed:
            self._removed.pop().destroy()
        for host in self.hosts:
            if not host.running:
                host.start()

    def change(self) -> None:
        """Tries the next step, through any member."""
        through = self.connection(self._random.choice(self.hosts))
        with suppress(Refused):
            ids = self.refresh(through)
            if self._learners:
                through.call("Cluster/MemberPromote", {"ID": ids[next(iter(self._learners))]})
            elif len(ids) > self._random.choice([3, 3, 4]):
                through.call("Cluster/MemberRemove", {"ID": self._random.choice([*ids.values()])})
            else:
                self._joining = self._joining or self._connect(self._site.new_member())
                request = {"peerURLs": [self._joining.peer_url], "isLearner": True}
                through.call("Cluster/MemberAdd", request)

    def refresh(self, through: Connection) -> dict[Host, int]:
        """Updates the hosts from the cluster's member list, and returns the ids."""
        members = through.call("Cluster/MemberList", {"linearizable": True})["members"]
        by_url = {each["peerURLs"][0]: each for each in members}
        listed: dict[Host, Message] = {
            host: by_url[host.peer_url] for host in self._site.hosts if host.peer_url in by_url
        }
        learners = {host for host, member in listed.items() if member.get("isLearner")}
        removed = [host for host in self.hosts if host not in listed]
        self._tally["promotion"] += len(self._learners - learners)
        self._tally["removal"] += len(removed)
        self._removed += removed
        for learner in learners:
            learner.flags = [initial_cluster(listed), "--initial-cluster-state=existing"]
        if self._joining in listed:
            self._joining.start()
            self._joining = None
        self.hosts, self._learners = list(listed), learners
        return {host: member["ID"] for host, member in listed.items()}

    def _connect(self, host: Host) -> Host:
        self._connections[host] = self._stack.enter_context(
            RootConnection(host, self.token, CALL_TIMEOUT)
        )
        return host

    def __enter__(self) -> "Membership":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
