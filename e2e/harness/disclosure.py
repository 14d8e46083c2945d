"""Checks whether the contents of a namespace's Secrets can be read elsewhere."""

import base64
import json
from collections.abc import Mapping
from contextlib import suppress

from e2e.harness.installation import NAMESPACE
from e2e.harness.lab import Lab
from e2e.lab.api import Api, name_of
from e2e.leaks import leaks

CONFIDENTIAL = ("password", "key", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
OURS = {"labelSelector": "app.kubernetes.io/managed-by=quorate-operator"}
READABLE: dict[str, dict[str, str]] = {
    "events": {},
    **{f"quorate{kind}s": {} for kind in ("cluster", "operation", "backup", "user", "role")},
    **dict.fromkeys(("pods", "configmaps", "services", "deployments"), OURS),
}


def disclosed(api: Api, namespace: str, logs: Mapping[str, str]) -> list[str]:
    """The secrets that appear in `logs`, or in a resource, Event or other object of the
    operator."""
    secrets = {
        f"{key} of {name_of(secret)}": base64.b64decode(value).decode(errors="replace")
        for secret in api.list("secrets", namespace)
        for key, value in secret.get("data", {}).items()
        if key.endswith(CONFIDENTIAL)
    }
    objects = {
        kind: json.dumps(api.list(kind, namespace, **query)) for kind, query in READABLE.items()
    }
    return leaks(secrets, {**objects, **logs})


def logs_on_nodes(lab: Lab, namespace: str) -> dict[str, str]:
    """The logs of the operator and the namespace's members and proxies, even on a dead node."""
    logs = {}
    for place, container in [(NAMESPACE, "operator"), (namespace, "quorate"), (namespace, "proxy")]:
        for file in lab.dir.glob(f"node*/var/log/pods/{place}_*/{container}/*.log"):
            # The kubelet deletes a pod's logs with it.
            with suppress(FileNotFoundError):
                logs[str(file)] = file.read_text(errors="replace")
    assert logs, "not even the operator's log was found"
    return logs
