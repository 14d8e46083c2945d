"""Random requests, drawn from so few keys, leases and names that they often collide."""

import random
from collections.abc import Callable, Sequence
from typing import Any

from e2e.process.rpc import Message

MAX_TXN_OPS = 8
MAX_REQUEST_BYTES = 100_000

# Go's sort is stable for up to twelve items, which makes the order of ties comparable.
KEYS = [b"\0", b"a", b"a\0", b"a/1", b"a/2", b"a0", b"b", b"b/1", b"c", b"\x80", b"\xff\xff"]
VALUES = [b"", b"1", b"2", b"10", b"\0", b"\xfe\xff", "zoë".encode()]
LEASES = [1, 2, 3, -255, 2**63 - 1]
USERS = ["alice", "bob", "zoë"]
ROLES = ["readers", "writers", "others"]
PASSWORDS = ["one", "two"]

Call = tuple[str, Message]


class Requests:
    def __init__(self, rng: random.Random, revisions: Callable[[], tuple[int, int]]) -> None:
        """`revisions` gives the store's compact revision and its current one."""
        self._rng = rng
        self._pick: Callable[[Sequence[Any]], Any] = rng.choice
        self._revisions = revisions

    def _one_in(self, times: int) -> bool:
        return self._rng.randrange(times) == 0

    def _some(self, times: int, **fields: Any) -> Message:
        """Keeps each field with a probability of one in the given number."""
        return {name: value for name, value in fields.items() if self._one_in(times)}

    def _key(self) -> bytes:
        return b"" if self._one_in(60) else self._pick(KEYS)

    def _span(self) -> Message:
        key = self._key()
        return {"key": key} | self._some(2, range_end=self._pick([b"\0", b"d", self._key()]))

    def revision(self) -> int:
        """Usually a revision near the start or the end of the history."""
        compacted, current = self._revisions()
        near = self._pick([compacted, current, current]) + self._rng.randint(-2, 2)
        return self._pick([near, near, near, self._rng.randint(compacted, current), 0, -1])

    def range(self) -> Message:
        filters = ["min_mod", "max_mod", "min_create", "max_create"]
        return (
            self._span()
            | self._some(3, limit=self._rng.randint(-1, 4))
            | self._some(3, sort_order=self._rng.randrange(3))
            | self._some(3, sort_target=self._rng.randrange(5))
            | self._some(6, revision=self.revision(), serializable=True)
            | self._some(8, keys_only=True, count_only=True)
            | self._some(12, **{f"{each}_revision": self.revision() for each in filters})
        )

    def put(self) -> Message:
        request = {"key": self._key(), "value": self._pick(VALUES)}
        request |= self._some(4, lease=self._pick(LEASES), prev_kv=True)
        request |= self._some(15, ignore_value=True, ignore_lease=True)
        if "ignore_value" in request and not self._one_in(4):
            del request["value"]
        return request

    def delete(self) -> Message:
        span = self._span() if self._one_in(2) else {"key": self._key()}
        return span | self._some(2, prev_kv=True)

    def _compare(self) -> Message:
        operands = [
            {"version": self._rng.randrange(3)},
            {"create_revision": self.revision()},
            {"mod_revision": self.revision()},
            {"value": self._pick(VALUES)},
            {"lease": self._pick([0, *LEASES])},
        ]
        target = self._rng.randrange(5)
        operand = self._pick([{}, *operands]) if self._one_in(10) else operands[target]
        result = 9 if self._one_in(30) else self._rng.randrange(4)
        return self._span() | {"target": target, "result": result} | operand

    def _operation(self, depth: int) -> Message:
        if self._one_in(100):
            return {}
        if depth < 3 and self._one_in(5):
            return {"request_txn": self.txn(depth + 1)}
        kind, make = self._pick(
            [("range", self.range), ("put", self.put), ("put", self.put)]
            + [("range", self.range), ("delete_range", self.delete)]
        )
        return {f"request_{kind}": make()}

    def txn(self, depth: int = 0) -> Message:
        def count() -> range:
            return range(MAX_TXN_OPS + 1 if self._one_in(150) else self._pick([0, 1, 1, 2, 3]))

        return {
            "compare": [self._compare() for _ in count()],
            "success": [self._operation(depth) for _ in count()],
            "failure": [self._operation(depth) for _ in count()],
        }

    def key_call(self) -> Call:
        name, make = self._pick(
            [("Range", self.range), ("Put", self.put), ("Txn", self.txn)] * 3
            + [("DeleteRange", self.delete), ("RangeStream", self.range)]
        )
        return f"KV/{name}", make()

    def lease_call(self) -> Call:
        """These leases outlive the test, since the two sides would not expire them at the same
        time."""
        lease = {"ID": self._pick(LEASES)}
        lifetime = self._pick([5_000, 100_000, 9_000_000_000, 9_000_000_001])
        name, request = self._pick(
            [
                ("Grant", lease | {"TTL": lifetime}),
                ("Grant", lease | {"TTL": 5_000}),
                ("Revoke", lease),
                ("KeepAlive", lease),
                ("TimeToLive", lease | self._some(2, keys=True)),
                ("Leases", {}),
            ]
        )
        return f"Lease/Lease{name}", request

    def watch(self) -> Message:
        return (
            self._span()
            | self._some(2, start_revision=self.revision(), prev_kv=True)
            | self._some(4, filters=self._rng.sample([0, 1, 7], self._pick([1, 1, 2])))
            | self._some(3, watch_id=self._pick([1, 2, 2**40]))
        )

    def auth_call(self) -> Call:
        """None of these calls changes root's rights."""
        user, role = self._pick(USERS), self._pick(ROLES)
        password = self._pick(PASSWORDS)
        span = self._span()
        permission = span | {"permType": self._pick([0, 1, 2, 2])}
        wide = {"key": self._pick(KEYS[:3]), "range_end": self._pick([b"\0", b"b", b"c"])}
        building = [
            ("UserAdd", {"name": user, "password": password}),
            ("RoleAdd", {"name": role}),
            ("UserGrantRole", {"user": user, "role": role}),
            ("RoleGrantPermission", {"name": role, "perm": permission}),
            ("RoleGrantPermission", {"name": role, "perm": permission | wide}),
        ]
        others = [
            ("UserAdd", {"name": user, "options": {"no_password": True}}),
            ("UserDelete", {"name": user}),
            ("UserChangePassword", {"name": user, "password": password}),
            ("UserGet", {"name": self._pick([user, "root"])}),
            ("UserList", {}),
            ("UserRevokeRole", {"name": user, "role": role}),
            ("RoleDelete", {"role": role}),
            ("RoleGet", {"role": self._pick([role, "root"])}),
            ("RoleList", {}),
            ("RoleRevokePermission", {"role": role} | span),
            ("AuthStatus", {}),
        ]
        name, request = self._pick(building * 3 + others)
        return f"Auth/{name}", request

    def login(self) -> Call:
        return "Auth/Authenticate", {"name": self._pick(USERS), "password": self._pick(PASSWORDS)}

    def maintenance_call(self) -> Call:
        name, request = self._pick(
            [("HashKV", {"revision": max(self.revision(), 0)})] * 4
            + [("Status", {}), ("Alarm", {"alarm": self._rng.randrange(3)})]
        )
        return f"Maintenance/{name}", request

    def odd_call(self) -> Call:
        """A call that the other methods here never generate. Most are invalid."""
        unsorted = {"key": b"a"} | self._pick([{"sort_order": 3}, {"sort_target": 5}])
        return self._pick(
            [
                ("KV/Range", unsorted),
                ("KV/Txn", {"failure": [{"request_range": unsorted}]}),
                ("KV/Put", {"key": b"a", "value": bytes(MAX_REQUEST_BYTES + 1)}),
                ("KV/Put", {"key": b"a", "value": bytes(MAX_REQUEST_BYTES + 600_000)}),
                ("KV/Put", {"key": b"a", "lease": 1, "ignore_lease": True}),
                ("Lease/LeaseGrant", {"TTL": 5_000}),
                ("Auth/UserAdd", {"password": "one"}),
                ("Auth/UserAdd", {"name": "long", "password": "x" * 73}),
                ("Auth/RoleAdd", {}),
                ("Auth/RoleAdd", {"name": "root"}),
                ("Auth/RoleGrantPermission", {"name": self._pick(ROLES)}),
                ("Cluster/MemberAdd", {"peerURLs": self._pick([[], ["no url"]])}),
                ("Cluster/MemberRemove", {"ID": 5}),
                ("Cluster/MemberPromote", {"ID": 5}),
                ("Election/Proclaim", {}),
                ("Election/Resign", {}),
            ]
        )
