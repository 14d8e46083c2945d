"""What an administrator does with etcdctl, as etcd's documentation describes it."""

import re

from e2e.process.clients import Refused, etcdctl
from e2e.process.members import KeyPair, Member
from e2e.waiting import wait_for

ROOT_USER = "root:secret"
NOT_IN_SYNC = "etcdserver: can only promote a learner member which is in sync with leader"


def add_member(through: Member, learner: bool = True, user: str = "") -> tuple[Member, str]:
    """Runs `member add`. Returns the member, not yet started, and its id in hexadecimal."""
    member = through.cluster.new_member()
    command = ["member", "add", member.name, f"--peer-urls={member.peer_url}"]
    printed = etcdctl(through, *command, f"--learner={learner}", user=user)
    settings = dict(re.findall(r'(ETCD_\w+)="(.*)"', printed))
    member.flags += [
        f"--initial-cluster={settings['ETCD_INITIAL_CLUSTER']}",
        f"--initial-cluster-state={settings['ETCD_INITIAL_CLUSTER_STATE']}",
    ]
    return member, printed.split()[1]


def promote(through: Member, member_id: str, user: str = "", cert: KeyPair | None = None) -> None:
    """Runs `member promote`, and retries for as long as the learner is behind."""

    def attempt() -> bool:
        try:
            etcdctl(through, "member", "promote", member_id, user=user, cert=cert)
        except Refused as error:
            if error.message != NOT_IN_SYNC:
                raise
            return False
        return True

    wait_for("the learner to be in sync", attempt)


def enable_auth(member: Member) -> None:
    """Turns auth on, with root and with alice, who may use the keys that start with "a"."""
    for command in [
        f"user add {ROOT_USER}",
        "user grant-role root root",
        "role add writer",
        "role grant-permission writer readwrite a --prefix",
        "user add alice:wonder",
        "user grant-role alice writer",
        "auth enable",
    ]:
        etcdctl(member, *command.split())
