"""What someone needs to see when a run on the lab has gone wrong."""

from collections.abc import Iterator
from contextlib import suppress

import yaml

from e2e.harness.cluster import KIND
from e2e.harness.lab import CommandError, Lab
from e2e.lab.api import ApiError, Object, name_of

LOG_LINES = "60"


def diagnose(lab: Lab) -> Iterator[tuple[str, str]]:
    """Yields titled texts: nodes and pods, each cluster's status, events, and every pod's log."""
    try:
        overview = ["nodes,pods,pvc,pdb", "--all-namespaces", "--output=wide"]
        yield "overview", lab.run("kubectl", "get", *overview)
        pods = lab.api.list("pods")
        clusters = lab.api.list(KIND)
        for cluster in clusters:
            yield f"status of {_title(cluster)}", yaml.safe_dump(cluster.get("status"))
        for namespace in sorted({item["metadata"]["namespace"] for item in pods + clusters}):
            yield f"events in {namespace}", lab.run("kubectl", "events", "--namespace", namespace)
        for pod in pods:
            yield from _logs(lab, pod)
    except (ApiError, CommandError, OSError) as error:
        yield "the rest could not be read", str(error)


def _title(item: Object) -> str:
    return f"{item['metadata']['namespace']}/{name_of(item)}"


def _logs(lab: Lab, pod: Object) -> Iterator[tuple[str, str]]:
    if pod["spec"].get("nodeName") not in lab.ready_nodes():
        return
    for previous, title in (("true", "log before the last restart"), ("false", "log")):
        # The container may never have started, or never have restarted.
        with suppress(ApiError):
            namespace = pod["metadata"]["namespace"]
            log = lab.api.log(name_of(pod), namespace, tailLines=LOG_LINES, previous=previous)
            yield f"{title} of {_title(pod)}", log
