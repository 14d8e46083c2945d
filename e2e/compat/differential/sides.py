"""The two servers under comparison, each reduced to responses that must be equal.

`Side` removes what differs between any two servers: ids, terms, tokens, clocks and unspecified
orders. `Etcd` adjusts etcd's response to the expected response: it adds what changed between its
version and 3.7, and the intended differences of docs/compatibility.md.
"""

import copy
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from unittest.mock import ANY

from e2e.process.clients import Refused
from e2e.process.rpc import Connection, Message, Stream, merged
from e2e.real_etcd import etcd_version


@dataclass(frozen=True)
class Error:
    code: int | None
    text: str


Response = Message | Error

NOBODY = ""
ROOT = "root"
# Callers that send root's token after "Bearer ", and a token that was never issued.
BEARER = "bearer"
FORGER = "forger"

_PAST_ALL_KEYS = b"\xff" * 3

_UNORDERED = {
    "Lease/LeaseTimeToLive": "keys",
    "Lease/LeaseLeases": "leases",
    "Maintenance/Alarm": "alarms",
    "Auth/RoleGet": "perm",
}


def parts(message: Any) -> Iterator[Message]:
    """The message and all messages within it."""
    if isinstance(message, dict):
        yield message
        message = list(message.values())
    if isinstance(message, list):
        for each in message:
            yield from parts(each)


def puts_only_when_nested(request: Message) -> bool:
    outer = request.get("success", []) + request.get("failure", [])
    puts = [part for part in parts(request) if "request_put" in part]
    return bool(puts) and not any("request_put" in each for each in outer)


def _drop_leases_of_keys_only(request: Message, reply: Message) -> None:
    """For a Range or a Txn."""
    if request.get("keys_only"):
        for record in reply.get("kvs", []):
            record.pop("lease", None)
    ran = request.get("success" if reply.get("succeeded") else "failure", [])
    for operation, response in zip(ran, reply.get("responses", []), strict=False):
        _drop_leases_of_keys_only(*operation.values(), *response.values())


