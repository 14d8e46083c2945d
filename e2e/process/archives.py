"""An archive in real storage, as members write it and as `quorate backup` reads it."""

import json
import os
import secrets
import subprocess
from pathlib import Path
from typing import Any

import pytest

from e2e.process.clients import Gateway, Grpc, Json, Refused, b64
from e2e.process.members import QUORATE, Cluster, Member
from e2e.process.runbooks import ROOT_USER
from e2e.storage.store import Credentials, Store
from e2e.waiting import wait_for

EVERYTHING = {"key": b64("\0"), "range_end": b64("\0")}


def as_root(member: Member) -> Grpc:
    """Whether or not auth is on."""
    try:
        return Grpc(member, Gateway(member).login(*ROOT_USER.split(":")))
    except Refused as error:
        if "not enabled" not in error.message:
            raise
        return Grpc(member)


def call(root: Grpc, method: str, /, **fields: Any) -> Json:
    """Calls one of etcd's methods, and returns the reply without its header."""
    reply = root.call(f"etcdserverpb.{method}", **fields)
    del reply["header"]
    return reply


def revision_of(root: Grpc) -> int:
    return int(root.call("etcdserverpb.KV/Range", key=b64("any"))["header"]["revision"])


def keys_at(root: Grpc, revision: int = 0) -> list[Json]:
    """The keys with their values, revisions, versions and leases."""
    return list(call(root, "KV/Range", **EVERYTHING, revision=revision).get("kvs", []))


def contents(root: Grpc) -> Json:
    """All that a restore must bring back."""
    leases = {}
    for lease in call(root, "Lease/LeaseLeases").get("leases", []):
        found = call(root, "Lease/LeaseTimeToLive", ID=lease["ID"], keys=True)
        leases[lease["ID"]] = [found["grantedTTL"], sorted(found.get("keys", []))]
    users = call(root, "Auth/UserList").get("users", [])
    # The role root allows everything, and etcd's versions differ in how they show it.
    roles = set(call(root, "Auth/RoleList").get("roles", [])) - {"root"}
    return {
        "keys": keys_at(root),
        "leases": leases,
        "auth": call(root, "Auth/AuthStatus").get("enabled", False),
        "users": {name: call(root, "Auth/UserGet", name=name) for name in users},
        "roles": {name: call(root, "Auth/RoleGet", role=name) for name in roles},
    }


def backup_status(root: Grpc) -> Json:
    return dict(root.call("quorate.admin.v1.Admin/Inspect")["backup"])


def wait_until_shipped(*roots: Grpc) -> Json:
    """Waits until the leader has archived everything, and returns its backup status."""
    revision = revision_of(roots[0])

    def current() -> Json | None:
        for status in map(backup_status, roots):
            windows = status.get("line", {}).get("windows")
            if windows and not {"behind_ms", "error"} & status.keys():
                if int(windows[-1]["last"]["revision"]) >= revision:
                    return status
        return None

    try:
        return wait_for(f"revision {revision} to be shipped", current)
    except TimeoutError as error:
        error.add_note(str([backup_status(root) for root in roots]))
        raise


