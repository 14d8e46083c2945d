"""A real kube-apiserver and a real Patroni move off three members of etcd, with auth on.

The tests say where the standby runs.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from e2e.compat.accounts import mount_secret
from e2e.compat.api_server import MAPS, WAIT_TIMEOUT, ApiServer, creating
from e2e.compat.patroni import Database, new_home, primary_with_standby
from e2e.process.clients import etcdctl
from e2e.process.members import HOST, Cluster, Member
from e2e.process.standbys import PASSWORD
from e2e.real_etcd import ETCD
from e2e.storage.s3 import LAB_HOST
from e2e.waiting import wait_for


class Destination(Protocol):
    def follow(self, source: Sequence[Member], secret: dict[str, str]) -> list[str]:
        """Returns the standby's URLs, once it is proven. With TLS, it has the source's CA."""

    def promote(self) -> None: ...


def _start_etcd(etcd: Cluster, user: str, prefix: str) -> list[Member]:
    etcd.flags.append("--bcrypt-cost=4")
    members = etcd.start(3)
    root = etcd.client_ca.issue("root") if etcd.tls else None
    for command in (
        ["user", "add", f"root:{PASSWORD}"],
        ["user", "add", f"{user}:secret"],
        ["role", "add", user],
        ["role", "grant-permission", user, "readwrite", "--prefix", prefix],
        ["user", "grant-role", "root", "root"],
        ["user", "grant-role", user, user if prefix else "root"],
        ["auth", "enable"],
    ):
        etcdctl(members[0], *command, cert=root)
    return members


def _secret_of(etcd: Cluster, user: str) -> dict[str, str]:
    pair = etcd.client_ca.issue(user)
    files = {"ca.crt": etcd.client_ca.cert, "tls.crt": pair.cert, "tls.key": pair.key}
    return {name: file.read_text() for name, file in files.items()}


def _troubles(api: ApiServer) -> list[str]:
    """The counts of failed calls to the store, and of caches that were filled by a list."""
    with api.request("/metrics") as response:
        page = response.read().decode()
    names = "etcd_request_errors_total|apiserver_watch_cache_initializations_total"
    lines = re.findall(f"^(?:{names}).*", page, re.M)
    assert lines
    return lines


def move_api_server(folder: Path, destination: Destination) -> None:
    with Cluster(folder, ETCD, tls=True) as etcd:
        own = etcd.client_ca.issue("server", [f"IP:{HOST}", f"IP:{LAB_HOST}", "IP:127.0.0.1"])
        etcd.flags += [f"--cert-file={own.cert}", f"--key-file={own.key}"]
        etcd.flags += [f"--trusted-ca-file={etcd.client_ca.cert}", "--client-cert-auth"]
        source = _start_etcd(etcd, "kube-apiserver", "")
        mount_secret(_secret_of(etcd, "kube-apiserver"), folder)
        api = ApiServer(etcd)
        often: dict[str, object] = {"etcd-compaction-interval": "20s"}
        with api.running(often):
            for number in range(20):
                assert api.succeeds(MAPS, {"metadata": {"name": f"early-{number}"}})
            urls = destination.follow(source, _secret_of(etcd, "root") | {"password": PASSWORD})
            assert api.succeeds(MAPS, {"metadata": {"name": "early-last"}})
            before = api.get(MAPS)

        with api.running(often | {"etcd-servers": ",".join(urls)}):
            listed = api.get(MAPS)
            assert listed["items"] == before["items"]
            troubles, start = _troubles(api), listed["metadata"]["resourceVersion"]
            with api.request(f"{MAPS}?watch=true&resourceVersion={start}") as watch:
                with creating(api) as made:
                    wait_for("writes", lambda: len(made) > 20, WAIT_TIMEOUT)
                    destination.promote()
                    for member in source:
                        member.kill()
                    goal = len(made) + 50
                    wait_for("writes to go on", lambda: len(made) > goal, WAIT_TIMEOUT)
                assert made == [f"map-{number:06}" for number in range(len(made))]
                events = [json.loads(watch.readline()) for _ in made]
            told = before["items"] + [each["object"] for each in events]
            assert [each["metadata"] for each in api.get(MAPS)["items"]] == [
                each["metadata"] for each in told
            ]
            assert _troubles(api) == troubles


def _hosts(urls: Sequence[str]) -> list[str]:
    return [url.removeprefix("http://") for url in urls]


def move_patroni(folder: Path, destination: Destination) -> None:
    with Cluster(folder, ETCD) as etcd, new_home() as home:
        source = _start_etcd(etcd, "patroni", "/service/")
        login = {"username": "patroni", "password": "secret", "use_proxies": True}
        hosts = _hosts([each.client_url for each in source])
        settings = {"scope": "shop", "etcd3": login | {"hosts": hosts}}
        first, second = Database("first", home, settings), Database("second", home, settings)
        with primary_with_standby(first, second):
            began = first.query("SELECT pg_postmaster_start_time()")
            urls = destination.follow(source, {"password": PASSWORD})
            # One at a time, so that each sees the other through the other cluster.
            for database in (second, first):
                database.restart_with(_hosts(urls))
            destination.promote()
            for member in source:
                member.kill()
            # A round takes a second, and the leader's lease lasts twenty.
            goal = first.log().count("the leader with the lock") + 22
            wait_for(
                "the lease to be outlived",
                lambda: first.log().count("with the lock") > goal,
                WAIT_TIMEOUT,
            )
            first.query("INSERT INTO notes VALUES ('after')")
            second.wait_until("SELECT note FROM notes", ["before", "after"])
            assert first.query("SELECT pg_postmaster_start_time()") == began
            assert second.query("SELECT pg_is_in_recovery()") == [True]
            assert re.findall(".*(?:ERROR|demot|promot).*", first.log() + second.log()) == []