class Side:
    """A member, called as the user whose latest token it remembers."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._tokens = {FORGER: "forged"}
        self._ids = connection.call("Maintenance/Status")["header"]
        self._started = time.monotonic()

    def token(self, caller: str) -> str:
        if caller == BEARER:
            return f"Bearer {self._tokens.get(ROOT, 'none')}"
        return self._tokens.get(caller, "")

    def open(self, name: str, caller: str) -> Stream:
        return self._connection.open(name, self.token(caller))

    def watch_request(self, request: Message) -> Message:
        return {"create_request": request}

    def watch_response(self, reply: Message, next_revision: int) -> Message:
        """For the reply to a request about a watcher that has no events from that revision on."""
        return reply

    def ask(self, name: str, request: Message, caller: str) -> Response:
        try:
            if name == "KV/RangeStream":
                reply = merged(self._connection.range_chunks(request, self.token(caller)))
            else:
                reply = self._connection.call(name, request, self.token(caller))
        except Refused as error:
            return Error(error.code, error.message)
        if (field := _UNORDERED.get(name)) in reply:
            reply[field].sort(key=repr)
        match name:
            case "Auth/Authenticate":
                self._tokens[request["name"]] = reply.pop("token")
            case "Lease/LeaseGrant" if not request.get("ID"):
                self._connection.call("Lease/LeaseRevoke", {"ID": reply["ID"]}, self.token(caller))
                reply["ID"] = "positive" if reply["ID"] > 0 else reply["ID"]
            case "Lease/LeaseTimeToLive" if "grantedTTL" in reply:
                # A new leader adds an election timeout.
                used = reply["grantedTTL"] - reply.get("TTL", 0)
                if -1 <= used <= time.monotonic() - self._started + 1:
                    reply["TTL"] = "what is left"
            case "KV/Range" | "KV/RangeStream" | "KV/Txn" if etcd_version() >= (3, 7):
                # etcd leaves them out.
                _drop_leases_of_keys_only(request, reply)
            case "Maintenance/Status":
                # etcd's spaces depend on its version, and in 3.7 on the build.
                errors = sorted(each.split() for each in reply.get("errors", []))
                reply = {"header": reply["header"], "errors": errors}
        return self.without_ids(reply)

    def without_ids(self, reply: Message) -> Message:
        for part in parts(reply):
            for field in ["cluster_id", "member_id"]:
                if part.get(field) == self._ids[field]:
                    part[field] = "its own"
            if "raft_term" in part:
                part["raft_term"] = "some"
        return reply


_DENIED = Error(7, "etcdserver: permission denied")
_NO_USER = Error(9, "etcdserver: user name not found")
_NO_NAME = Error(3, "etcdserver: user name is empty")
_BAD_TOKEN = Error(16, "etcdserver: invalid auth token")
_ERRORS_IN_3_6 = {
    Error(2, "auth: user name is empty"): _NO_NAME,
    Error(2, "auth: invalid auth token"): _BAD_TOKEN,
    Error(2, "auth: permission denied"): _DENIED,
    Error(2, "auth: user not found"): _NO_USER,
}

_CALLER_FAULTS = {_DENIED, _NO_USER, _NO_NAME, _BAD_TOKEN}
_NAMED_BEFORE_THE_CALLER = {
    Error(3, "etcdserver: request is too large"),
    Error(11, "etcdserver: too large lease TTL"),
}
_NO_SPACE = Error(8, "etcdserver: mvcc: database space exceeded")
_ALARMS = {_NO_SPACE, Error(15, "etcdserver: corrupt cluster")}
_LONG_PASSWORD = Error(2, "bcrypt: password length exceeds 72 bytes")
_LEASE_NOT_FOUND = Error(5, "etcdserver: requested lease not found")
_COMPACTED = Error(11, "etcdserver: mvcc: required revision has been compacted")
_FUTURE = Error(11, "etcdserver: mvcc: required revision is a future revision")
_RANGE_FAULTS = {_COMPACTED, _FUTURE}
_PUT_FAULTS = {_LEASE_NOT_FOUND, Error(3, "etcdserver: key not found")}


def names_an_earlier_fault(name: str, caller: str, expected: Response, actual: Response) -> bool:
    """Whether a request had two faults, and Quorate named the one that it checks first."""
    if not (isinstance(expected, Error) and isinstance(actual, Error)):
        return False
    if actual in _NAMED_BEFORE_THE_CALLER:
        return expected in _CALLER_FAULTS | _ALARMS
    if name == "KV/Txn" and expected in _PUT_FAULTS and etcd_version() < (3, 7):
        return actual == _LEASE_NOT_FOUND or (etcd_version() < (3, 6) and actual in _RANGE_FAULTS)
    limited = caller not in (ROOT, BEARER)
    return limited and actual in _CALLER_FAULTS and expected in _ALARMS | {_LONG_PASSWORD}


def _hash_revision(request: Message, reply: Message) -> int:
    return int(request.get("revision") or reply["header"]["revision"])


class Etcd(Side):
    """etcd 3.7, adjusted by the intended differences."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._extra_auth_changes = 0
        self._compacted = -1

    def watch_response(self, reply: Message, next_revision: int) -> Message:
        # etcd names its current revision, even to a watcher that has yet to get earlier events.
        if next_revision > 0:
            header = reply["header"]
            header["revision"] = min(header["revision"], max(next_revision - 1, 1))
        return reply

    def ask(self, name: str, request: Message, caller: str) -> Response:
        request = copy.deepcopy(request)
        for part in parts(request):
            # With no order, etcd would sort only the first keys of the range.
            if part.get("sort_target") and not (part.get("sort_order") or part.get("count_only")):
                part["sort_order"] = 1
        answer = self._ask_as_of_3_7(name, request, caller)
        if isinstance(answer, Error):
            return answer
        match name:
            case "KV/Txn" if not any("key" in part for part in parts(request)):
                # etcd lets anyone send a Txn that names no key.
                if self.ask("Cluster/MemberList", {}, caller) == _NO_NAME:
                    return _NO_NAME
            case "Auth/AuthStatus":
                answer["authRevision"] -= self._extra_auth_changes
            case "Auth/RoleGrantPermission":
                self._drop_duplicate(request)
            case "KV/Compact":
                self._compacted = request["revision"]
            case "Maintenance/HashKV":
                return self._without_noted_hash(_hash_revision(request, answer), answer)
        return answer

    def _ask_as_of_3_7(self, name: str, request: Message, caller: str) -> Response:
        return super().ask(name, request, caller)

    def _without_noted_hash(self, revision: int, reply: Message) -> Response:
        if reply.get("compact_revision", 0) == self._compacted:
            return reply
        # etcd gave the hash that it noted before it compacted to this revision.
        if revision < self._compacted:
            return _COMPACTED
        reply |= {"hash": ANY, "hash_revision": revision, "compact_revision": self._compacted}
        return {field: value for field, value in reply.items() if value}

    def _drop_duplicate(self, grant: Message) -> None:
        """etcd can keep the earlier grant of a range beside the new one."""

        def call(name: str, request: Message) -> Message:
            return self._connection.call(name, request, self.token(ROOT))

        key, end = grant["perm"]["key"], grant["perm"].get("range_end", b"")
        granted = call("Auth/RoleGet", {"role": grant["name"]})["perm"]
        if [(each["key"], each.get("range_end", b"")) for each in granted].count((key, end)) > 1:
            call("Auth/RoleRevokePermission", {"role": grant["name"], "key": key, "range_end": end})
            call("Auth/RoleGrantPermission", grant)
            self._extra_auth_changes += 2


