"""Faults that last for a `with` block. Each counts itself only on proof that it struck."""

import signal
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from e2e.faults.hosts import Host, cut_power

Hosts = Sequence[Host]


@contextmanager
def kill(victims: Hosts, _: Hosts, tally: Counter[str]) -> Iterator[None]:
    for host in victims:
        host.send(signal.SIGKILL)
    tally["kill"] += sum(host.wait_for_exit() == -signal.SIGKILL for host in victims)
    yield


@contextmanager
def stop(victims: Hosts, _: Hosts, tally: Counter[str]) -> Iterator[None]:
    """A leader hands over first."""
    tally["stop"] += sum(host.stop() == 0 for host in victims)
    yield


@contextmanager
def power_cut(victims: Hosts, _: Hosts, tally: Counter[str]) -> Iterator[None]:
    cut_power(victims)
    tally["power cut"] += sum(host.exit_code == -signal.SIGKILL for host in victims)
    yield


@contextmanager
def pause(victims: Hosts, _: Hosts, tally: Counter[str]) -> Iterator[None]:
    for host in victims:
        host.send(signal.SIGSTOP)
    yield
    for host in victims:
        if host.running:
            tally["pause"] += "T (stopped)" in Path(f"/proc/{host.pid}/status").read_text()
            host.send(signal.SIGCONT)


@contextmanager
def _silence(name: str, tally: Counter[str], *directions: tuple[Hosts, Hosts]) -> Iterator[None]:
    for senders, receivers in directions:
        for host in receivers:
            host.block(senders)
    yield
    tally[name] += sum(host.unblock() for _, receivers in directions for host in receivers) > 0


@contextmanager
def partition(victims: Hosts, others: Hosts, tally: Counter[str]) -> Iterator[None]:
    with _silence("partition", tally, (victims, others), (others, victims)):
        yield


@contextmanager
def partial_partition(victims: Hosts, others: Hosts, tally: Counter[str]) -> Iterator[None]:
    """The rest still reach both sides."""
    with _silence("partial partition", tally, (victims, others[:1]), (others[:1], victims)):
        yield


@contextmanager
def unheard(victims: Hosts, others: Hosts, tally: Counter[str]) -> Iterator[None]:
    with _silence("one-way partition", tally, (victims, others)):
        yield


@contextmanager
def deaf(victims: Hosts, others: Hosts, tally: Counter[str]) -> Iterator[None]:
    with _silence("one-way partition", tally, (others, victims)):
        yield
