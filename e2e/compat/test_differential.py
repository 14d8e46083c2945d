"""Quorate responds to random requests as etcd does.

QUORATE_SEEDS says how many seeds to run, and QUORATE_SEED names a single one. Odd seeds talk to a
cluster of one, and even seeds to a follower in a cluster of three.
"""

import pytest

from e2e.compat.differential.comparison import Comparison
from e2e.compat.differential.requests import MAX_REQUEST_BYTES, MAX_TXN_OPS
from e2e.compat.differential.sides import Side, etcd_side
from e2e.compat.differential.workload import Workload
from e2e.process.clients import leader_of
from e2e.process.members import Cluster
from e2e.process.rpc import Connection, methods
from e2e.real_etcd import ETCD
from e2e.seeds import seeds

# A run continues past the minimum until it has covered everything below.
MIN_REQUESTS = 3_000
MAX_REQUESTS = 60_000

SERVICES = {"KV", "Watch", "Lease", "Auth", "Lock", "Election"}
OTHER_METHODS = {"Maintenance/Alarm", "Maintenance/HashKV", "Maintenance/Status"}

REPLY_FIELDS = {
    "KV/Range": "kvs more count lease",
    "KV/RangeStream": "kvs count",
    "KV/Put": "prev_kv",
    "KV/DeleteRange": "deleted prev_kvs",
    "KV/Txn": "succeeded response_range response_put response_delete_range response_txn",
    "Watch/Watch": "created canceled compact_revision progress kv prev_kv type fragment",
    "Lease/LeaseKeepAlive": "TTL",
    "Lease/LeaseTimeToLive": "keys",
    "Lease/LeaseLeases": "leases",
    "Maintenance/Alarm": "alarms",
    "Auth/RoleGet": "perm",
}

ERRORS = """
etcdserver: key is not provided
etcdserver: key not found
etcdserver: value is provided
etcdserver: lease is provided
etcdserver: too many operations in txn request
etcdserver: duplicate key given in txn request
etcdserver: invalid sort option
etcdserver: request is too large
etcdserver: mvcc: required revision has been compacted
etcdserver: mvcc: required revision is a future revision
etcdserver: mvcc: database space exceeded
etcdserver: corrupt cluster
etcdserver: requested lease not found
etcdserver: lease already exists
etcdserver: too large lease TTL
etcdserver: given member URLs are invalid
etcdserver: member not found
etcdserver: root user does not exist
etcdserver: root user does not have root role
etcdserver: user name already exists
etcdserver: user name is empty
etcdserver: user name not found
etcdserver: role name already exists
etcdserver: role name not found
etcdserver: role name is empty
etcdserver: authentication failed, invalid user ID or password
etcdserver: permission not given
etcdserver: permission denied
etcdserver: role is not granted to the user
etcdserver: permission is not granted to the role
etcdserver: authentication is not enabled
etcdserver: invalid auth token
etcdserver: invalid auth management
RangeStream does not support custom sort orders
RangeStream does not support revision filters
bcrypt: password length exceeds 72 bytes
election: no leader
election: not leader
"leader" field must be provided
watch refused: mvcc: watcher range is empty
watch refused: mvcc: duplicate watch ID provided on the WatchStream
watch refused: etcdserver: mvcc: required revision has been compacted
watch refused: rpc error: code = PermissionDenied desc = etcdserver: permission denied
watch refused: rpc error: code = Unauthenticated desc = etcdserver: invalid auth token
watch refused: rpc error: code = InvalidArgument desc = etcdserver: user name is empty
"""


def to_be_covered():
    return (
        {name for name in methods() if name.partition("/")[0] in SERVICES}
        | OTHER_METHODS
        | {f"{name} {field}" for name, fields in REPLY_FIELDS.items() for field in fields.split()}
        | set(ERRORS.strip().splitlines())
    )


@pytest.mark.parametrize("seed", seeds(2))
def test_every_reply_error_and_event_is_that_of_etcd(cluster, tmp_path, seed):
    print(f"replay with: QUORATE_SEED={seed}")
    cluster.flags += [f"--max-txn-ops={MAX_TXN_OPS}", f"--max-request-bytes={MAX_REQUEST_BYTES}"]
    cluster.flags.append("--auth-token-ttl=100000")
    members = cluster.start(1 if seed % 2 else 3)
    leader = leader_of(members)
    member = next((each for each in members if each is not leader), leader)
    with (
        Cluster(tmp_path / "etcd", ETCD, flags=[*cluster.flags, "--unsafe-no-fsync"]) as etcd,
        Connection(*etcd.start(1)) as theirs,
        Connection(member) as ours,
    ):
        comparison = Comparison(etcd_side(theirs), Side(ours))
        workload = Workload(comparison, seed)
        workload.begin()
        missing = to_be_covered()
        while comparison.count < (MAX_REQUESTS if missing else MIN_REQUESTS):
            workload.step()
            missing -= comparison.seen.keys()
            if comparison.count >= MIN_REQUESTS:
                comparison.require_no_difference()
        workload.end()
    print(f"compared {comparison.count} answers")
    comparison.require_no_difference()
    assert not missing
