"""A disk whose syncs hang, for one process and without root."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from e2e.process.members import Member

_SOURCE = r"""
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int SyncWhenAllowed(long call, int file) {
  while (access(getenv("SYNCS_HANG_WHILE"), F_OK) == 0) usleep(10000);
  return syscall(call, file);
}
int fsync(int file) { return SyncWhenAllowed(SYS_fsync, file); }
int fdatasync(int file) { return SyncWhenAllowed(SYS_fdatasync, file); }
"""


def _switch(member: Member) -> Path:
    return member.cluster.folder / f"{member.name}.hangs"


def start_with_fickle_disk(member: Member) -> None:
    library = member.cluster.folder / "hangs.so"
    if not library.exists():
        command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", str(library)]
        subprocess.run(command, input=_SOURCE, text=True, check=True)
    member.start(LD_PRELOAD=str(library), SYNCS_HANG_WHILE=str(_switch(member)))


@contextmanager
def hung(member: Member) -> Iterator[None]:
    _switch(member).touch()
    try:
        yield
    finally:
        _switch(member).unlink()
