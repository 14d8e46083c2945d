"""Faults that last for a `with` block. Each is counted only if there is proof that it took
effect."""

import random
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from e2e.faults import log_tail
from e2e.faults.hosts import Host, cut_power

Hosts = Sequence[Host]

# A member takes itself out of service once a sync has hung for 3 s.
LONG_HANG_SECONDS = 3.6


@contextmanager
def kill(victims: Hosts, _: Hosts, tally: Counter[str]) -> Iterator[None]:
    for host in victims:
        host.send(signal.SIGKILL)
    tally["kill"] += sum(host.wait_for_exit() == -signal.SIGKILL for host in victims)
    yield


@contextmanager
def stop(victims: Hosts, _: Hosts, tally: Counter[str]) -> Iterator[None]:
    """A leader transfers leadership first."""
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


@contextmanager
def _hang(name: str, victims: Hosts, tally: Counter[str], at_least: float) -> Iterator[None]:
    end = time.monotonic() + at_least
    for host in victims:
        host.hang_disk()
    try:
        yield
        time.sleep(max(0, end - time.monotonic()))
    finally:
        tally[name] += sum(host.release_disk() for host in victims)


@contextmanager
def short_hang(victims: Hosts, _: Hosts, tally: Counter[str]) -> Iterator[None]:
    with _hang("short hang", victims, tally, at_least=0):
        yield


@contextmanager
def long_hang(victims: Hosts, others: Hosts, tally: Counter[str]) -> Iterator[None]:
    # If the leader hangs too, a follower may have nothing to sync for the first second.
    with _hang("long hang", victims, tally, at_least=LONG_HANG_SECONDS + (0 if others else 1)):
        yield


@contextmanager
def _lose_tail(
    name: str, damage: Callable[[Path, int], None], victim: Host, others: Hosts, tally: Counter[str]
) -> Iterator[None]:
    """At the worst time: only a bare majority has the tail, and the rest of that is then cut off.

    So the victim could elect a member that lacks acknowledged writes. The leader must be the
    victim, or the first of the others.
    """
    bare = (len(others) + 1) // 2
    holders, laggards = others[:bare], others[bare:]
    before = log_tail.end_of(victim)
    for host in laggards:
        host.block([victim, *holders])
    time.sleep(0.2)
    victim.kill()
    for host in laggards:
        host.unblock()
    with _silence(name, Counter(), (holders, [victim, *laggards])):
        if place := log_tail.choose_loss(victim, before, random.Random(before)):
            damage(*place)
            tally[name] += 1
        victim.start()
        yield


@contextmanager
def cut_tail(victims: Hosts, others: Hosts, tally: Counter[str]) -> Iterator[None]:
    (victim,) = victims
    with _lose_tail("cut tail", log_tail.cut, victim, others, tally):
        yield


@contextmanager
def zeroed_tail(victims: Hosts, others: Hosts, tally: Counter[str]) -> Iterator[None]:
    (victim,) = victims
    with _lose_tail("zeroed tail", log_tail.zero, victim, others, tally):
        yield