def _why_not_streamed(request: Message) -> Error | None:
    if not request.get("key"):
        return None
    if request.get("sort_order") and (request["sort_order"] != 1 or request.get("sort_target")):
        return Error(12, "RangeStream does not support custom sort orders")
    if any(field.startswith(("min_", "max_")) and value for field, value in request.items()):
        return Error(12, "RangeStream does not support revision filters")
    return None


class Etcd36(Etcd):
    def _ask_as_of_3_7(self, name: str, request: Message, caller: str) -> Response:
        if name == "KV/RangeStream":
            return _why_not_streamed(request) or super()._ask_as_of_3_7("KV/Range", request, caller)
        answer = super()._ask_as_of_3_7(name, request, caller)
        if name == "Auth/AuthStatus" and answer in (_DENIED, _NO_USER, _NO_NAME):
            return super()._ask_as_of_3_7(name, request, ROOT)
        return answer


class Etcd35(Etcd36):
    def token(self, caller: str) -> str:
        return super().token(caller).removeprefix("Bearer ")

    def watch_request(self, request: Message) -> Message:
        # For a watch with an open-ended range, it checks the permission for the first key only.
        if request.get("range_end") == b"\0":
            request = request | {"range_end": _PAST_ALL_KEYS}
        return super().watch_request(request)

    def _ask_as_of_3_7(self, name: str, request: Message, caller: str) -> Response:
        for part in parts(request):
            if part.get("sort_order", 0) > 2 or part.get("sort_target", 0) > 4:
                return Error(3, "etcdserver: invalid sort option")
        if puts_only_when_nested(request) and self._is_full():
            return _NO_SPACE
        answer = super()._ask_as_of_3_7(name, request, caller)
        if isinstance(answer, Error):
            if name == "Maintenance/Status" and answer in (_DENIED, _NO_USER):
                return super()._ask_as_of_3_7(name, request, ROOT)
            return _ERRORS_IN_3_6.get(answer, answer) if "Maintenance/" in name else answer
        if name == "Auth/RoleGet" and request["role"] == ROOT:
            answer["perm"] = [{"permType": 2, "range_end": b"\0"}]
        if name == "Maintenance/HashKV":
            answer["hash_revision"] = _hash_revision(request, answer)
        return answer

    def _is_full(self) -> bool:
        listed = self._connection.call("Maintenance/Alarm", {"alarm": "NOSPACE"}, self.token(ROOT))
        return "alarms" in listed


def etcd_side(connection: Connection) -> Etcd:
    older: dict[tuple[int, ...], type[Etcd]] = {(3, 5): Etcd35, (3, 6): Etcd36}
    return older.get(etcd_version()[:2], Etcd)(connection)
