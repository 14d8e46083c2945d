"""A real memory limit, in a cgroup that the test makes and removes. It needs root."""

import secrets
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from e2e.process.members import QUORATE
from e2e.waiting import wait_for

MOUNT = Path("/sys/fs/cgroup")


def _parent() -> tuple[Path, bool]:
    """The nearest cgroup to ours under which a memory limit can be set, and whether it is v2."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    paths = {controllers: path.lstrip("/") for _, controllers, path in lines}
    if "memory" in paths:
        return MOUNT / "memory" / paths["memory"], False
    own = MOUNT / paths[""]
    for folder in [own, *own.parents]:
        controls = folder / "cgroup.subtree_control"
        if controls.exists() and "memory" in controls.read_text().split():
            return folder, True
    raise RuntimeError("no cgroup has the memory controller to give")


def _remove(folder: Path) -> None:
    def removed() -> bool:
        folder.rmdir()
        return True

    wait_for(f"{folder} to be empty", removed, ignoring=(OSError,))


@contextmanager
def limited_quorate(folder: Path, limit: int) -> Iterator[Path]:
    """A program that runs `quorate` under `limit`. The limit is on the parent of its cgroup."""
    parent, v2 = _parent()
    outer = parent / f"quorate-test-{secrets.token_hex(4)}"
    inner = outer / "inner"
    inner.mkdir(parents=True)
    try:
        (outer / ("memory.max" if v2 else "memory.limit_in_bytes")).write_text(str(limit))
        swap = outer / ("memory.swap.max" if v2 else "memory.memsw.limit_in_bytes")
        if swap.exists():
            swap.write_text("0" if v2 else str(limit))
        program = folder / outer.name
        enter = f"echo 0 > {shlex.quote(str(inner))}/cgroup.procs"
        program.write_text(f'#!/bin/sh\n{enter} && exec {shlex.quote(str(QUORATE))} "$@"\n')
        program.chmod(0o755)
        yield program
    finally:
        _remove(inner)
        _remove(outer)
