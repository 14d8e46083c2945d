"""The subcommands of `quorate` that call a running cluster."""

import json
import subprocess
from typing import Any

from e2e.process.members import QUORATE, Member
from e2e.process.proxies import PASSWORD

ROOT = f"--user=root:{PASSWORD}"
ODD = "<b>\x1b[2J\n\u009b\u202e"


def quorate(server: Member, *arguments: str | bytes, code: int = 0) -> str:
    """What it prints to standard output or, if `code` is not 0, to standard error."""
    command = [QUORATE, *arguments, f"--endpoints={server.client_url}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout if code == 0 else done.stderr


def quorate_json(server: Member, *arguments: str | bytes) -> Any:
    return json.loads(quorate(server, *arguments, "--write-out=json"))
