"""A night on call: one of three tenants floods, fills and deletes, and the owner finds out who."""

import base64
import json
import shlex
import threading
from collections import Counter
from contextlib import contextmanager

import pytest

from e2e.harness.login import Login, always_writing
from e2e.kubernetes.test_plugin import quorate, with_plugin
from e2e.process.clients import Refused, b64

TENANTS = ["a", "b", "c"]
SETTINGS = bytes(range(256))


def create_with_tenants(cluster, **spec):
    """Returns the names of their Secrets."""
    cluster.create(storage={"size": "64Mi"}, **spec)
    for tenant in TENANTS:
        # always_writing uses the second.
        prefixes = (f"/tenants/{tenant}/", "steady/")
        access = [{"prefix": prefix, "access": "ReadWrite"} for prefix in prefixes]
        cluster.submit("QuorateRole", tenant, permissions=access)
        cluster.submit("QuorateUser", tenant, roles=[tenant])
    cluster.kubectl("wait", "--for=condition=Ready", "quorateusers", "--all", "--timeout=120s")
    return {each: cluster.get("quorateusers", each)["status"]["secretName"] for each in TENANTS}


def upload(tenant, number):
    tenant.post("kv/put", key=b64(f"/tenants/b/uploads/{number}"), value=b64("x" * 120_000))


def ask(cluster, *arguments):
    return json.loads(quorate(cluster, *arguments, "-o", "json"))


def top(cluster, *arguments):
    return [row["name"] for row in ask(cluster, "top", *arguments)["rows"]]


@contextmanager
def flooding(tenant):
    """Counts the errors."""
    errors, stop = Counter(), threading.Event()

    def flood():
        while not stop.is_set():
            try:
                upload(tenant, 0)
            except Refused as error:
                errors[error.message] += 1

    threads = [threading.Thread(target=flood) for _ in range(4)]
    for thread in threads:
        thread.start()
    try:
        yield errors
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def test_with_quotas_the_tenant_is_named_the_key_comes_back_and_nobody_else_notices(cluster):
    secrets = create_with_tenants(cluster, audit={})
    cluster.submit("QuorateQuota", "b-bytes", prefix="/tenants/b/", storage="4Mi")
    cluster.submit("QuorateQuota", "b-rate", user="b", requestsPerSecond=5)
    cluster.kubectl("wait", "--for=condition=Ready", "quoratequotas", "--all", "--timeout=120s")
    tenant = Login(cluster, cluster.secret(secrets["b"]))
    settings = {"key": b64("/tenants/b/settings")}
    tenant.post("kv/put", **settings, value=base64.b64encode(SETTINGS).decode())

    with always_writing(cluster, secrets["a"]), always_writing(cluster, secrets["c"]):
        with flooding(tenant) as errors:
            cluster.wait("both quotas to be hit", lambda: len(errors) >= 2)
            assert top(cluster, "--sort=bytes")[0] == top(cluster, "--sort=refused")[0] == "b"
            assert top(cluster, "--by=prefix", "--sort=bytes")[0].startswith("/tenants/b/")
            assert ask(cluster, "usage")["prefixes"][0]["name"].startswith("/tenants/b/")
            tenant.post("kv/deleterange", key=b64("/tenants/b/"), range_end=b64("/tenants/b0"))
        assert all("quota exceeded" in error for error in errors), errors

        deleted, created = ask(cluster, "log", "demo", "/tenants/b/settings")["changes"]
        assert (deleted["change"], deleted["user"]) == ("delete", "b")
        cluster.kubectl("delete", "quoratequotas", "--all")
        cluster.wait("the quotas to go", lambda: not ask(cluster, "quota", "list")["quotas"])
        quorate(cluster, "undelete", "demo", "/tenants/b/settings", f"--time={created['time']}")
    assert base64.b64decode(tenant.post("kv/range", **settings)["kvs"][0]["value"]) == SETTINGS

    log = cluster.kubectl("logs", cluster.leader()).splitlines()
    (line,) = (json.loads(line) for line in log if '"action":"delete_range"' in line)
    assert (line["user"], line["revision"]) == ("b", deleted["revision"])


@pytest.mark.slow
def test_without_quotas_an_event_names_the_prefix_that_fills_the_cluster(lab, cluster):
    tenant = Login(cluster, cluster.secret(create_with_tenants(cluster)["b"]))
    with pytest.raises(Refused, match="space exceeded"):
        for number in range(1000):
            upload(tenant, number)
    assert top(cluster)[0] == "b"
    assert "/tenants/b/uploads/" in top(cluster, "--by=prefix")[:3]

    def events():
        found = cluster.kubectl("get", "events", "--field-selector=reason=NoSpace", "-o", "json")
        return [event["message"] for event in json.loads(found)["items"]]

    cluster.wait("the Event", events)
    (message,) = events()
    assert 'The largest prefix is "/tenants/b/uploads/"' in message
    assert "/tenants/b/uploads/" in with_plugin(lab, *shlex.split(message.partition("with: ")[2]))
