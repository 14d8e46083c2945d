"""One of three tenants floods and fills a cluster, and its owner finds out who."""

import json
import shlex

import pytest

from e2e.harness.lab import CommandError
from e2e.kubernetes.test_plugin import quorate, with_plugin

TENANTS = ["a", "b", "c"]


def put_as(cluster, tenant, key, value):
    secret = f"--secret={cluster.get('quorateusers', tenant)['status']['secretName']}"
    quorate(cluster, "etcdctl", secret, "--", "put", f"/tenants/{tenant}/{key}", value)


@pytest.mark.slow
def test_the_tenant_that_fills_the_cluster_is_named(lab, cluster):
    cluster.create(storage={"size": "64Mi"})
    for tenant in TENANTS:
        access = [{"prefix": f"/tenants/{tenant}/", "access": "ReadWrite"}]
        cluster.submit("QuorateRole", tenant, permissions=access)
        cluster.submit("QuorateUser", tenant, roles=[tenant])
    cluster.kubectl("wait", "--for=condition=Ready", "quorateusers", "--all", "--timeout=120s")
    for tenant in TENANTS:
        put_as(cluster, tenant, "settings", "small")
    with pytest.raises(CommandError, match="space exceeded"):
        for number in range(1000):
            put_as(cluster, "b", f"uploads/{number}", "x" * 120_000)

    def top(by):
        rows = json.loads(quorate(cluster, "top", "-o", "json", f"--by={by}"))["rows"]
        return [row["name"] for row in rows]

    assert top("user")[0] == "b"
    assert "/tenants/b/uploads/" in top("prefix")[:3]

    def events():
        found = cluster.kubectl("get", "events", "--field-selector=reason=NoSpace", "-o", "json")
        return [event["message"] for event in json.loads(found)["items"]]

    cluster.wait("the Event", events)
    (message,) = events()
    assert 'The largest prefix is "/tenants/b/uploads/"' in message
    assert "/tenants/b/uploads/" in with_plugin(lab, *shlex.split(message.partition("with: ")[2]))
