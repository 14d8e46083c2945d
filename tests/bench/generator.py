"""Runs quorate-load against members. Keyword arguments are its flags."""

import json
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from e2e.process.members import ROOT, Member

LOAD = ROOT / "build/bin/quorate-load"

# The line of JSON that it prints. Times are in seconds.
Report = dict[str, float]


class LoadFailed(Exception):
    """A request failed, or a reply was wrong."""


class Overloaded(LoadFailed):
    """A member refused a request or fell far behind, but no reply was wrong."""


@contextmanager
def _started(members: Sequence[Member], **flags: object) -> Iterator[subprocess.Popen[str]]:
    flags["endpoints"] = ",".join(member.client_url.partition("//")[2] for member in members)
    if members[0].cluster.tls:
        flags["cacert"] = members[0].cluster.client_ca.cert
    command = [str(LOAD), *(f"--{name}={value}" for name, value in flags.items())]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as load:
        try:
            yield load
        finally:
            load.kill()


def _report_of(load: subprocess.Popen[str]) -> Report:
    output, errors = load.communicate()
    if load.returncode != 0:
        failure = Overloaded if load.returncode == 2 else LoadFailed
        raise failure(f"the load ended with {load.returncode}: {errors.strip()}")
    return dict(json.loads(output))


def send(members: Sequence[Member], workload: str, **flags: object) -> Report:
    with _started(members, workload=workload, **flags) as load:
        return _report_of(load)


@contextmanager
def running(
    members: Sequence[Member], workload: str, to_its_end: bool = False, **flags: object
) -> Iterator[Report]:
    """Enters the block once the load has begun, and fills in the report after it.

    The end of the block stops the load, or with `to_its_end` waits for it.
    """
    with _started(members, workload=workload, **flags) as load:
        assert load.stdout
        # One unbuffered byte, because communicate() would not see what a buffer holds.
        if not os.read(load.stdout.fileno(), 1):
            _report_of(load)
        report: Report = {}
        yield report
        if not to_its_end:
            load.send_signal(signal.SIGINT)
        report |= _report_of(load)
