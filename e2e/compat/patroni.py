"""Runs Patroni with a real PostgreSQL."""

import json
import os
import pwd
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg2

from e2e.compat.accounts import MOUNT, mount_secret
from e2e.compat.programs import Program
from e2e.manual.recipes import Recipe
from e2e.process.members import HOST, new_port
from e2e.waiting import wait_for

Settings = dict[str, Any]

WAIT_TIMEOUT = 120
RECIPE = Recipe("patroni.md")
USER = "patroni-shop"

# PostgreSQL refuses to run as root.
ACCOUNT = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())


@contextmanager
def new_home() -> Iterator[Path]:
    """pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="quorate-patroni-") as folder:
        shutil.chown(folder, ACCOUNT.pw_uid)
        yield Path(folder)


def settings_from(block: str, secret: dict[str, str], home: Path, hosts: list[str]) -> Settings:
    """That block of the manual, with the test's addresses and with the Secret mounted in `home`."""
    mount_secret(secret, home)
    for name in secret:
        shutil.chown(home / name, ACCOUNT.pw_uid)
    settings = RECIPE.settings(block)
    etcd3 = settings["etcd3"]
    for name in ["cacert", "cert", "key"]:
        etcd3[name] = str(home / Path(etcd3[name]).relative_to(MOUNT))
    etcd3["hosts"][:] = hosts
    return settings


class Database:
    """One Patroni and its PostgreSQL."""

    def __init__(self, name: str, home: Path, recipe: Settings) -> None:
        self.name = name
        self._home = home
        self._recipe = recipe
        self._port = new_port()
        self._api_port = new_port()

    def _settings(self) -> Settings:
        api, address = f"{HOST}:{self._api_port}", f"{HOST}:{self._port}"
        return self._recipe | {
            "name": self.name,
            "restapi": {"listen": api, "connect_address": api},
            "watchdog": {"mode": "off"},
            "bootstrap": {
                "dcs": {"ttl": 20, "loop_wait": 1, "retry_timeout": 9},
                "initdb": ["no-sync"],
            },
            "postgresql": {
                "listen": address,
                "connect_address": address,
                "bin_dir": "/usr/lib/postgresql/15/bin",
                "data_dir": str(self._home / self.name),
                "pgpass": str(self._home / f"{self.name}.pgpass"),
                "parameters": {"unix_socket_directories": "", "fsync": "off"},
                "basebackup": ["no-sync", {"checkpoint": "fast"}],
                "pg_hba": [f"host {each} all 127.0.0.0/8 md5" for each in ["all", "replication"]],
                "authentication": {
                    "superuser": {"username": "postgres", "password": "postgres"},
                    "replication": {"username": "replicator", "password": "replicator"},
                },
            },
        }

    def _start(self) -> Program:
        file = self._home / f"{self.name}.yaml"
        file.write_text(json.dumps(self._settings()))
        shutil.chown(file, ACCOUNT.pw_uid)
        user = {"user": ACCOUNT.pw_uid, "group": ACCOUNT.pw_gid, "cwd": self._home}
        self._patroni = Program(["patroni", str(file)], file.with_suffix(".log"), **user)
        return self._stack.enter_context(self._patroni)

    def restart_with(self, hosts: list[str]) -> None:
        """Restarts Patroni alone, as a supervisor does after a crash. PostgreSQL runs on."""
        self._recipe = self._recipe | {"etcd3": self._recipe["etcd3"] | {"hosts": hosts}}
        self._stack.close()
        self._start().wait_for_output("no action. I am")

    def log(self) -> str:
        return self._patroni.output()

    @contextmanager
    def running(self) -> Iterator[Program]:
        """Leaving the block ends both programs at once, with no chance to give up the lease."""
        try:
            with ExitStack() as self._stack:
                yield self._start()
        finally:
            with suppress(FileNotFoundError, ProcessLookupError):
                lock = self._home / self.name / "postmaster.pid"
                os.kill(int(lock.read_text().split()[0]), signal.SIGQUIT)
                wait_for("PostgreSQL to end", lambda: not lock.exists())

    def query(self, statement: str) -> list[Any] | None:
        login: Settings = {"user": "postgres", "password": "postgres", "connect_timeout": 30}
        with closing(psycopg2.connect(host=HOST, port=self._port, **login)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement)
            return [row[0] for row in cursor] if cursor.description else None

    def wait_until(self, statement: str, rows: list[Any]) -> None:
        def holds() -> bool:
            self._patroni.require_running()
            return self.query(statement) == rows

        wait_for(
            f"{rows} from {self.name} for: {statement}",
            holds,
            WAIT_TIMEOUT,
            interval=0.25,
            ignoring=(psycopg2.Error,),
        )


@contextmanager
def primary_with_standby(first: Database, second: Database) -> Iterator[ExitStack]:
    """Both have the table `notes`, with the note "before". Closing the result kills the primary."""
    with ExitStack() as primary, ExitStack() as standby:
        primary.enter_context(first.running())
        first.wait_until("SELECT count(*) FROM pg_roles WHERE rolname = 'replicator'", [1])
        first.query("CREATE TABLE notes AS SELECT 'before' AS note")
        standby.enter_context(second.running())
        second.wait_until("SELECT note FROM notes", ["before"])
        yield primary
