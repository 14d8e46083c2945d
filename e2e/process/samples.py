"""Sample data of every kind for a member, and a dump of all the data that a member serves."""

from e2e.process.archives import EVERYTHING, as_root, call, contents, keys_at, revision_of
from e2e.process.clients import Gateway, Grpc, Json, b64
from e2e.process.members import Member
from e2e.process.runbooks import ROOT_USER
from e2e.process.streams import GrpcStream

# So that what is stored today has not expired when a test opens it.
FIFTY_YEARS = 50 * 365 * 24 * 3600
LASTING_TOKENS = f"--auth-token-ttl={FIFTY_YEARS}"


def _add_keys(root: Grpc, name: str, lease: int) -> None:
    def put(key: str, value: str, **options: object) -> Json:
        return {"key": b64(f"{name}/{key}"), "value": b64(value), **options}

    for number in range(4):
        call(root, "KV/Put", **put(f"key{number % 3}", f"value {number}"))
    call(root, "KV/Put", **put("\0é", "\0" * 600))
    call(root, "KV/Put", **put("empty", ""))
    call(root, "KV/DeleteRange", key=b64(f"{name}/key1"))
    for each in [lease, lease + 1]:
        call(root, "Lease/LeaseGrant", ID=each, TTL=FIFTY_YEARS)
        call(root, "KV/Put", **put(f"leased{each}", "for now", lease=each))
    call(root, "Lease/LeaseRevoke", ID=lease + 1)
    steps = [
        {"request_put": put("key0", "swapped")},
        {"request_txn": {"success": [{"request_delete_range": {"key": b64(f"{name}/key2")}}]}},
    ]
    is_second = {"key": b64(f"{name}/key0"), "target": "VERSION", "version": 2}
    assert call(root, "KV/Txn", compare=[is_second], success=steps)["succeeded"]


def _add_account(root: Grpc, name: str) -> None:
    call(root, "Auth/UserAdd", name=name, password="first")
    call(root, "Auth/UserChangePassword", name=name, password=password_of(name))
    for role in [name, "passing"]:
        call(root, "Auth/RoleAdd", name=role)
        call(root, "Auth/UserGrantRole", user=name, role=role)
    own = {"permType": "READWRITE", "key": b64(f"{name}/"), "range_end": b64(f"{name}0")}
    for permission in [own, {"key": b64("shared")}, {"key": b64("passing")}]:
        call(root, "Auth/RoleGrantPermission", name=name, perm=permission)
    call(root, "Auth/RoleRevokePermission", role=name, key=b64("passing"))
    call(root, "Auth/UserRevokeRole", name=name, role="passing")
    call(root, "Auth/RoleDelete", role="passing")
    call(root, "Auth/UserAdd", name="passing", options={"no_password": True})
    call(root, "Auth/UserDelete", name="passing")


def password_of(user: str) -> str:
    return f"password of {user}"


def add_samples(member: Member, number: int) -> tuple[str, str]:
    """Auth must be on. Each `number` gives other names. Returns a new user and its token."""
    root, user = as_root(member), f"user{number}"
    start = revision_of(root)
    _add_keys(root, user, lease=10 * number)
    call(root, "KV/Compact", revision=start // 2 + 2, physical=True)
    _add_account(root, user)
    unstarted = member.cluster.new_member().peer_url
    added = call(root, "Cluster/MemberAdd", peerURLs=[unstarted], isLearner=True)
    call(root, "Cluster/MemberRemove", ID=added["member"]["ID"])
    return user, Gateway(member).login(user, password_of(user))


def _changes(member: Member, first: int, last: int) -> list[Json]:
    events: list[Json] = []
    token = Gateway(member).login(*ROOT_USER.split(":"))
    with GrpcStream(member, "etcdserverpb.Watch/Watch", token=token) as stream:
        stream.send(create_request={**EVERYTHING, "start_revision": first})
        while not events or int(events[-1]["kv"]["mod_revision"]) < last:
            response = stream.read()
            assert response and "canceled" not in response, response
            events += response.get("events", [])
    return events


def dump_data(member: Member, tokens: dict[str, str]) -> Json:
    """`tokens` are by user. Raises Refused if one is not valid, or if the member stops."""
    root = as_root(member)
    first, last = int(call(root, "Maintenance/HashKV")["compact_revision"]), revision_of(root)
    return {
        "contents": contents(root),
        "revisions": [first, last],
        "oldest keys": keys_at(root, first),
        "changes": _changes(member, first, last),
        "members": [each["ID"] for each in call(root, "Cluster/MemberList")["members"]],
        "alarms": call(root, "Maintenance/Alarm"),
        "read by token": {
            user: Gateway(member, token).get(f"{user}/key0") for user, token in tokens.items()
        },
    }
