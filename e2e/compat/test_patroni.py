"""Patroni fails PostgreSQL over, with TLS and auth on and all the keys of the operator's Secret."""

import json
import os
import pwd
import shutil
import signal
import tempfile
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psycopg2
import pytest

from e2e.compat.programs import Program
from e2e.process.clients import Gateway, b64, leader_of
from e2e.process.members import HOST, new_port
from e2e.process.runbooks import enable_auth
from e2e.waiting import wait_for

PATIENCE = 120
LEADER_KEY = "/service/demo/leader"

# PostgreSQL refuses to run as root.
ACCOUNT = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())


@pytest.fixture
def home():
    """pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="quorate-patroni-") as folder:
        shutil.chown(folder, ACCOUNT.pw_uid)
        yield Path(folder)


def mount_secret(cluster, folder):
    """Returns Patroni's settings for it."""
    root = cluster.client_ca.issue("root")
    files = {"ca.crt": cluster.client_ca.cert, "tls.crt": root.cert, "tls.key": root.key}
    for name, source in files.items():
        shutil.chown(shutil.copy(source, folder / name), ACCOUNT.pw_uid)
    return {
        "hosts": [f"{HOST}:{each.client_port}" for each in cluster.members],
        "protocol": "https",
        "username": "root",
        "password": "secret",
        "cacert": str(folder / "ca.crt"),
        "cert": str(folder / "tls.crt"),
        "key": str(folder / "tls.key"),
    }


class Database:
    """One Patroni and its PostgreSQL."""

    def __init__(self, name, home, store):
        self.name = name
        self._home = home
        self._store = store
        self._port = new_port()

    def _settings(self):
        api, address = f"{HOST}:{new_port()}", f"{HOST}:{self._port}"
        return {
            "scope": "demo",
            "name": self.name,
            "etcd3": self._store,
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

    @contextmanager
    def running(self):
        """Leaving the block ends both programs at once, with no chance to give up the lease."""
        file = self._home / f"{self.name}.yaml"
        file.write_text(json.dumps(self._settings()))
        shutil.chown(file, ACCOUNT.pw_uid)
        user = {"user": ACCOUNT.pw_uid, "group": ACCOUNT.pw_gid, "cwd": self._home}
        try:
            with Program(["patroni", str(file)], file.with_suffix(".log"), **user) as patroni:
                self._patroni = patroni
                yield
        finally:
            with suppress(FileNotFoundError, ProcessLookupError):
                lock = self._home / self.name / "postmaster.pid"
                os.kill(int(lock.read_text().split()[0]), signal.SIGQUIT)
                wait_for("PostgreSQL to end", lambda: not lock.exists())

    def query(self, statement):
        login = {"user": "postgres", "password": "postgres", "connect_timeout": 30}
        with closing(psycopg2.connect(host=HOST, port=self._port, **login)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement)
            return [row[0] for row in cursor] if cursor.description else None

    def wait_until(self, statement, rows):
        def holds():
            self._patroni.require_running()
            return self.query(statement) == rows

        wait_for(
            f"{rows} from {self.name} for: {statement}",
            holds,
            PATIENCE,
            interval=0.25,
            ignoring=(psycopg2.Error,),
        )


def test_a_standby_takes_over_when_the_primary_dies_and_not_when_a_member_does(tls_cluster, home):
    # Less than Patroni's lease. A waiting standby sends only keep-alives, which must keep its token
    # valid, because Patroni does not log in again when one is refused.
    tls_cluster.flags.append("--auth-token-ttl=10")
    members = tls_cluster.start(3)
    enable_auth(members[0])
    store = mount_secret(tls_cluster, home)
    first, second = Database("first", home, store), Database("second", home, store)

    with ExitStack() as primary, ExitStack() as standby:
        primary.enter_context(first.running())
        first.wait_until("SELECT count(*) FROM pg_roles WHERE rolname = 'replicator'", [1])
        first.query("CREATE TABLE notes AS SELECT 'before' AS note")
        standby.enter_context(second.running())
        second.wait_until("SELECT note FROM notes", ["before"])

        leader = leader_of(members, Gateway(members[0]).login("root", "secret"))
        root = tls_cluster.client_ca.issue("root")
        survivor = Gateway(next(each for each in members if each is not leader), cert=root)

        def stored(key):
            return survivor.post("kv/range", key=b64(key))["kvs"][0]

        held = stored(LEADER_KEY)
        assert held["value"] == b64("first")
        leader.kill()
        # The primary reports its position in the log on each round in which it holds the lease.
        position = stored("/service/demo/status")
        first.query("INSERT INTO notes VALUES ('between')")
        wait_for("the primary to report", lambda: stored("/service/demo/status") != position)
        second.wait_until("SELECT note FROM notes", ["before", "between"])
        assert stored(LEADER_KEY) == held

        primary.close()
        second.wait_until("SELECT pg_is_in_recovery()", [False])
        assert survivor.get(LEADER_KEY) == "second"
        second.query("INSERT INTO notes VALUES ('after')")
        assert second.query("SELECT note FROM notes") == ["before", "between", "after"]
