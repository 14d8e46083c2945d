"""The seeds that a random test runs."""

import os
from collections.abc import Sequence


def seeds(count: int) -> Sequence[int]:
    """From 1 to `count` or to QUORATE_SEEDS, unless QUORATE_SEED names a single one."""
    if "QUORATE_SEED" in os.environ:
        return [int(os.environ["QUORATE_SEED"])]
    return range(1, int(os.environ.get("QUORATE_SEEDS", count)) + 1)
