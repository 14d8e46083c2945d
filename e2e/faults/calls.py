"""Clients of leases, locks and auth. tests/linearizability/history.h says what each call means."""

import random
import time
from collections.abc import Callable
from contextlib import suppress

from e2e.faults.clients import KEYS, Client, History, attach, put, range_of
from e2e.faults.membership import CALL_TIMEOUT, Members
from e2e.process.clients import Refused
from e2e.process.rpc import Connection, Message, Stream

NO_LEASE = "etcdserver: requested lease not found"
NO_ACCESS = (
    "etcdserver: invalid auth token",
    "etcdserver: permission denied",
    "etcdserver: authentication failed, invalid user ID or password",
)
LOCK = "m"


def _ask(connection: Connection, method: str, request: Message, seconds: float) -> Message:
    """Cancels the call after the given number of seconds."""
    with connection.open(method) as stream:
        stream.send(request)
        stream.half_close()
        try:
            return stream.receive(seconds)
        except TimeoutError:
            raise Refused("cancelled") from None


class RoamingClient:
    """Makes each call on a random member, so that it reaches members that lag behind."""

    def __init__(
        self, name: str, membership: Members, history: History, rng: random.Random
    ) -> None:
        self._name = name
        self._membership = membership
        self._history = history
        self._rng = rng

    def act(self, number: int) -> None:
        """Runs one scenario. `number` is unique. Raises Refused if the scenario is interrupted."""
        raise NotImplementedError

    def _anywhere(self) -> Connection:
        return self._membership.connection(self._rng.choice(self._membership.hosts))

    def _client(self) -> Client:
        return Client(self._name, self._history, self._anywhere())

    def _retry(self, step: Callable[[], object], tries: int = 6) -> None:
        for _ in range(tries - 1):
            with suppress(Refused):
                step()
                return
        step()

    def _grant(self, lease: int, seconds: int) -> None:
        text = f"grant {lease:x} {seconds * 10**9}"
        with self._history.call(self._name, text, "lease") as call:
            call.yes(self._anywhere().call("Lease/LeaseGrant", {"ID": lease, "TTL": seconds}))

    def _renew(self, lease: int) -> bool:
        with self._history.call(self._name, f"renew {lease:x}", "renewal") as call:
            reply = _ask(self._anywhere(), "Lease/LeaseKeepAlive", {"ID": lease}, CALL_TIMEOUT)
            call.answer(reply.get("TTL", 0) > 0)
        return call.succeeded

    def _revoke(self, lease: int) -> None:
        with self._history.call(self._name, f"revoke {lease:x}", "revocation", NO_LEASE) as call:
            call.yes(self._anywhere().call("Lease/LeaseRevoke", {"ID": lease}))


class LeaseClient(RoamingClient):
    """Attaches keys to short leases, and revokes those or lets them expire."""

    def __init__(
        self, name: str, membership: Members, history: History, rng: random.Random
    ) -> None:
        super().__init__(name, membership, history, rng)
        self._abandoned: list[int] = []

    def act(self, number: int) -> None:
        if self._abandoned and not self._probe(self._abandoned[0]):
            self._abandoned.pop(0)
            self._history.add("expiry")
        self._grant(number, seconds=1)
        self._list()
        for key in [f"l{number:x}", self._rng.choice(KEYS)]:
            self._client().run("leased put", attach(key, f"v{number:x}", number))
        for _ in range(self._rng.randrange(4)):
            time.sleep(self._rng.uniform(0, 0.2))
            self._renew(number)
        if self._rng.random() < 0.4:
            self._abandoned.append(number)
            return
        self._revoke(number)
        self._list()
        self._rng.choice([self._probe, self._renew])(number)

    def _probe(self, lease: int) -> bool:
        with self._history.call(self._name, f"probe {lease:x}", "time to live") as call:
            call.answer(
                "grantedTTL" in self._anywhere().call("Lease/LeaseTimeToLive", {"ID": lease})
            )
        return call.succeeded

    def _list(self) -> None:
        with self._history.call(self._name, "leases", "lease list") as call:
            reply = self._anywhere().call("Lease/LeaseLeases")
            call.yes(reply, *[f"{each['ID']:x}" for each in reply.get("leases", [])])


