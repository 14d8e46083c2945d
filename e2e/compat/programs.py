"""Third-party programs that run alongside a test."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from e2e.waiting import wait_for


class Program:
    """Runs until its `with` block ends, and prints to `log`. `options` are those of Popen."""

    def __init__(self, command: Sequence[str], log: Path, **options: Any) -> None:
        self._log = log
        environment = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"}
        with log.open("wb") as file:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                env=environment,
                **options,
            )

    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def require_running(self) -> None:
        assert self.process.poll() is None, f"it has exited:\n{self.output()[-4000:]}"

    def wait_for_output(self, text: str) -> None:
        wait_for(f"{text!r} in {self._log}", lambda: text in self.output(), interval=0.02)

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        # pytest shows this only for a test that failed.
        print(f"---- {self._log.name}\n{self.output()[-8000:]}")
