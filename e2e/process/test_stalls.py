"""A log that nobody reads blocks nothing, and a stall of the cluster expires no lease."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from e2e.process.proxies import Proxy
from e2e.process.rpc import Connection
from e2e.waiting import holds_for, wait_for


@contextmanager
def full_pipe(path):
    """Makes `path` a named pipe that is full, and yields its reading end."""
    os.mkfifo(path)
    descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    try:
        with suppress(BlockingIOError):
            while True:
                os.write(descriptor, b"." * 4096)
        yield descriptor
    finally:
        os.close(descriptor)
        path.unlink()


def put_through(server):
    with Connection(server, call_timeout=30) as connection:
        connection.call("KV/Put", {"key": b"k"})


@pytest.mark.parametrize("output", ["stderr", "stdout", "file", "rotated file"])
def test_a_member_starts_serves_and_stops_though_nobody_reads_its_log(cluster, output):
    member = cluster.new_member()
    pipe = cluster.folder / ("pipe" if "file" in output else f"{member.name}.log")
    member.flags.append(f"--log-outputs={pipe if 'file' in output else output}")
    member.flags.append(f"--enable-log-rotation={'rotated' in output}")
    with full_pipe(pipe):
        member.start()
        put_through(member)
        assert member.stop() == 0


def test_so_does_a_proxy(cluster):
    proxy = Proxy(cluster.start(1))
    proxy.stop()
    log = cluster.folder / f"{proxy.name}.log"
    log.unlink()
    with full_pipe(log):
        proxy.start()
        put_through(proxy)
        assert proxy.stop() == 0


def test_one_output_blocks_no_other_and_catches_up_later(cluster):
    member = cluster.new_member()
    pipe = cluster.folder / "pipe"
    member.flags.append(f"--log-outputs={pipe},stderr")
    with full_pipe(pipe) as reader:
        member.start()
        wait_for("the other output", lambda: "ready to serve" in member.log())
        text = bytearray()

        def caught_up():
            text.extend(os.read(reader, 1 << 20))
            return b"ready to serve" in text

        wait_for("the pipe's lines", caught_up, ignoring=(BlockingIOError,))


def test_a_paused_member_ends_only_the_lease_that_nobody_renews(cluster):
    (member,) = cluster.start(1)
    with Connection(member) as connection, ThreadPoolExecutor() as pool:
        held, abandoned = (connection.call("Lease/LeaseGrant", {"TTL": 3})["ID"] for _ in range(2))

        def renew():
            return connection.call("Lease/LeaseKeepAlive", {"ID": held}).get("TTL")

        def only_one_is_left():
            assert renew() == 3
            return connection.call("Lease/LeaseTimeToLive", {"ID": abandoned}).get("TTL") == -1

        with member.paused():
            renewal = pool.submit(renew)
            holds_for("the renewal waits", lambda: not renewal.done(), 4)
        assert renewal.result() == 3
        wait_for("the end of the abandoned lease", only_one_is_left)
