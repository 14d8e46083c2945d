"""People who may write Quorate's resources in one namespace, and little else."""

import secrets
from collections.abc import Iterable

from e2e.harness.control_plane import ControlPlane
from e2e.lab.api import Api, ApiError, Object
from e2e.waiting import wait_for

RBAC = "rbac.authorization.k8s.io"


def manifest(kind: str, spec: Object, name: str = "demo") -> Object:
    return {
        "apiVersion": "quorate.io/v1alpha1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    }


def _rule(right: str) -> Object:
    verb, resource, *names = right.replace("/", " ").split()
    return {"apiGroups": [""], "verbs": [verb], "resources": [resource], "resourceNames": names}


class Author:
    """A user with `rights` such as "create pods" or "get secrets/NAME". All writes are dry runs."""

    def __init__(self, plane: ControlPlane, namespace: str, rights: Iterable[str] = ()) -> None:
        self.name = f"author-{secrets.token_hex(4)}"
        self._namespace = namespace
        self._admin = plane.api
        self._api = Api(plane.folder, as_user=self.name)
        self.grant(namespace, rights)

    def grant(self, namespace: str, rights: Iterable[str]) -> None:
        own = {"apiGroups": ["quorate.io"], "verbs": ["*"], "resources": ["*"]}
        metadata = {"metadata": {"name": self.name}}
        self._admin.create("roles", metadata | {"rules": [own, *map(_rule, rights)]}, namespace)
        binding = {
            "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": self.name},
            "subjects": [{"apiGroup": RBAC, "kind": "User", "name": self.name}],
        }
        self._admin.create("rolebindings", metadata | binding, namespace)

        def granted() -> bool:
            self._api.list("quoratebackups", namespace)
            return True

        wait_for("the role to count", granted, interval=0.005, ignoring=(ApiError,))

    def create(self, kind: str, spec: Object, name: str = "demo") -> str:
        """Why the creation is forbidden, or nothing if it is allowed."""
        body = manifest(kind, spec, name)
        try:
            self._api.create(f"{kind.lower()}s", body, self._namespace, dryRun="All")
        except ApiError as error:
            return self._refusal(error)
        return ""

    def patch(self, kind: str, patch: Object, name: str = "demo") -> str:
        """The same for a merge patch."""
        try:
            self._api.patch(f"{kind.lower()}s", name, patch, self._namespace, dryRun="All")
        except ApiError as error:
            return self._refusal(error)
        return ""

    def delete(self, kind: str, name: str = "demo") -> str:
        """The same for a deletion."""
        try:
            self._api.delete(f"{kind.lower()}s", name, self._namespace, dryRun="All")
        except ApiError as error:
            return self._refusal(error)
        return ""

    def is_checked(self) -> bool:
        """Kubernetes starts to enforce a policy a moment after it is written."""
        return bool(self.create("QuorateCluster", {"image": "any"}, "probe"))

    @staticmethod
    def _refusal(error: ApiError) -> str:
        if error.code != 403:
            raise error
        return str(error)
