"""Simulates a disk that lied about its syncs, by cutting the newest segment of a member's WAL."""

import os
import random
from pathlib import Path

from e2e.faults.hosts import Host

SECTOR = 512
FRAME_HEADER = 16


def _newest_segment(host: Host) -> tuple[Path | None, bytes]:
    """The newest segment with its frames, but without the preallocated zeros."""
    segment = max(host.data_dir.glob("wal/*.wal"), default=None)
    return segment, segment.read_bytes().rstrip(b"\0") if segment else b""


def end_of(host: Host) -> int:
    return len(_newest_segment(host)[1])


def choose_loss(host: Host, near: int, rng: random.Random) -> tuple[Path, int] | None:
    """The segment, and the offset of a sector shortly before `near` after which it still has
    frames.

    The first frame is always kept: a log with no frame is plainly damaged, and its member does not
    start.
    """
    segment, frames = _newest_segment(host)
    first_frame = FRAME_HEADER + int.from_bytes(frames[:4], "little")
    wanted = min(near, len(frames)) - rng.randrange(1, 8 * SECTOR)
    offset = max(wanted, first_frame + SECTOR) // SECTOR * SECTOR
    return (segment, offset) if segment and offset < len(frames) else None


def cut(segment: Path, offset: int) -> None:
    with segment.open("r+b") as file:
        file.truncate(offset)
        os.fsync(file.fileno())


def zero(segment: Path, offset: int) -> None:
    with segment.open("r+b", buffering=0) as file:
        file.seek(offset)
        file.write(bytes(segment.stat().st_size - offset))
        os.fsync(file.fileno())
