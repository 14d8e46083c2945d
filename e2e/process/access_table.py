"""Who may make each call, and at which HTTP paths it is served."""

from dataclasses import dataclass, replace
from typing import Any

from e2e.process.members import HOST, new_port

ALLOWED = "allowed"
NO_NAME = "etcdserver: user name is empty"
DENIED = "etcdserver: permission denied"
ADMIN_ONLY = "this call is taken only on --listen-admin-urls"

# The callers. Alice may read and write the keys that start with "a", read "r" and write "w". Bob
# has her role, and may read and write all from "a" up to "z". The operator is whoever the admin
# listener lets in.
OPERATOR = frozenset({"operator"})
ROOT = OPERATOR | {"root"}
BOB = ROOT | {"bob"}
ALICE = BOB | {"alice"}
ANYONE = ALICE | {"nobody"}

# Each of these leases holds the key of its name. "e/0" leads the election "e".
LEASES = {b"a": 1, b"r": 2, b"w": 3, b"x": 4, b"z": 5, b"e/0": 6}
OWN, READABLE, WRITABLE, BOBS, ROOTS, _ = LEASES.values()

NO_MEMBER = 99
TAKEN_PEER_PORT = new_port()


@dataclass(frozen=True)
class Row:
    name: str
    request: dict[str, Any]
    callers: frozenset[str]
    # The response that those callers get, as a pattern. A call that would disturb the later calls
    # is written so that it fails, but only after its caller has been authorized.
    answer: str = ALLOWED

    def expected(self, caller: str) -> str:
        if caller in self.callers:
            return self.answer
        if self.callers == OPERATOR:
            return ADMIN_ONLY
        return NO_NAME if caller == "nobody" else DENIED


# These can also be part of a transaction.
OPERATIONS = [
    Row("KV/Range", {"key": b"r"}, ALICE),
    Row("KV/Range", {"key": b"w"}, BOB),
    Row("KV/Range", {"key": b"z"}, ROOT),
    Row("KV/Range", {"key": b"w", "serializable": True, "count_only": True}, BOB),
    Row("KV/Range", {"key": b"a", "range_end": b"b"}, ALICE),
    Row("KV/Range", {"key": b"a", "range_end": b"b\0"}, BOB),
    Row("KV/Range", {"key": b"a", "range_end": b"\0"}, ROOT),
    Row("KV/Put", {"key": b"w", "lease": WRITABLE}, ALICE),
    Row("KV/Put", {"key": b"r"}, BOB),
    Row("KV/Put", {"key": b"z"}, ROOT),
    Row("KV/Put", {"key": b"w", "prev_kv": True}, BOB),
    Row("KV/Put", {"key": b"a1", "lease": READABLE}, BOB),
    Row("KV/DeleteRange", {"key": b"a1", "prev_kv": True}, ALICE),
    Row("KV/DeleteRange", {"key": b"r"}, BOB),
    Row("KV/DeleteRange", {"key": b"w", "prev_kv": True}, BOB),
    Row("KV/DeleteRange", {"key": b"a", "range_end": b"z\0"}, ROOT),
    Row("KV/Txn", {"compare": [{"key": b"r"}]}, ALICE),
    Row("KV/Txn", {"compare": [{"key": b"w"}]}, BOB),
    Row("KV/Txn", {"compare": [{"key": b"a", "range_end": b"z"}]}, BOB),
    Row("KV/Txn", {"compare": [{"key": b"z"}]}, ROOT),
]

_FORMER_LEADER = {"name": b"x", "key": b"x", "rev": 1, "lease": BOBS}
_TAKEN_URL = {"peerURLs": [f"https://{HOST}:{TAKEN_PEER_PORT}"]}
_UNKNOWN_MEMBER = {"id": NO_MEMBER, "incarnation": 1, "peer_urls": [f"https://{HOST}:1"]}
_BOOTSTRAP_REQUEST = {"cluster_id": 1, "member": _UNKNOWN_MEMBER}