class Archive:
    """An archive with its own prefix. Members and `prune` may write; all else may only read."""

    def __init__(self, store: Store, folder: Path) -> None:
        self.store = store
        self.prefix = f"--odd, & <prefix>+%41/..a=$(b)?c#/{secrets.token_hex(4)}"
        self.url = store.url(self.prefix)
        self.key = ""
        self.key_file = folder / "key"
        self._credentials = folder / "credentials"
        self.reader = store.read_only_credentials()
        folder.mkdir()
        self.mount(store.credentials)

    def encrypt(self) -> None:
        self.key = secrets.token_urlsafe(32)
        self.key_file.write_text(self.key + "\n")

    def mount(self, credentials: Credentials) -> None:
        """Replaces the members' credentials in one step, as the kubelet does."""
        version = self._credentials.with_name(secrets.token_hex(4))
        version.mkdir()
        for name, value in credentials.items():
            (version / name).write_text(value)
        link = version.with_suffix(".link")
        link.symlink_to(version.name)
        link.replace(self._credentials)

    def mount_wrong_credentials(self) -> None:
        *_, secret = self.store.credentials
        self.mount(self.store.credentials | {secret: "notthesecret"})

    def _options(self) -> list[str]:
        return [*self.store.options(), f"encryption-key-file={self.key_file if self.key else ''}"]

    def _options_with_credentials(self) -> list[str]:
        if not self.store.credentials:
            return self._options()
        start = "s3" if self.store.scheme == "s3" else "storage"
        return [*self._options(), f"{start}-credentials-dir={self._credentials}"]

    def member_flags(self) -> list[str]:
        # Version 0.1 has only the flags for S3.
        of_s3 = [f"s3-bucket={self.store.bucket}", f"s3-prefix={self.prefix}"]
        own = of_s3 if self.store.scheme == "s3" else [f"url={self.url}"]
        # Unlike the default, this schedule does not depend on the time of day.
        own.append("schedule=@every 24h")
        return [f"--backup-{option}" for option in own + self._options_with_credentials()]

    def standby_flags(self) -> list[str]:
        return [flag.replace("--", "--follow-", 1) for flag in self.reading_flags()]

    def reading_flags(self) -> list[str]:
        """For `quorate log` and `quorate undelete`."""
        return [
            f"--{option}" for option in [f"archive={self.url}", *self._options_with_credentials()]
        ]

    def location(self) -> Json:
        """For the Admin service."""
        return self.store.location(self.prefix, self.reader)

    def objects(self, folder: str = "") -> list[str]:
        """Their full keys. `folder` is "snapshots" or "changes"."""
        return [key for key in self.store.keys(self.prefix + "/") if f"/{folder}" in key]

    def begin(self, verb: str, *flags: str) -> subprocess.Popen[str]:
        """Starts `quorate backup`."""
        credentials = self.store.credentials if verb == "prune" else self.reader
        options = [f"--{option}" for option in self._options()]
        return subprocess.Popen(
            [QUORATE, "backup", verb, self.url, *options, *flags],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | credentials,
        )

    def run(self, verb: str, *flags: str) -> str:
        """What the command prints. A failure raises Refused, with the output and the exit code."""
        process = self.begin(verb, *flags)
        printed, errors = process.communicate()
        if process.returncode != 0:
            raise Refused(printed + errors, process.returncode)
        return printed

    def lines(self) -> list[Json]:
        return list(json.loads(self.run("list", "--write-out=json"))["lines"])

    def prune(self, timeline: str) -> str:
        return self.run("prune", f"--timeline={timeline}", "--write-out=json")

    def restore(self, cluster: Cluster, *flags: str) -> Member:
        """Restores a new member of `cluster`, and starts it."""
        member = cluster.new_member()
        self.run("restore", *bootstrap_flags(member), *flags)
        member.start()
        member.wait_healthy()
        return member


def bootstrap_flags(member: Member) -> list[str]:
    return [
        f"--name={member.name}",
        f"--data-dir={member.data_dir}",
        f"--initial-advertise-peer-urls={member.peer_url}",
    ]


def start(cluster: Cluster, archive: Archive, *flags: str) -> Member:
    """A cluster of one whose first snapshot is in the archive."""
    member = cluster.new_member()
    member.flags += [*archive.member_flags(), *flags]
    member.start()
    member.wait_healthy()
    wait_until_shipped(as_root(member))
    return member


def ship(member: Member, key: str) -> Json:
    Gateway(member).put(key, "value")
    return wait_until_shipped(as_root(member))


def refusal(archive: Archive, spare: Cluster, *flags: str) -> str:
    """Why a restore fails. It must leave nothing behind."""
    member = spare.new_member()
    with pytest.raises(Refused) as refused:
        archive.run("restore", *bootstrap_flags(member), *flags)
    assert refused.value.code == 1
    assert not list(spare.folder.glob(f"*{member.name}*"))
    return refused.value.message
