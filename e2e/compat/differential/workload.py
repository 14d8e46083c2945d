"""The steps that run on both sides. They depend only on the seed and on etcd's responses."""

import random
from collections.abc import Callable

from e2e.compat.differential.comparison import Comparison
from e2e.compat.differential.requests import (
    KEYS,
    LEASES,
    MAX_REQUEST_BYTES,
    PASSWORDS,
    ROLES,
    USERS,
    Call,
    Requests,
)
from e2e.compat.differential.sides import (
    BEARER,
    FORGER,
    NOBODY,
    ROOT,
    Error,
    Response,
    parts,
    puts_only_when_nested,
)
from e2e.compat.differential.watching import Watches, watches
from e2e.process.rpc import Message
from e2e.real_etcd import etcd_version
from e2e.waiting import wait_for

_ROOT_LOGIN = {"name": ROOT, "password": "secret"}
_EVERYTHING = {"key": b"\0", "range_end": b"\0"}


class Workload:
    def __init__(self, comparison: Comparison, seed: int) -> None:
        self._comparison = comparison
        self._rng = random.Random(seed)
        self._compacted = -1
        self._auth = False
        self._alarmed = False
        # Revisions in which a Txn both deleted and put.
        self._mixed: set[int] = set()
        self._requests = Requests(self._rng, lambda: (self._compacted, comparison.revision))

    def begin(self) -> None:
        """Runs the steps that can happen only once, or are too slow to repeat."""
        self._as_root("Maintenance/HashKV", {})
        self._as_root("Auth/AuthEnable", {})
        self._as_root("Auth/UserAdd", _ROOT_LOGIN)
        self._as_root("Auth/AuthEnable", {})
        self._as_root("Auth/UserGrantRole", {"user": ROOT, "role": ROOT})
        self._let_a_lease_expire()
        self._watch_in_fragments()

    def step(self) -> None:
        requests = self._requests
        steps: list[tuple[float, Callable[[], object]]] = [
            (50, lambda: self._send(requests.key_call())),
            (12, lambda: self._send(requests.lease_call())),
            (14, lambda: self._send(requests.auth_call())),
            (4, lambda: self._send(requests.login())),
            (4, lambda: self._send(requests.maintenance_call())),
            (4, lambda: self._send(requests.odd_call())),
            (1.5, self._compact),
            (2, self._watch),
            (1, self._grant_and_revoke),
            (1, self._lock),
            (1, self._elect),
            (0.4, self._raise_an_alarm),
            (0.4, self._try_to_remove_root),
            (0.6, self._switch_auth),
        ]
        weights, actions = zip(*steps, strict=True)
        self._rng.choices(actions, weights)[0]()

    def end(self) -> None:
        self._as_root("KV/Range", _EVERYTHING)
        self._as_root("Maintenance/HashKV", {})

    def _caller(self) -> str:
        # While an alarm is raised, etcd 3.5 does not check the permissions of writes.
        if self._alarmed and etcd_version() < (3, 6):
            return ROOT
        return self._rng.choice([ROOT] * 7 + USERS * 3 + [BEARER, FORGER, NOBODY])

    def _send(self, call: Call) -> Response:
        name, request = call
        caller = self._caller()
        answer = self._comparison.ask(name, self._fit(request, caller), caller)
        if {"deleted", "response_put"} <= {field for part in parts(answer) for field in part}:
            self._mixed.add(self._comparison.revision)
        return answer

    def _fit(self, request: Message, caller: str) -> Message:
        """Alters the requests for which etcd cannot give the expected response."""
        # etcd 3.5 would run such a Txn in a full store, so it cannot show whether it is valid.
        if self._alarmed and etcd_version() < (3, 6) and puts_only_when_nested(request):
            request["failure"].append({"request_put": {"key": b"a"}})
        # etcd requires other permissions for a range that ends before it begins.
        if self._auth and caller in USERS:
            for part in parts(request):
                if b"\0" < part.get("range_end", b"") <= part.get("key", b""):
                    del part["range_end"]
        return request

    def _as_root(self, name: str, request: Message) -> Response:
        return self._comparison.ask(name, request, ROOT)

    def _compact(self) -> None:
        revision = self._requests.revision()
        # etcd loses a key that was deleted and put again in the revision it compacts to.
        if revision in self._mixed:
            return
        answer = self._send(("KV/Compact", {"revision": revision, "physical": True}))
        if not isinstance(answer, Error):
            self._compacted = revision

    def _switch_auth(self) -> None:
        name = self._rng.choice(["Auth/AuthEnable", "Auth/AuthEnable", "Auth/AuthDisable"])
        if isinstance(self._send((name, {})), Error):
            return
        self._auth = name == "Auth/AuthEnable"
        self._as_root("Auth/Authenticate", _ROOT_LOGIN)
        # The others go on with the tokens that they had.
        for user in self._rng.sample(USERS, 2):
            for password in PASSWORDS:
                self._as_root("Auth/Authenticate", {"name": user, "password": password})

    def _grant_and_revoke(self) -> None:
        """Random requests would seldom revoke exactly what was granted."""
        user, role = self._rng.choice(USERS), self._rng.choice(ROLES)
        login = {"name": user, "password": self._rng.choice(PASSWORDS)}
        span = {"key": self._rng.choice(KEYS), "range_end": b"\0"}
        self._as_root("Auth/UserAdd", login)
        self._as_root("Auth/Authenticate", login)
        self._as_root("Auth/RoleAdd", {"name": role})
        self._as_root("Auth/UserGrantRole", {"user": user, "role": role})
        self._as_root("Auth/RoleGrantPermission", {"name": role, "perm": span | {"permType": 2}})
        self._as_root("Auth/RoleGet", {"role": role})
        self._comparison.ask("KV/Range", span, user)
        if self._rng.random() < 0.5:
            self._as_root("Auth/RoleRevokePermission", span | {"role": role})
        else:
            self._as_root("Auth/UserRevokeRole", {"name": user, "role": role})
        self._comparison.ask("KV/Range", span, user)

    def _try_to_remove_root(self) -> None:
        if self._auth:
            self._send(("Auth/UserDelete", {"name": ROOT}))
            self._send(("Auth/RoleDelete", {"role": ROOT}))
            self._send(("Auth/UserRevokeRole", {"name": ROOT, "role": ROOT}))

    def _use_keys(self, times: int) -> None:
        requests = self._requests
        for _ in range(times):
            self._send(self._rng.choice([requests.key_call] * 5 + [requests.lease_call])())

    def _raise_an_alarm(self) -> None:
        # etcd 3.5 exits on an undefined type.
        undefined = [7] if etcd_version() >= (3, 6) else []
        alarm = {"memberID": 5, "alarm": self._rng.choice([0, 1, 1, 2, 2, *undefined])}
        self._send(("Maintenance/Alarm", alarm | {"action": "ACTIVATE"}))
        self._alarmed = True
        self._use_keys(10)
        nested_put = {"request_txn": {"success": [{"request_put": {"key": b"a"}}]}}
        self._as_root("KV/Txn", {"failure": [nested_put]})
        self._compact()
        self._send(self._requests.maintenance_call())
        self._alarmed = False
        self._send(("Maintenance/Alarm", alarm | {"action": "DEACTIVATE"}))
        self._as_root("Maintenance/Alarm", alarm | {"action": "DEACTIVATE"})

    def _watch(self) -> None:
        """Permissions do not change meanwhile, since only Quorate cancels a watch for that."""
        caller = self._caller()
        with watches(self._comparison, caller) as stream:
            for _ in range(self._rng.randint(1, 2)):
                for _ in range(self._rng.randint(1, 4)):
                    stream.create(self._fit(self._requests.watch(), caller), self._compacted)
                    self._use_keys(self._rng.randrange(5))
                self._compare_events(stream)
                if stream.running and self._rng.random() < 0.5:
                    stream.cancel(self._rng.choice(list(stream.running)))
                if self._rng.random() < 0.2:
                    self._compact()

    def _compare_events(self, stream: Watches) -> None:
        while self._comparison.revision < stream.last_start():
            self._as_root("KV/Put", {"key": self._rng.choice(KEYS)})
        stream.compare_events()

    def _let_a_lease_expire(self) -> None:
        def expired() -> bool:
            request = {"key": b"a", "count_only": True}
            answers = [side.ask("KV/Range", request, ROOT) for side in self._comparison.sides]
            return all(isinstance(each, dict) and "count" not in each for each in answers)

        with watches(self._comparison, ROOT) as stream:
            stream.create(_EVERYTHING | {"prev_kv": True}, self._compacted)
            self._as_root("Lease/LeaseGrant", {"ID": 7, "TTL": self._rng.randint(-1, 1)})
            self._as_root("Lease/LeaseGrant", {"ID": 8, "TTL": 4})
            puts = [{"request_put": {"key": key, "lease": 8}} for key in [b"c", b"a", b"b"]]
            self._as_root("KV/Txn", {"success": puts})
            wait_for("the lease to expire", expired)
            self._as_root("Lease/LeaseTimeToLive", {"ID": 8})
            self._as_root("Lease/LeaseKeepAlive", {"ID": 7})
            stream.compare_events()

    def _watch_in_fragments(self) -> None:
        span = {"key": b"large/", "range_end": b"large0"}
        for index in range(15):
            value = bytes(self._rng.randrange(MAX_REQUEST_BYTES // 2, MAX_REQUEST_BYTES - 1000))
            self._as_root("KV/Put", {"key": b"large/%d" % index, "value": value})
        with watches(self._comparison, ROOT) as stream:
            for fragment in [True, False]:
                stream.create(span | {"prev_kv": True, "fragment": fragment}, self._compacted)
            self._as_root("KV/DeleteRange", span)
            stream.compare_events()

    def _contend(self, name: str, request: Message) -> Response:
        """Nobody else wants the name, so the call never waits."""
        return self._send((name, request | {"name": b"b/x", "lease": self._rng.choice(LEASES)}))

    def _withdraw(self) -> None:
        self._as_root("KV/DeleteRange", {"key": b"b/x/", "range_end": b"b/x0", "prev_kv": True})

    def _lock(self) -> None:
        held = self._contend("Lock/Lock", {})
        if not isinstance(held, Error):
            self._send(("Lock/Unlock", {"key": held["key"]}))
        self._withdraw()

    def _elect(self) -> None:
        won = self._contend("Election/Campaign", {"value": b"first"})
        if not isinstance(won, Error):
            proclaim = ("Election/Proclaim", {"leader": won["leader"], "value": b"second"})
            self._send(proclaim)
            self._as_root("Election/Observe", {"name": b"b/x"})
            self._send(("Election/Leader", {"name": b"b/x"}))
            self._send(("Election/Resign", {"leader": won["leader"]}))
            self._send(proclaim)
        self._send(("Election/Leader", {"name": b"b/x"}))
        self._withdraw()