TABLE = [
    *OPERATIONS,
    *(replace(row, name="KV/RangeStream") for row in OPERATIONS if row.name == "KV/Range"),
    Row("KV/Compact", {"revision": 1 << 40}, ROOT, "future revision"),
    Row("Watch/Watch", {"create_request": {"key": b"r"}}, ALICE),
    Row("Watch/Watch", {"create_request": {"key": b"w"}}, BOB),
    Row("Watch/Watch", {"create_request": {"key": b"r", "range_end": b"\0"}}, ROOT),
    Row("Lease/LeaseGrant", {"TTL": 600}, ALICE),
    Row("Lease/LeaseKeepAlive", {"ID": WRITABLE}, ALICE),
    Row("Lease/LeaseKeepAlive", {"ID": READABLE}, BOB),
    Row("Lease/LeaseKeepAlive", {"ID": ROOTS}, ROOT),
    Row("Lease/LeaseLeases", {}, ROOT),
    Row("Lease/LeaseRevoke", {"ID": READABLE}, BOB),
    Row("Lease/LeaseRevoke", {"ID": ROOTS}, ROOT),
    Row("Lease/LeaseTimeToLive", {"ID": ROOTS}, ALICE),
    Row("Lease/LeaseTimeToLive", {"ID": READABLE, "keys": True}, ALICE),
    Row("Lease/LeaseTimeToLive", {"ID": WRITABLE, "keys": True}, BOB),
    Row("Lease/LeaseTimeToLive", {"ID": ROOTS, "keys": True}, ROOT),
    Row("Lock/Lock", {"name": b"a", "lease": OWN}, ALICE),
    Row("Lock/Lock", {"name": b"x", "lease": OWN}, BOB),
    Row("Lock/Unlock", {"key": b"r"}, BOB),
    Row("Election/Campaign", {"name": b"a", "lease": OWN}, ALICE),
    Row("Election/Campaign", {"name": b"x", "lease": OWN}, BOB),
    Row("Election/Leader", {"name": b"e"}, BOB),
    Row("Election/Observe", {"name": b"e"}, BOB),
    Row("Election/Proclaim", {"leader": _FORMER_LEADER}, BOB, "election: not leader"),
    Row("Election/Resign", {"leader": _FORMER_LEADER}, BOB),
    Row("Cluster/MemberAdd", _TAKEN_URL | {"isLearner": True}, ROOT, "URLs already exists"),
    Row("Cluster/MemberList", {}, ALICE),
    Row("Cluster/MemberPromote", {"ID": NO_MEMBER}, ROOT, "member not found"),
    Row("Cluster/MemberRemove", {"ID": NO_MEMBER}, ROOT, "member not found"),
    Row("Cluster/MemberUpdate", _TAKEN_URL | {"ID": NO_MEMBER}, ROOT, "member not found"),
    Row("Maintenance/Alarm", {"action": "GET"}, ALICE),
    Row("Maintenance/Alarm", {"action": "ACTIVATE", "alarm": "NONE"}, ROOT),
    Row("Maintenance/Alarm", {"action": "DEACTIVATE", "alarm": "NOSPACE"}, ROOT),
    Row("Maintenance/Defragment", {}, ROOT),
    Row("Maintenance/Downgrade", {"version": "3.5"}, ROOT, "downgrade is not supported"),
    Row("Maintenance/Hash", {}, ROOT),
    Row("Maintenance/HashKV", {}, ROOT),
    Row("Maintenance/MoveLeader", {"targetID": NO_MEMBER}, ROOT, "bad leader|not leader"),
    Row("Maintenance/Snapshot", {}, ROOT),
    Row("Maintenance/Status", {}, ALICE),
    Row("Auth/AuthDisable", {}, ROOT),
    Row("Auth/AuthEnable", {}, ROOT),
    Row("Auth/AuthStatus", {}, ANYONE),
    Row("Auth/Authenticate", {"name": "alice", "password": "wonder"}, ANYONE),
    Row("Auth/Authenticate", {"name": "root", "password": "?"}, ANYONE, "authentication failed"),
    Row("Auth/RoleAdd", {"name": "writer"}, ROOT, "already exists"),
    Row("Auth/RoleDelete", {"role": "absent"}, ROOT, "name not found"),
    Row("Auth/RoleGet", {"role": "writer"}, ALICE),
    Row("Auth/RoleGet", {"role": "root"}, ROOT),
    Row("Auth/RoleGrantPermission", {"name": "root", "perm": {"key": b"x"}}, ROOT),
    Row("Auth/RoleList", {}, ROOT),
    Row("Auth/RoleRevokePermission", {"role": "writer", "key": b"z"}, ROOT, "is not granted"),
    Row("Auth/UserAdd", {"name": "alice", "password": "new"}, ROOT, "already exists"),
    Row("Auth/UserChangePassword", {"name": "alice", "password": "wonder"}, ROOT),
    Row("Auth/UserDelete", {"name": "absent"}, ROOT, "name not found"),
    Row("Auth/UserGet", {"name": "alice"}, ROOT | {"alice"}),
    Row("Auth/UserGet", {"name": "root"}, ROOT),
    Row("Auth/UserGrantRole", {"user": "alice", "role": "absent"}, ROOT, "name not found"),
    Row("Auth/UserList", {}, ROOT),
    Row("Auth/UserRevokeRole", {"name": "alice", "role": "root"}, ROOT, "is not granted"),
    Row("Access/List", {}, ROOT),
    Row("Access/PasswordVersion", {"name": "alice"}, ROOT | {"alice"}),
    Row("Access/PasswordVersion", {"name": "root"}, ROOT),
    Row("Admin/ChangeMembership", {"remove": NO_MEMBER}, ROOT),
    Row("Admin/Found", _BOOTSTRAP_REQUEST, ROOT, "incarnation"),
    Row("Admin/HintAddresses", {}, ROOT),
    Row("Admin/Inspect", {}, ROOT),
    Row("Admin/Join", {"cluster_id": 1, "member_id": 1, "incarnation": 1}, ROOT, "incarnation"),
    Row("Admin/SetReadOnly", {"cluster_id": 1}, OPERATOR, "the call is for cluster 1,"),
    Row("Admin/StartLeases", {}, OPERATOR),
    Row("Admin/Export", {}, OPERATOR, "not fenced"),
    Row("Admin/Fence", {"cluster_id": 1}, OPERATOR, "the call is for cluster 1,"),
    Row("Admin/ListArchive", {}, OPERATOR, "not a valid bucket name"),
    Row("Admin/FindPoint", {}, OPERATOR, "not a valid bucket name"),
    Row("Admin/ProbeEtcd", {}, OPERATOR, "no endpoint"),
    Row("Admin/Refound", {"found": _BOOTSTRAP_REQUEST}, OPERATOR, "give one source"),
    Row("Admin/TakeSnapshot", {"request_id": "1"}, OPERATOR, "without --backup-url"),
    Row("Diagnosis/Top", {}, ROOT),
    Row("Diagnosis/Usage", {}, ROOT),
    Row("Follow/Demote", {"standby_id": 1, "generation": 9}, ROOT, "another promotion"),
    Row("Follow/Promote", {"id": 1}, ROOT, "not a standby"),
    Row("Follow/Status", {}, ROOT),
    Row("Past/Describe", {}, ROOT),
    Row("Past/Log", {"key": b"a", "limit": 1}, ROOT),
    Row("Past/Read", {"key": b"a"}, ROOT),
    Row("Past/Write", {}, ROOT),
    Row("Quotas/List", {}, ROOT),
    Row("Quotas/Set", {"user": b"alice"}, ROOT, "has no quota"),
    Row("Health/Check", {}, ANYONE),
    Row("Health/List", {}, ANYONE),
    Row("Health/Watch", {}, ANYONE),
    Row("ServerReflection/ServerReflectionInfo", {"list_services": "*"}, ANYONE),
    Row("v1alpha.ServerReflection/ServerReflectionInfo", {"list_services": "*"}, ANYONE),
]

