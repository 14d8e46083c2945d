"""What the tests of backup and recovery share."""

import json
import secrets

from e2e.harness.client import Client, Writer
from e2e.harness.cluster import Cluster
from e2e.lab.api import Object
from e2e.storage.s3 import S3Server
from e2e.storage.store import Credentials

OPERATION = "QuorateOperation"
OUT_OF_SERVICE = {"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}

# As an editor on Windows would save it.
KEY = "\ufeffcorrect horse battery staple, and more\r\n"


def archive_in(s3: S3Server, cluster: Cluster, credentials: Credentials | None = None) -> Object:
    """Creates the Secrets. Returns a value for `spec.backup` or `spec.bootstrap.fromArchive`."""
    cluster.put_secret("s3", credentials or s3.credentials)
    cluster.put_secret("backup-key", {"key": KEY})
    place = {
        "endpoint": s3.endpoint,
        "bucket": s3.bucket,
        # Kubernetes would expand this in a container's arguments.
        "prefix": "a b/$(HOSTNAME)$$",
        "credentialsSecretName": "s3",
    }
    if s3.ca:
        cluster.put_secret("s3-ca", {"ca.crt": s3.ca.read_text()})
        place["caSecretName"] = "s3-ca"
    return {"s3": place, "encryptionSecretName": "backup-key"}


def dump(client: Client, prefix: str, *flags: str) -> tuple[int, list[Object]]:
    """The revision, and the keys with their values, versions, revisions and leases."""
    reply = json.loads(client.ask("get", "--prefix", prefix, "--write-out=json", *flags))
    return reply["header"]["revision"], reply.get("kvs", [])


def wait_until_archived(cluster: Cluster, revision: int) -> None:
    def covered() -> bool:
        windows = cluster.status().get("backup", {}).get("windows", [])
        return bool(windows) and windows[-1]["to"]["revision"] >= revision

    cluster.wait(f"the archive to reach revision {revision}", covered)


def archived_writes(cluster: Cluster, writer: Writer) -> set[int]:
    """The writes so far, once the status says that they are in the archive."""
    acknowledged = set(writer.acknowledged())
    wait_until_archived(cluster, dump(writer, "none")[0])
    return acknowledged


def restore(cluster: Cluster, name: str = "", **point: object) -> Object:
    """Runs a Restore, and returns its status."""
    name = name or f"restore-{secrets.token_hex(3)}"
    spec = {"type": "Restore", "clusterID": cluster.status()["clusterID"]} | point
    cluster.submit(OPERATION, name, **spec)
    return cluster.outcome(OPERATION, name)


def assert_refused(status: Object, cause: str) -> None:
    assert (status["phase"], status["conditions"][0]["reason"]) == ("Failed", "Refused"), status
    assert cause in status["message"]


def destroy(cluster: Cluster, members: list[str]) -> None:
    """Cuts the power of the members' nodes, and tells Kubernetes that the nodes will not return."""
    nodes = [cluster.node_of(member) for member in members]
    cluster.lab.power_off(*nodes)
    for node in nodes:
        cluster.lab.taint(node, OUT_OF_SERVICE)


def wait_for_successor(cluster: Cluster, old_id: str) -> Object:
    """Returns the status of the cluster that has taken the place of `old_id`, once it is Ready."""
    cluster.wait("a new cluster id", lambda: cluster.status()["clusterID"] != old_id)
    cluster.wait_until_ready()
    return cluster.status()


def wait_until_it_says(cluster: Cluster, text: str, condition: str = "Ready") -> Object:
    def says() -> bool:
        return text in cluster.condition(condition).get("message", "")

    cluster.wait(f"{condition} to say {text!r}", says)
    return cluster.condition(condition)


def served_pods(cluster: Cluster) -> set[str]:
    """The pods that the Service leads to."""
    selector = f"kubernetes.io/service-name={cluster.name}"
    slices = cluster.lab.api.list("endpointslices", cluster.namespace, labelSelector=selector)
    return {
        endpoint["targetRef"]["name"]
        for each in slices
        for endpoint in each.get("endpoints") or []
        if endpoint["conditions"].get("ready")
    }
