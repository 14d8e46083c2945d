"""Measures a restore after a day of steady writes, from a bucket that takes 30 ms for each request.

docs/performance.md gives the method.
"""

import argparse
import os
import socket
import socketserver
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from select import select

from e2e.process.archives import Archive, bootstrap_flags
from e2e.process.members import HOST, ROOT, Cluster
from e2e.storage.s3 import S3Server
from tests.bench.backup import scratch, time_restore
from tests.bench.report import summary
from tests.bench.setting import file_system

AGE_ARCHIVE = ROOT / "build/bin/age-archive"
DELAY_SECONDS = 0.03
KEYS = 200


@contextmanager
def delayed(s3: S3Server, requests: list[float]) -> Iterator[str]:
    """An endpoint that delays each request, and adds its time to `requests`."""
    host, port = s3.endpoint.removeprefix("http://").split(":")

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection((host, int(port))) as far, suppress(OSError):
                for end in [self.request, far]:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                speaker = far
                while True:
                    source = select([self.request, far], [], [])[0][0]
                    if not (data := source.recv(1 << 20)):
                        return
                    if speaker is far and source is not far:
                        requests.append(time.monotonic())
                        time.sleep(DELAY_SECONDS)
                    speaker = source
                    (self.request if source is far else far).sendall(data)

    with socketserver.ThreadingTCPServer((HOST, 0), Relay) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://{HOST}:{server.server_address[1]}"
        finally:
            server.shutdown()


def fill(archive: Archive, folder: Path, hours: int, rate: int) -> None:
    subprocess.run([AGE_ARCHIVE, folder, str(hours), str(rate), str(KEYS)], check=True)
    files = [file for file in folder.rglob("*") if file.is_file()]
    for file in files:
        archive.store.write(f"{archive.prefix}/{file.relative_to(folder)}", file.read_bytes())
    kinds = Counter(
        "merged" if "-merged-" in file.name else file.parent.name
        for file in files
        if file.name != "head"
    )
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    print(f"{hours} h at {rate} writes a second leave {megabytes:,.0f} MB: {dict(kinds)}")


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m tests.bench.distant_bucket", description=__doc__)
    parser.add_argument("--hours", type=int, choices=range(1, 169), default=24, metavar="1..168")
    parser.add_argument("--rate", type=int, default=10, help="writes a second; default 10")
    parser.add_argument("--rounds", type=int, default=5, help="default 5")
    parser.add_argument("--data", type=Path, default=ROOT / "build", help="a folder on the disk")
    arguments = parser.parse_args()
    if min(arguments.rate, arguments.rounds) < 1:
        parser.error("give at least 1 write a second and 1 round")
    print(f"On {len(os.sched_getaffinity(0))} cores and {file_system(arguments.data)}.\n")
    os.environ["no_proxy"] = "*"
    keys = min(KEYS, arguments.hours * 3600 * arguments.rate)
    requests: list[float] = []
    runs = []
    with scratch(arguments.data) as folder, S3Server(folder / "s3") as s3:
        archive = Archive(s3, folder / "archive")
        fill(archive, folder / "objects", arguments.hours, arguments.rate)
        with delayed(s3, requests) as endpoint:
            for _ in range(arguments.rounds):
                with scratch(arguments.data) as target, Cluster(target) as cluster:
                    member = cluster.new_member()
                    flags = [*bootstrap_flags(member), f"--s3-endpoint={endpoint}"]
                    runs.append(time_restore(archive.begin("restore", *flags), member, keys))
    print(
        f"A restore takes {summary([run.seconds for run in runs], 1)} s, "
        f"{len(requests) // len(runs)} requests and {max(run.memory for run in runs):,.0f} MiB."
    )


if __name__ == "__main__":
    main()