class LockClient(RoamingClient):
    """Waits for the lock, but soon cancels each call and makes it again with the same lease."""

    def act(self, number: int) -> None:
        self._grant(number, seconds=3)
        try:
            if self._lock(number):
                time.sleep(self._rng.uniform(0, 0.12))
                if self._rng.random() < 0.8:
                    self._unlock(number)
        finally:
            self._retry(lambda: self._revoke(number))

    def _lock(self, lease: int) -> bool:
        request = {"name": LOCK.encode(), "lease": lease}
        for attempt in range(8):
            kind = "retried lock" if attempt else "lock"
            seconds = self._rng.choice([0.003, 0.03, 0.1, CALL_TIMEOUT])
            with suppress(Refused):
                with self._history.call(self._name, f"lock {LOCK}/{lease:x}", kind) as call:
                    call.yes(_ask(self._anywhere(), "Lock/Lock", request, seconds))
                return True
        return False

    def _unlock(self, lease: int) -> None:
        key = f"{LOCK}/{lease:x}"
        with self._history.call(self._name, f"unlock {key}", "unlock") as call:
            call.yes(self._anywhere().call("Lock/Unlock", {"key": key.encode()}))


class AuthClient(RoamingClient):
    """Gives a new user access, takes it away, and tries it before and after."""

    # Nobody writes the first key, so deleting it creates no revision.
    EMPTY, WATCHED = b"p", "q"

    def act(self, number: int) -> None:
        user, keys = f"u{number:x}", range_of("p..r")
        with self._history.call(self._name, f"allow {user}", "new user") as call:
            steps: dict[str, Message] = {
                "RoleAdd": {"name": user},
                "RoleGrantPermission": {"name": user, "perm": keys | {"permType": "READWRITE"}},
                "UserAdd": {"name": user, "password": "first"},
                "UserGrantRole": {"user": user, "role": user},
            }
            for method, request in steps.items():
                self._anywhere().call(f"Auth/{method}", request)
            token = self._anywhere().login(user, "first")
            call.answer(True)
        self._use(user, token, by_login=True)

        denials: list[tuple[str, str, Message]] = [
            ("new password", "UserChangePassword", {"name": user, "password": "second"}),
            ("deleted user", "UserDelete", {"name": user}),
            ("revoked role", "UserRevokeRole", {"name": user, "role": user}),
            ("revoked permission", "RoleRevokePermission", keys | {"role": user}),
        ]
        kind, method, request = self._rng.choice(denials)
        with suppress(TimeoutError), self._anywhere().open("Watch/Watch", token) as stream:
            stream.send({"create_request": range_of(self.WATCHED)})
            stream.receive(CALL_TIMEOUT)
            with self._history.call(self._name, f"deny {user}", kind) as call:
                self._anywhere().call(f"Auth/{method}", request)
                call.answer(True)
            for _ in range(3):
                self._use(user, token, by_login=kind in ("new password", "deleted user"))
            self._use_watch(user, stream)

    def _use(self, user: str, token: str, by_login: bool) -> None:
        connection = self._anywhere()
        method = self._rng.choice(["KV/Range", "KV/DeleteRange", *(["login"] if by_login else [])])
        with (
            suppress(Refused),
            self._history.call(self._name, f"use {user}", "access", *NO_ACCESS) as call,
        ):
            if method == "login":
                connection.login(user, "first")
            else:
                connection.call(method, {"key": self.EMPTY}, token)
            call.answer(True)

    def _use_watch(self, user: str, stream: Stream) -> None:
        """An open watch has access if it receives what is written from now on."""
        with self._history.call(self._name, f"use {user}", "open watch") as call:
            self._client().run("put", put(self.WATCHED, user))
            while call.text_of_response is None:
                response = stream.receive(CALL_TIMEOUT)
                values = [each["kv"].get("value") for each in response.get("events", [])]
                if user.encode() in values or "canceled" in response:
                    call.answer(user.encode() in values)
