"""Measures how long `quorate usage` takes on a million keys, and how long it holds up a reader.

Exits with 1 if a figure misses its target. docs/performance.md gives the method.
"""

import argparse
import gc
import json
import subprocess
import sys
import time
from pathlib import Path

from e2e.process.members import QUORATE, ROOT, Cluster, Member
from e2e.process.rpc import Connection
from tests.bench.backup import scratch
from tests.bench.following import show
from tests.bench.measure import cpu_seconds_once_quiet, fill

MOST_PAUSE_MS = 10
ROUNDS = 10


def longest_read_during_usage(member: Member, keys: int) -> tuple[float, float]:
    """The longest read, and the command's own time, in seconds."""
    command = [str(QUORATE), "usage", f"--endpoints={member.client_url}", "-w", "json"]
    with Connection(member) as connection:
        request = {"key": b"absent", "serializable": True}
        connection.call("KV/Range", request)
        longest, began = 0.0, time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as usage:
            while usage.poll() is None:
                start = time.monotonic()
                connection.call("KV/Range", request)
                longest = max(longest, time.monotonic() - start)
            assert json.loads(usage.communicate()[0])["total"]["keys"] == keys
        return longest, time.monotonic() - began


def main() -> int:
    parser = argparse.ArgumentParser("python3 -m tests.bench.usage", description=__doc__)
    parser.add_argument("--keys", type=int, default=1_000_000, help="default 1,000,000")
    parser.add_argument("--data", type=Path, default=ROOT / "build", help="a folder on the disk")
    arguments = parser.parse_args()
    with scratch(arguments.data) as folder, Cluster(folder) as cluster:
        (member,) = cluster.start(1)
        fill([member], arguments.keys)
        cpu_seconds_once_quiet([member])
        gc.disable()
        rounds = [longest_read_during_usage(member, arguments.keys) for _ in range(ROUNDS)]
    print("| Measure | Unit | Result | Target |\n| --- | --- | --- | --- |")
    show(f"`usage` on {arguments.keys:,} keys", max(took for _, took in rounds), "s")
    pause = 1000 * max(longest for longest, _ in rounds)
    return 0 if show("The longest read meanwhile", pause, "ms", MOST_PAUSE_MS) else 1


if __name__ == "__main__":
    sys.exit(main())
