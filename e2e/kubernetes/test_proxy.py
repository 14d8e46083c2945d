"""spec.proxy, with stock etcdctl as the watchers and tokens that last a second."""

import json
import re
import secrets
from contextlib import ExitStack, contextmanager

import pytest

from e2e.harness.client import CERTIFICATE, NAMESPACE, TRUST, Client, Writer, writing_to
from e2e.harness.cluster import replace_after
from e2e.harness.lab import CommandError, address_of, is_ready
from e2e.kubernetes.disasters import wait_for_successor

PROXIES = "demo-proxy"


class Watcher(Client):
    """Watches the writer's keys from the first on, and logs in and resumes whenever that ends."""

    COMMAND = [
        "sh",
        "-c",
        f"""
        last=1
        while sleep 0.2; do
          echo "starting after $last"
          first=`expr $last + 1`
          etcdctl watch --prefix {Writer.PREFIX} --rev=$first -w fields | tee -a /dev/shm/log
          last=`(echo '. . 1'; grep ModRevision /dev/shm/log) | tail -n 1 | cut -d ' ' -f 3`
        done
        """,
    ]

    def _defaults(self):
        # A proxy that is not part of the Deployment is reached by its address.
        by_address = PROXIES not in self.address["ENDPOINTS"]
        unverified = {"INSECURE_SKIP_TLS_VERIFY": "true"} if by_address else {}
        return self.address | TRUST | unverified | self.password

    def log(self):
        return self._lab.api.log(self.name, NAMESPACE)

    def interruptions(self):
        return len(re.findall(r"^starting after (?!1$)", self.log(), re.M))

    def check(self, cluster, writer):
        """It gets a write that is yet to come, and has had each one before it once."""
        writer.wait_for_write()
        revision = json.loads(writer.ask("get", "a", "-w", "json"))["header"]["revision"]

        def seen():
            return [int(n) for n in re.findall(r'^"ModRevision" : (\d+)\n', self.log(), re.M)]

        cluster.wait(f"revision {revision}", lambda: revision in seen())
        revisions = seen()
        assert revisions == list(range(2, 2 + len(revisions)))


@contextmanager
def watching(cluster, url):
    secret = cluster.root_secret() | {"endpoints": url}
    watcher = Watcher(cluster.lab, f"watcher-{secrets.token_hex(3)}", secret)
    try:
        watcher.start()
        yield watcher
    finally:
        watcher.stop()


def service_url(cluster):
    return cluster.root_secret()["endpoints"].replace("//demo.", f"//{PROXIES}.")


def proxy_pods(cluster):
    pods = cluster.objects("pods").items()
    return {name: pod for name, pod in pods if name.startswith(PROXIES)}


def metrics(writer, pod):
    return writer.run("wget", "-qO-", f"http://{address_of(pod)}:2381/metrics")


def upstream_watches(writer, pod):
    page = metrics(writer, pod)
    found = re.findall(r'^quorate_proxy_upstream_watches\{kind="(\w+)"\} (\d+)', page, re.M)
    return {kind: int(count) for kind, count in found if count != "0"}


def start_proxy_without_credential(cluster, member):
    """The proxy is given only that member, and must discover the others."""
    spec = cluster.get("deployments", PROXIES)["spec"]["template"]["spec"]
    container = spec["containers"][0]
    dropped = ("--user", "--password-file", "--endpoints")
    container["args"] = [each for each in container["args"] if not each.startswith(dropped)]
    url = cluster.root_secret()["endpoints"].replace("//demo.", f"//{member}.demo-peers.")
    container["args"] += [f"--endpoints={url}", "--endpoints-auto-sync-interval=200ms"]
    cluster.lab.api.create("pods", {"metadata": {"name": "bare"}, "spec": spec}, cluster.namespace)
    cluster.wait("the proxy without a credential", lambda: is_ready(cluster.pod("bare")))
    return cluster.pod("bare")


def test_watchers_get_every_event_once_while_their_member_is_replaced(lab, cluster):
    cluster.create(proxy={"replicas": 1}, auth={"tokenTTL": "1s"}, recovery=replace_after(3600))
    ((name, proxy),) = proxy_pods(cluster).items()
    with ExitStack() as stack:
        writer = stack.enter_context(writing_to(cluster))
        early = stack.enter_context(watching(cluster, service_url(cluster)))
        early.check(cluster, writer)
        with pytest.raises(CommandError, match='"root" in your certificate cannot be carried'):
            early.etcdctl("get", "a", using=early.address | TRUST | CERTIFICATE)
        header = json.loads(early.ask("get", "a", "-w", "json"))["header"]
        ids = cluster.member_ids().items()
        (serving,) = [member for member, id in ids if int(id, 16) == header["member_id"]]

        bare = start_proxy_without_credential(cluster, serving)
        alone = stack.enter_context(watching(cluster, f"https://{address_of(bare)}:2379"))
        late = stack.enter_context(watching(cluster, service_url(cluster)))
        for watcher in [alone, late]:
            watcher.check(cluster, writer)
        cluster.wait("one watch", lambda: upstream_watches(writer, proxy) == {"shared": 1})
        assert upstream_watches(writer, bare) == {"own": 1}

        before = cluster.processes()[name]
        lab.wipe_disk(cluster.pod(serving))
        cluster.wait_until_ready(without=serving)
        for watcher in [early, late, alone]:
            watcher.check(cluster, writer)
        assert [early.interruptions(), late.interruptions()] == [0, 0]
        assert cluster.processes()[name] == before

    cluster.edit(proxy={"replicas": 0})
    cluster.wait_until_ready()
    for kind in ["deployments", "services", "secrets"]:
        assert PROXIES not in cluster.objects(kind)


@pytest.mark.slow
def test_the_same_proxy_shares_watches_again_after_a_recovery(lab, cluster):
    cluster.create(proxy={"replicas": 1}, recovery={"quorumLoss": {"policy": "FromSurvivor"}})
    ((name, proxy),) = proxy_pods(cluster).items()
    with writing_to(cluster) as writer, watching(cluster, service_url(cluster)) as watcher:
        watcher.check(cluster, writer)
        before, old_id = cluster.processes()[name], cluster.status()["clusterID"]
        for member in cluster.followers():
            lab.wipe_disk(cluster.pod(member))
        wait_for_successor(cluster, old_id)

        cluster.wait("the watcher to be told", lambda: "has been compacted" in watcher.log())
        watch = f"timeout 2 etcdctl watch --prefix {Writer.PREFIX} || true"
        cluster.wait("new events", lambda: "PUT" in watcher.run("sh", "-c", watch))
        assert re.search(r"^quorate_proxy_can_share 1\b", metrics(writer, proxy), re.M)
        assert cluster.processes()[name] == before
