"""Simulates a bad disk that corrupts a file."""

from pathlib import Path


def flip(file: Path, offset: int, mask: int = 1) -> None:
    """Changes the bits of `mask` in one byte, in place."""
    with file.open("r+b") as stream:
        stream.seek(offset)
        (byte,) = stream.read(1)
        stream.seek(offset)
        stream.write(bytes([byte ^ mask]))
