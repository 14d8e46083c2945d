"""Disks whose syncs hang, through a library that is preloaded into one process."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from e2e.process.members import ROOT, Member

_LIBRARY = ROOT / "build/tests/libhung-syncs.so"


def switch(member: Member) -> Path:
    """Its syncs hang while this file exists, and each adds a byte to it."""
    return member.cluster.folder / f"{member.name}.hangs"


def hang_variables(member: Member) -> dict[str, str]:
    assert _LIBRARY.exists(), "run: ninja -C build hung-syncs"
    return {"LD_PRELOAD": str(_LIBRARY), "QUORATE_HANG_WHILE": str(switch(member))}


@contextmanager
def hung(member: Member) -> Iterator[None]:
    switch(member).touch()
    try:
        yield
    finally:
        switch(member).unlink()