# Under /v3/ and /v3beta/, as a POST and as a WebSocket.
GATEWAY = {
    "KV/Range": ["kv/range"],
    "KV/Put": ["kv/put"],
    "KV/DeleteRange": ["kv/deleterange"],
    "KV/Txn": ["kv/txn"],
    "KV/Compact": ["kv/compaction"],
    "Watch/Watch": ["watch"],
    "Lease/LeaseGrant": ["lease/grant"],
    "Lease/LeaseKeepAlive": ["lease/keepalive"],
    "Lease/LeaseLeases": ["lease/leases", "kv/lease/leases"],
    "Lease/LeaseRevoke": ["lease/revoke", "kv/lease/revoke"],
    "Lease/LeaseTimeToLive": ["lease/timetolive", "kv/lease/timetolive"],
    "Lock/Lock": ["lock/lock"],
    "Lock/Unlock": ["lock/unlock"],
    "Election/Campaign": ["election/campaign"],
    "Election/Leader": ["election/leader"],
    "Election/Observe": ["election/observe"],
    "Election/Proclaim": ["election/proclaim"],
    "Election/Resign": ["election/resign"],
    "Cluster/MemberAdd": ["cluster/member/add"],
    "Cluster/MemberList": ["cluster/member/list"],
    "Cluster/MemberPromote": ["cluster/member/promote"],
    "Cluster/MemberRemove": ["cluster/member/remove"],
    "Cluster/MemberUpdate": ["cluster/member/update"],
    "Maintenance/Alarm": ["maintenance/alarm"],
    "Maintenance/Defragment": ["maintenance/defragment"],
    "Maintenance/Downgrade": ["maintenance/downgrade"],
    "Maintenance/Hash": ["maintenance/hash"],
    "Maintenance/HashKV": ["maintenance/hashkv"],
    "Maintenance/MoveLeader": ["maintenance/transfer-leadership"],
    "Maintenance/Snapshot": ["maintenance/snapshot"],
    "Maintenance/Status": ["maintenance/status"],
    "Auth/AuthDisable": ["auth/disable"],
    "Auth/AuthEnable": ["auth/enable"],
    "Auth/AuthStatus": ["auth/status"],
    "Auth/Authenticate": ["auth/authenticate"],
    "Auth/RoleAdd": ["auth/role/add"],
    "Auth/RoleDelete": ["auth/role/delete"],
    "Auth/RoleGet": ["auth/role/get"],
    "Auth/RoleGrantPermission": ["auth/role/grant"],
    "Auth/RoleList": ["auth/role/list"],
    "Auth/RoleRevokePermission": ["auth/role/revoke"],
    "Auth/UserAdd": ["auth/user/add"],
    "Auth/UserChangePassword": ["auth/user/changepw"],
    "Auth/UserDelete": ["auth/user/delete"],
    "Auth/UserGet": ["auth/user/get"],
    "Auth/UserGrantRole": ["auth/user/grant"],
    "Auth/UserList": ["auth/user/list"],
    "Auth/UserRevokeRole": ["auth/user/revoke"],
}

# Anyone who reaches the listener may get these.
_COMMON_PAGES = {"/health", "/livez", "/livez/serializable_read", "/metrics", "/readyz", "/version"}
_READINESS = ["data_corruption", "linearizable_read", "non_learner", "serializable_read"]
MEMBER_PAGES = _COMMON_PAGES | {f"/readyz/{check}" for check in _READINESS}
PROXY_PAGES = _COMMON_PAGES | {"/proxy/health", "/proxy/metrics"}
PEER_PAGES = {"/version", "/raft/probing"}
