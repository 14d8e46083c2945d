"""The etcd that Quorate is compared with: the one that ETCD names, or else the one on PATH.

Its etcdctl and etcdutl must be in the same folder.
"""

import functools
import os
import subprocess
from pathlib import Path

ETCD = Path(os.environ["ETCD"]).absolute() if os.environ.get("ETCD") else Path("etcd")
ETCDCTL = ETCD.with_name("etcdctl")
ETCDUTL = ETCD.with_name("etcdutl")

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "quorate"
ETCD_3_4 = _CACHE / "etcd-3.4/usr/bin/etcd"


@functools.cache
def etcd_version() -> tuple[int, ...]:
    """Such as (3, 5, 30)."""
    first_line = subprocess.check_output([ETCD, "--version"], text=True).splitlines()[0]
    number = first_line.removeprefix("etcd Version: ").partition("-")[0]
    return tuple(map(int, number.split(".")))
