"""What a benchmark needs before it begins: the programs, a real disk, and a clean way to end."""

import io
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.bench.generator import LOAD, LoadFailed

INSTALL = "run `tools/install bench test`, then `source tools/env`"


def find(program: str | Path, remedy: str) -> Path:
    return Path(shutil.which(program) or sys.exit(f"cannot find {program}; {remedy}"))


def output_lines(*command: str | Path) -> list[str]:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()


def version(binary: Path) -> str:
    """Quorate's first line is the etcd version that it stands in for, so prefer its own."""
    lines = output_lines(binary, "--version")
    return next((line for line in lines if line.startswith("Quorate")), lines[0])


def file_system(folder: Path) -> str:
    if not folder.is_dir():
        sys.exit(f"{folder} is not a folder; give --data one that exists")
    kind = output_lines("findmnt", "--noheadings", "--output=FSTYPE", f"--target={folder}")[-1]
    if kind in ("tmpfs", "ramfs"):
        sys.exit(f"{folder} is in memory, where fsync is free; give --data a folder on a disk")
    return kind


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


@contextmanager
def under_load() -> Iterator[None]:
    """Ends the program with a message if the load fails."""
    find(LOAD, "run `ninja -C build quorate-load`")
    # So that a file or a pipe gets each figure at once.
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(line_buffering=True)
    # Unwinding is what stops the members and removes their data.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    try:
        yield
    except LoadFailed as error:
        sys.exit(str(error))
