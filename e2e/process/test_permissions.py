"""Permissions are checked alike on every member, in a full store and inside a transaction."""

import re
from dataclasses import replace

import pytest

from e2e.process.access_table import BOB, LEASES, NO_MEMBER, OPERATIONS, OWN, TABLE, Row
from e2e.process.callers import outcome
from e2e.process.rpc import Connection
from e2e.process.runbooks import enable_auth


@pytest.fixture
def members(cluster):
    members = cluster.start(3)
    enable_auth(members[0])
    with Connection(members[0]) as connection:
        root = connection.login("root", "secret")
        for key, kind in [(b"r", "READ"), (b"w", "WRITE")]:
            grant = {"name": "writer", "perm": {"key": key, "permType": kind}}
            connection.call("Auth/RoleGrantPermission", grant, root)
        for key, lease in LEASES.items():
            connection.call("Lease/LeaseGrant", {"ID": lease, "TTL": 600}, root)
            connection.call("KV/Put", {"key": key, "lease": lease}, root)
    return members


def wrong_rows(members, table):
    """Tries each row on the leader and on the followers."""
    wrong = []
    for member in members:
        with Connection(member) as connection:
            alice = connection.login("alice", "wonder")
            for row in table:
                for caller, token in [("nobody", ""), ("alice", alice)]:
                    actual = outcome(connection, row.name, row.request, token)
                    if not re.search(row.expected(caller), actual):
                        wrong.append(f"{member.name} answers {caller} {actual!r} to {row}")
    return wrong


def state(member):
    """All that alice may not change."""
    with Connection(member) as connection:
        root = connection.login("root", "secret")
        replies = [
            connection.call(name, request, root)
            for name, request in [
                ("KV/Range", {"key": b"b", "range_end": b"w"}),
                ("KV/Range", {"key": b"x", "range_end": b"\0"}),
                ("KV/Range", {"key": b"x", "revision": 1}),
                ("Auth/AuthStatus", {}),
                ("Cluster/MemberList", {"linearizable": True}),
                ("Maintenance/Alarm", {}),
            ]
        ]
    return [reply | {"header": None} for reply in replies]


def test_every_rpc_checks_its_caller(members):
    before = state(members[0])
    assert not wrong_rows(members, TABLE)
    assert state(members[0]) == before


def test_callers_are_checked_while_the_store_is_full(members):
    with Connection(members[0]) as connection:
        alarm = {"action": "ACTIVATE", "alarm": "NOSPACE", "memberID": NO_MEMBER}
        connection.call("Maintenance/Alarm", alarm, connection.login("root", "secret"))
    assert not wrong_rows(members, [row for row in TABLE if "alice" not in row.callers])


def test_an_operation_in_any_branch_at_any_depth_is_checked_as_if_it_stood_alone(members):
    fields = {"Range": "range", "Put": "put", "DeleteRange": "delete_range", "Txn": "txn"}
    table = []
    for row in OPERATIONS:
        for branch in ["success", "failure"]:
            operation = {f"request_{fields[row.name.removeprefix('KV/')]}": row.request}
            for _ in range(3):
                table.append(replace(row, name="KV/Txn", request={branch: [operation]}))
                operation = {"request_txn": {branch: [operation]}}
    before = state(members[0])
    assert not wrong_rows(members, table)
    assert state(members[0]) == before


def test_a_lease_names_its_keys_only_to_who_may_read_them_all(members):
    ask = {"ID": OWN, "keys": True}
    with Connection(members[0]) as connection:
        alice = connection.login("alice", "wonder")
        assert connection.call("Lease/LeaseTimeToLive", ask, alice)["keys"] == [b"a"]
        connection.call("KV/Put", {"key": b"w", "lease": OWN}, alice)
    assert not wrong_rows(members, [Row("Lease/LeaseTimeToLive", ask, BOB)])
