"""`make reference`: writes docs/reference.md from the CRDs, which `kubectl explain` reads too."""

import json
import re
from collections.abc import Iterator

from e2e.chart.files import definitions
from e2e.harness.lab import ROOT
from e2e.lab.api import Object

PAGE = ROOT / "docs/reference.md"

INTRODUCTION = """\
<!-- `make reference` writes this page from charts/quorate/crds. Edit the descriptions there. -->

# Resource reference

`kubectl explain qc.spec.storage` gives the same descriptions in a terminal. The schemas reject a
bad value at `kubectl apply`, without a webhook, and say what to write instead. To set some fields,
you need [extra permissions](security.md#kubernetes-rbac-and-the-admission-policy).
[examples/](examples) has complete manifests.

Write a duration as `30s`, `5m` or `1h30m`. Only `retention`, `certificateLifetime` and
`autoCompaction` also accept days, such as `7d`."""

# Kubernetes documents what is inside these.
BORROWED = {"affinity", "conditions", "env", "imagePullSecrets", "securityContext", "tolerations"}

BACKUP_GUIDE = "[Set up backups](disaster-recovery.md#set-up-backups-and-prepare-for-a-disaster)"

# The pages that say more about a kind, or about a section of a cluster's spec.
GUIDES = {
    "QuorateCluster": "[Concepts](concepts.md)",
    "QuorateBackup": BACKUP_GUIDE,
    "QuorateOperation": "[Operations](operations.md#replace-a-member-move-the-leader-or-restart)",
    "QuorateQuota": "[Quotas](quotas.md)",
    "QuorateRole": "[Users and roles](security.md#create-users-and-roles)",
    "QuorateUser": "[Users and roles](security.md#create-users-and-roles)",
    "spec.storage": "[Resize volumes](operations.md#resize-volumes-or-change-the-storageclass) and "
    "[Delete a cluster](operator.md#delete-a-cluster)",
    "spec.resources": "[Memory](limits.md#memory-and-oom-kills)",
    "spec.placement": "[Nodes](operations.md#drain-or-reboot-a-node)",
    "spec.proxy": "[The proxy](proxy.md#run-proxies-on-kubernetes)",
    "spec.monitoring": "[Monitoring](monitoring.md)",
    "spec.audit": "[The audit log](audit.md)",
    "spec.auth": "[Root's password](security.md#change-roots-password)",
    "spec.tls": "[Certificates](security.md#tls-certificates-and-renewal)",
    "spec.recovery": "[Lost members](concepts.md#when-a-member-is-replaced)",
    "spec.backup": BACKUP_GUIDE,
    "spec.follow": "[Standbys](standby.md)",
    "spec.bootstrap": "[Migration](migration.md#migrate-from-etcd-to-a-quoratecluster) and "
    "[Rebuild from the bucket](disaster-recovery.md#rebuild-from-the-bucket)",
}


def fields_of(schema: Object) -> dict[str, Object]:
    """The fields of an object, or of a list's items."""
    return schema.get("items", schema).get("properties", {})


def description(path: str, schema: Object) -> str:
    if "description" not in schema:
        raise ValueError(f"{path} has no description; write one in charts/quorate/crds")
    return re.sub(r"[*<|]", r"\\\g<0>", schema["description"])


def type_of(schema: Object) -> str:
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "items" in schema:
        most = f"up to {schema['maxItems']} " if "maxItems" in schema else ""
        return f"list of {most}{schema['items']['type']}s"
    if "additionalProperties" in schema:
        return "map"
    if "maximum" in schema:
        return f"{schema['minimum']} to {schema['maximum']}"
    return "timestamp" if schema.get("format") == "date-time" else schema["type"]


def default_of(schema: Object) -> str:
    default = schema.get("default", "")
    if default in ("", [], {}):
        return ""
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def see_also(name: str) -> str:
    return f" See {GUIDES[name]}." if name in GUIDES else ""


class Kind:
    """One CRD's part of the page. A group of fields that recurs in it is listed only once."""

    def __init__(self, definition: Object):
        self._names = definition["spec"]["names"]
        (version,) = definition["spec"]["versions"]
        self._api_version = f"{definition['spec']['group']}/{version['name']}"
        self._schema = version["schema"]["openAPIV3Schema"]
        self.name: str = self._names["kind"]
        self._listed_under: dict[str, str] = {}

    def summary(self) -> str:
        link = f"[{self.name}](#{self.name.lower()})"
        return row(link, f"`{self._names['shortNames'][0]}`", f"`{self._api_version}`")

    def paragraphs(self) -> Iterator[str]:
        yield f"## {self.name}"
        yield description(self.name, self._schema) + see_also(self.name)
        spec, status = (fields_of(self._schema)[part] for part in ("spec", "status"))
        # Only a cluster's spec is too long for one table.
        split = self.name == "QuorateCluster"
        sections = {
            name: each for name, each in fields_of(spec).items() if split and fields_of(each)
        }
        rest = {name: each for name, each in fields_of(spec).items() if name not in sections}
        yield from self._section(f"{self.name} spec", "spec", spec | {"properties": rest})
        for name, section in sections.items():
            yield from self._section(f"`spec.{name}`", f"spec.{name}", section)
        yield from self._section(f"{self.name} status", "status", status)

    def _section(self, heading: str, path: str, schema: Object) -> Iterator[str]:
        yield f"### {heading}"
        yield description(path, schema) + see_also(path)
        rows = [("Field", "Type", "Default", "Meaning"), ("---",) * 4, *self._rows(path, schema)]
        if path == "status":
            yield "\n".join(row(field, kind, meaning) for field, kind, _, meaning in rows)
        else:
            yield "\n".join(row(*cells) for cells in rows)

    def _rows(self, section: str, parent: Object, prefix: str = "") -> Iterator[tuple[str, ...]]:
        required = parent.get("items", parent).get("required", [])
        for name, schema in fields_of(parent).items():
            field = prefix + name
            path = f"{section}.{field}"
            inner = {} if name in BORROWED else fields_of(schema)
            first = self._listed_under.setdefault(json.dumps(inner), path) if inner else path
            meaning = description(path, schema)
            if first != path:
                meaning += f" It has the fields of `{first}`."
            default = "required" if name in required else default_of(schema)
            yield f"`{field}`", type_of(schema), default, meaning
            if inner and first == path:
                yield from self._rows(
                    section, schema, field + ("[]." if "items" in schema else ".")
                )


def page() -> str:
    kinds = sorted(map(Kind, definitions()), key=lambda kind: kind.name != "QuorateCluster")
    head = [row("Kind", "Short name", "`apiVersion`"), row("---", "---", "---")]
    contents = "\n".join(head + [kind.summary() for kind in kinds])
    body = [paragraph for kind in kinds for paragraph in kind.paragraphs()]
    return "\n\n".join([INTRODUCTION, contents, *body]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
