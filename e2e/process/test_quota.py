"""The quota holds for writes that arrive together, whichever member receives them."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from e2e.process.clients import Refused
from e2e.process.members import initial_cluster
from e2e.process.rpc import Connection
from e2e.waiting import wait_for

QUOTA = 16 << 16


def test_small_requests_that_store_much_stay_within_the_smallest_quota(cluster):
    members = [cluster.new_member() for _ in range(3)]
    members[2].flags.append(f"--quota-backend-bytes={QUOTA}")
    for member in members:
        member.flags.append(initial_cluster(members))
        member.start()
    for member in members:
        member.wait_healthy()

    with Connection(members[0]) as connection:

        def quota_binds():
            status = connection.call("Maintenance/Status")
            return status["dbSizeQuota"] == QUOTA

        def store_again(_):
            with suppress(Refused):
                connection.call("KV/Put", {"key": b"big", "ignore_value": True})

        wait_for("the smallest quota to be recorded", quota_binds)
        connection.call("KV/Put", {"key": b"big", "value": os.urandom(1 << 16)})
        with ThreadPoolExecutor(100) as pool:
            list(pool.map(store_again, range(100)))
        assert len(connection.call("Maintenance/Alarm")["alarms"]) == 1
    for member in members:
        with Connection(member) as connection:
            (found,) = connection.call("KV/Range", {"key": b"big", "keys_only": True})["kvs"]
            assert found["version"] == 15
