"""Clients in pods. They run in another namespace, with nothing but a copy of the root Secret."""

import json
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from e2e.harness.cluster import WAIT_TIMEOUT, Cluster
from e2e.harness.lab import CLIENT_NODE, CommandError, Lab, is_ready
from e2e.lab.api import Object
from e2e.waiting import wait_for

NAMESPACE = "clients"
WRITER_PREFIX = "writer/"

# etcdctl's settings, as the variables ETCDCTL_*.
Settings = dict[str, str]
TRUST = {"CACERT": "/secret/ca.crt"}
CERTIFICATE = {"CERT": "/secret/tls.crt", "KEY": "/secret/tls.key"}


class Client:
    """A pod in which plain `etcdctl` reaches the cluster as root."""

    COMMAND = ["sleep", "2147483647"]

    def __init__(self, lab: Lab, name: str, secret: dict[str, str]):
        self._lab = lab
        self._secret = secret
        self.name = name

    @property
    def address(self) -> Settings:
        return {"ENDPOINTS": self._secret["endpoints"]}

    @property
    def password(self) -> Settings:
        return {"USER": self._secret["username"], "PASSWORD": self._secret["password"]}

    def _defaults(self) -> Settings:
        # A certificate saves the members a bcrypt hash for every command.
        if self._secret["endpoints"].startswith("https:"):
            return self.address | TRUST | CERTIFICATE
        return self.address | (self.password if self._secret.get("password") else {})

    def start(self) -> None:
        api = self._lab.api
        self._lab.create_namespace(NAMESPACE)
        wait_for("a service account", lambda: api.find("serviceaccounts", "default", NAMESPACE))
        api.create(
            "secrets", {"metadata": {"name": self.name}, "stringData": self._secret}, NAMESPACE
        )
        api.create("pods", self._pod(), NAMESPACE)
        wait_for("the client's pod", lambda: is_ready(api.get("pods", self.name, NAMESPACE)))

    def stop(self) -> None:
        self._lab.api.delete("pods", self.name, NAMESPACE, gracePeriodSeconds="0")
        self._lab.api.delete("secrets", self.name, NAMESPACE)

    def etcdctl(self, *arguments: str, using: Settings | None = None) -> str:
        """Raises CommandError if it fails. `using` replaces all of the usual settings."""
        settings = [f"ETCDCTL_{key}={value}" for key, value in (using or {}).items()]
        command = ["env", "-i", *settings] if using else []
        return self.run(*command, "/usr/bin/etcdctl", *arguments)

    def run(self, *command: str) -> str:
        return self._lab.run("kubectl", "exec", "-n", NAMESPACE, self.name, "--", *command)

    def ask(self, *arguments: str) -> str:
        """For reads. Retries, because a read may reach a member that is just leaving."""
        return wait_for(
            f"an answer to etcdctl {' '.join(arguments)}",
            lambda: [self.etcdctl(*arguments)],
            ignoring=(CommandError,),
        )[0]

    def read(self, prefix: str) -> dict[str, str]:
        lines = self.ask("get", "--prefix", prefix).splitlines()
        return dict(zip(lines[::2], lines[1::2], strict=True))

    def member_list(self) -> list[Object]:
        return json.loads(self.ask("member", "list", "--write-out=json"))["members"]

    def voters(self) -> dict[str, int]:
        """The voters' names and ids, as the cluster itself reports them."""
        return {m["name"]: m["ID"] for m in self.member_list() if not m.get("isLearner")}

    def learners(self) -> list[int]:
        return [m["ID"] for m in self.member_list() if m.get("isLearner")]

    def _pod(self) -> Object:
        container = {
            "name": "client",
            "image": "localhost/quorate-client:lab",
            "command": self.COMMAND,
            "env": [{"name": f"ETCDCTL_{k}", "value": v} for k, v in self._defaults().items()],
            "volumeMounts": [{"name": "secret", "mountPath": "/secret"}],
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
                "runAsNonRoot": True,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        }
        spec = {
            "nodeName": CLIENT_NODE,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "containers": [container],
            "volumes": [{"name": "secret", "secret": {"secretName": self.name}}],
        }
        return {"metadata": {"name": self.name}, "spec": spec}


def _write_loop(tries: int) -> list[str]:
    put = f"reply=`etcdctl --dial-timeout=2s --command-timeout=2s put {WRITER_PREFIX}$n $n 2>&1`"
    script = f"""
        n=0
        while sleep 0.25; do
          n=`expr $n + 1`
          if {" || ".join([put] * tries)}; then
            echo "ok $n"
          else
            echo "failed $n `echo "$reply" | tail -n 1`"
          fi
        done
        """
    return ["sh", "-c", script]


class Writer(Client):
    """A client that keeps writing new keys through the Service, and logs each outcome."""

    PREFIX = WRITER_PREFIX
    COMMAND = _write_loop(tries=1)

    def _outcomes(self, **query: str) -> dict[int, bool]:
        log = self._lab.api.log(self.name, NAMESPACE, **query)
        return {int(n): word == "ok" for word, n in re.findall(r"^(ok|failed) (\d+)\s", log, re.M)}

    def acknowledged(self) -> list[int]:
        return [n for n, ok in self._outcomes().items() if ok]

    def wait_for_write(self, succeeds: bool = True) -> None:
        """Waits until a write that begins after this call succeeds, or fails."""
        under_way = max(self._outcomes(tailLines="2"), default=0) + 1

        def happened() -> bool:
            recent = self._outcomes(tailLines="20")
            return any(n > under_way and ok == succeeds for n, ok in recent.items())

        what = f"a write to {'succeed' if succeeds else 'fail'}"
        wait_for(what, happened, timeout=WAIT_TIMEOUT, interval=0.25)

    def lost(self) -> list[int]:
        """The acknowledged writes that the cluster does not hold."""
        acknowledged = self.acknowledged()
        stored = self.read(self.PREFIX)
        return [n for n in acknowledged if stored.get(f"{self.PREFIX}{n}") != str(n)]

    def check(self) -> None:
        """Checks that writes continue, and that no acknowledged write is lost."""
        self.wait_for_write()
        if lost := self.lost():
            raise AssertionError(f"acknowledged writes are lost: {lost}")


class RetryingWriter(Writer):
    """Tries each write three times. Its check also requires that no write has failed."""

    COMMAND = _write_loop(tries=3)

    def check(self) -> None:
        super().check()
        outcomes = self._outcomes()
        # Until the first success, the Service may not have been set up on the client's node.
        first = min(self.acknowledged())
        if failed := [n for n, ok in outcomes.items() if n > first and not ok]:
            raise AssertionError(f"writes failed although they were retried: {failed}")


@contextmanager
def writing_to(cluster: Cluster, kind: type[Writer] = Writer) -> Iterator[Writer]:
    """A writer whose first write has succeeded."""
    name = f"writer-{secrets.token_hex(3)}"
    writer = kind(cluster.lab, name, cluster.root_secret())
    try:
        writer.start()
        writer.wait_for_write()
        yield writer
    finally:
        writer.stop()
