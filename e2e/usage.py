"""What a process uses, as the kernel counts it."""

import os
from pathlib import Path


def memory_bytes(pid: int, field: str) -> int:
    """`field` is one of /proc/PID/status, such as VmRSS, or VmHWM for its peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(status.partition(f"{field}:")[2].split()[0])


def process_cpu_seconds(pid: int) -> float:
    """User and system time of all its threads, including those that have ended."""
    after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user, system = after_name[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
