"""The lab's storage classes. The default one ties a volume to a node, so that it dies with it.

Each PVC gets a new folder, which looks like a freshly formatted disk: it belongs to root and holds
only lost+found. The folder is deleted when its volume is released.
"""

import functools
import logging
import shutil
import sys
import threading
import time
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path

from e2e.lab.api import Api, ApiError, Object, name_of, uid_of
from e2e.waiting import wait_for

DEFAULT_CLASS = "local"
# Its PVCs may request an expansion, but only a test that acts as the CSI driver grants it.
ELASTIC_CLASS = "elastic"
# Every node reaches its volumes.
NETWORK_CLASS = "network"
CLASSES = (DEFAULT_CLASS, ELASTIC_CLASS, NETWORK_CLASS)
PROVISIONER = "lab.quorate.io/local"


class Provisioner:
    def __init__(self, lab_dir: Path):
        self._api = Api(lab_dir)
        self._volumes = lab_dir / "volumes"

    def run(self) -> None:
        for name in CLASSES:
            create = functools.partial(self._create_class, name)
            wait_for(f"the storage class {name}", create, ignoring=(ApiError, OSError))
        threading.Thread(target=self._follow, args=("persistentvolumes", self._reclaim)).start()
        self._follow("persistentvolumeclaims", self._provision)

    def _follow(self, kind: str, handle: Callable[[Object], None]) -> None:
        # A new watch begins with every object, so it also repeats whatever failed.
        while True:
            try:
                for item in self._api.watch(kind):
                    handle(item)
            except (ApiError, HTTPException, OSError) as error:
                logging.warning("will watch %s again: %s", kind, error)
                time.sleep(0.5)

    def _create_class(self, name: str) -> Object:
        default = {
            "storageclass.kubernetes.io/is-default-class": str(name == DEFAULT_CLASS).lower()
        }
        body = {
            "metadata": {"name": name, "annotations": default},
            "provisioner": PROVISIONER,
            "volumeBindingMode": "WaitForFirstConsumer",
            "allowVolumeExpansion": name == ELASTIC_CLASS,
        }
        return self._api.create("storageclasses", body)

    def _provision(self, pvc: Object) -> None:
        node = pvc["metadata"].get("annotations", {}).get("volume.kubernetes.io/selected-node")
        name = f"pvc-{uid_of(pvc)}"
        storage_class = pvc["spec"].get("storageClassName")
        if not node or storage_class not in CLASSES:
            return
        if pvc["spec"].get("volumeName") or self._api.find("persistentvolumes", name):
            return
        folder = self._volumes / name
        (folder / "lost+found").mkdir(mode=0o700, parents=True, exist_ok=True)
        on_node = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
        if storage_class == NETWORK_CLASS:
            on_node = {"key": "kubernetes.io/os", "operator": "Exists"}
        spec = {
            "storageClassName": storage_class,
            "accessModes": pvc["spec"]["accessModes"],
            "capacity": pvc["spec"]["resources"]["requests"],
            "claimRef": {key: pvc["metadata"][key] for key in ("namespace", "name", "uid")},
            "persistentVolumeReclaimPolicy": "Delete",
            "local": {"path": str(folder)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
        }
        metadata = {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": PROVISIONER}}
        self._api.create("persistentvolumes", {"metadata": metadata, "spec": spec})

    def _reclaim(self, volume: Object) -> None:
        folder = self._volumes / name_of(volume)
        policy = volume["spec"]["persistentVolumeReclaimPolicy"]
        if volume["status"].get("phase") == "Released" and policy == "Delete":
            if folder.exists():
                shutil.rmtree(folder)
            self._api.delete("persistentvolumes", name_of(volume))


if __name__ == "__main__":
    Provisioner(Path(sys.argv[1])).run()
