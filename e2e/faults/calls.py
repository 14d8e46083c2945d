"""Clients of leases, locks and auth. tests/linearizability/history.h says what each call means."""

import random
import time
from collections.abc import Callable
from contextlib import suppress

from e2e.faults.clients import KEYS, Client, History, attach, put, range_of
from e2e.faults.roster import PATIENCE, Roster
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
    """Cancels the call after so many seconds."""
    with connection.open(method) as stream:
        stream.send(request)
        stream.half_close()
        try:
            return stream.receive(seconds)
        except TimeoutError:
            raise Refused("cancelled") from None


class Wanderer:
    """Makes each call on any member, so that it meets those that lag behind its last answer."""

    def __init__(self, name: str, roster: Roster, history: History, dice: random.Random) -> None:
        self._name = name
        self._roster = roster
        self._history = history
        self._dice = dice

    def act(self, number: int) -> None:
        """Goes through one story. No other has this `number`. Raises Refused if it breaks off."""
        raise NotImplementedError

    def _anywhere(self) -> Connection:
        return self._roster.connection(self._dice.choice(self._roster.hosts))

    def _client(self) -> Client:
        return Client(self._name, self._history, self._anywhere())

    def _insist(self, step: Callable[[], object], tries: int = 6) -> None:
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
            reply = _ask(self._anywhere(), "Lease/LeaseKeepAlive", {"ID": lease}, PATIENCE)
            call.answer(reply.get("TTL", 0) > 0)
        return call.succeeded

    def _revoke(self, lease: int) -> None:
        with self._history.call(self._name, f"revoke {lease:x}", "revocation", NO_LEASE) as call:
            call.yes(self._anywhere().call("Lease/LeaseRevoke", {"ID": lease}))


class Tenant(Wanderer):
    """Attaches keys to short leases, and revokes those or lets them expire."""

    def __init__(self, name: str, roster: Roster, history: History, dice: random.Random) -> None:
        super().__init__(name, roster, history, dice)
        self._abandoned: list[int] = []

    def act(self, number: int) -> None:
        if self._abandoned and not self._probe(self._abandoned[0]):
            self._abandoned.pop(0)
            self._history.add("expiry")
        self._grant(number, seconds=1)
        self._list()
        for key in [f"l{number:x}", self._dice.choice(KEYS)]:
            self._client().run("leased put", attach(key, f"v{number:x}", number))
        for _ in range(self._dice.randrange(4)):
            time.sleep(self._dice.uniform(0, 0.2))
            self._renew(number)
        if self._dice.random() < 0.4:
            self._abandoned.append(number)
            return
        self._revoke(number)
        self._list()
        self._dice.choice([self._probe, self._renew])(number)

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


class Contender(Wanderer):
    """Waits for the lock, but soon cancels each call and makes it again with the same lease."""

    def act(self, number: int) -> None:
        self._grant(number, seconds=3)
        try:
            if self._lock(number):
                time.sleep(self._dice.uniform(0, 0.12))
                if self._dice.random() < 0.8:
                    self._unlock(number)
        finally:
            self._insist(lambda: self._revoke(number))

    def _lock(self, lease: int) -> bool:
        request = {"name": LOCK.encode(), "lease": lease}
        for attempt in range(8):
            kind = "retried lock" if attempt else "lock"
            seconds = self._dice.choice([0.003, 0.03, 0.1, PATIENCE])
            with suppress(Refused):
                with self._history.call(self._name, f"lock {LOCK}/{lease:x}", kind) as call:
                    call.yes(_ask(self._anywhere(), "Lock/Lock", request, seconds))
                return True
        return False

    def _unlock(self, lease: int) -> None:
        key = f"{LOCK}/{lease:x}"
        with self._history.call(self._name, f"unlock {key}", "unlock") as call:
            call.yes(self._anywhere().call("Lock/Unlock", {"key": key.encode()}))


class Warden(Wanderer):
    """Gives a new user access, takes it away, and tries it before and after."""

    # Nobody writes the first, so a delete of it has no revision.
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
        kind, method, request = self._dice.choice(denials)
        with suppress(TimeoutError), self._anywhere().open("Watch/Watch", token) as stream:
            stream.send({"create_request": range_of(self.WATCHED)})
            stream.receive(PATIENCE)
            with self._history.call(self._name, f"deny {user}", kind) as call:
                self._anywhere().call(f"Auth/{method}", request)
                call.answer(True)
            for _ in range(3):
                self._use(user, token, by_login=kind in ("new password", "deleted user"))
            self._eavesdrop(user, stream)

    def _use(self, user: str, token: str, by_login: bool) -> None:
        connection = self._anywhere()
        method = self._dice.choice(["KV/Range", "KV/DeleteRange", *(["login"] if by_login else [])])
        with (
            suppress(Refused),
            self._history.call(self._name, f"use {user}", "access", *NO_ACCESS) as call,
        ):
            if method == "login":
                connection.login(user, "first")
            else:
                connection.call(method, {"key": self.EMPTY}, token)
            call.answer(True)

    def _eavesdrop(self, user: str, stream: Stream) -> None:
        """An open watch uses the access if it is sent what is written from now on."""
        with self._history.call(self._name, f"use {user}", "open watch") as call:
            self._client().run("put", put(self.WATCHED, user))
            while call.text_of_answer is None:
                response = stream.receive(PATIENCE)
                values = [each["kv"].get("value") for each in response.get("events", [])]
                if user.encode() in values or "canceled" in response:
                    call.answer(user.encode() in values)
