"""Other projects' test suites, compiled from the packages that `tools/install upstream` unpacks.

Their sources stay as Debian ships them: Go's -overlay shows the compiler other files in their
place. `python3 -m e2e.upstream.suites` compiles ahead of the tests, and shows how far it is.
"""

import hashlib
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "quorate/upstream"
DEBIAN = CACHE / "debian"
GOPATH = DEBIAN / "usr/share/gocode"
ETCD_TESTS = GOPATH / "src/go.etcd.io/etcd/tests"

_APISERVER = "k8s.io/apiserver/pkg"
# Debug information would only slow the compiler down. Stack traces do not need it.
_GO_TEST = ["test", "-c", "-vet=off", "-gcflags=all=-dwarf=false", "-ldflags=-s -w"]


def _with_our_server() -> dict[Path, str]:
    theirs = GOPATH / "src" / _APISERVER / "storage/etcd3/testserver/test_server.go"
    return {theirs: Path(__file__).with_name("testserver.go").read_text()}


def _without_debians_skips() -> dict[Path, str]:
    """Debian skips most tests because its newer curl uses GnuTLS. Debian 12's uses OpenSSL."""
    replaced = {}
    for path in sorted(ETCD_TESTS.glob("e2e/*_test.go")):
        lines = path.read_text().split("\n")
        kept = ["" if "Debian-disabled" in line else line for line in lines]
        if kept != lines:
            replaced[path] = "\n".join(kept)
    return replaced


@dataclass(frozen=True)
class Suite:
    name: str
    package: str
    overlay: Callable[[], dict[Path, str]]

    @cached_property
    def program(self) -> Path:
        """The compiled suite, which is cached by the packages' versions and the overlay."""
        overlay = self.overlay()
        inputs = [(DEBIAN / "packages").read_text(), self.package, *_GO_TEST, *overlay.values()]
        digest = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
        program = CACHE / "suites" / f"{self.name}-{digest[:16]}"
        if not program.exists():
            print(f"Compiling the tests of {self.package}", flush=True)
            _compile(self.package, overlay, program)
        return program

    @cached_property
    def tests(self) -> list[str]:
        """The names of the top-level tests."""
        return subprocess.check_output([self.program, "-test.list=^Test"], text=True).split()


def _compile(package: str, overlay: dict[Path, str], program: Path) -> None:
    root = DEBIAN / "usr/lib/go-1.26"
    environment = {
        "CGO_ENABLED": "0",
        "GO111MODULE": "off",
        "GOCACHE": str(CACHE / "go-build"),
        "GOENV": "off",
        "GOPATH": str(GOPATH),
        "GOROOT": str(root),
        "GOTOOLCHAIN": "local",
    }
    program.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=program.parent) as name:
        work = Path(name)
        for path, text in overlay.items():
            (work / path.name).write_text(text)
        replace = {str(path): str(work / path.name) for path in overlay}
        (work / "overlay.json").write_text(json.dumps({"Replace": replace}))
        command = [str(root / "bin/go"), *_GO_TEST, "-overlay=overlay.json", "-o=program", package]
        subprocess.run(["nice", *command], cwd=work, env=environment, check=True)
        (work / "program").rename(program)


ETCD = Suite("etcd", "go.etcd.io/etcd/tests/e2e", _without_debians_skips)
SUITES = [
    ETCD,
    Suite("kubernetes-etcd3", f"{_APISERVER}/storage/etcd3", _with_our_server),
    Suite("kubernetes-cacher", f"{_APISERVER}/storage/cacher", _with_our_server),
    Suite("kubernetes-factory", f"{_APISERVER}/storage/storagebackend/factory", _with_our_server),
    Suite("kubernetes-registry", f"{_APISERVER}/registry/generic/registry", _with_our_server),
]

if __name__ == "__main__":
    for suite in SUITES:
        print(f"{suite.name}: {len(suite.tests)} tests")
