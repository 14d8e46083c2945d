"""Whether a program starts with some settings, and the settings to try, from etcd's own help."""

import functools
import http.client
import itertools
import json
import re
import shutil
import socket
import ssl
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from e2e.process.members import HOST, new_port
from e2e.real_etcd import ETCD
from e2e.waiting import wait_for

# Flags by name, each with its value as a user would type it.
Settings = dict[str, str]

SWITCHES = ["true", "false", "1", "0", "T", "FALSE", "yes", "off"]
NUMBERS = ["0", "1", "+7", "-1", "0x1F4", "0o764", "0764", "0b111110100", "5_00", "5e2", "500.0"]
NUMBERS += ["1000000", "4294967295", "9223372036854775807", "18446744073709551615"]
DURATIONS = ["0", "0s", "1ns", "1.5µs", ".5s", "+1h2m3s", "-5m", "2500000h", "300"]
TEXTS = ["", "other", "Other Words"]
# Values that a flag's default does not suggest.
MORE_VALUES = {
    "auth-token": ["simple,ttl=5m"],
    "auto-compaction-mode": ["revision"],
    "log-format": ["json", "console"],
    "log-level": ["debug", "WARN", "warning", "dpanic", "FATAL"],
    "log-outputs": ["stdout,stderr,stdout", "default"],
    "metrics": ["extensive"],
    "tls-max-version": ["TLS1.2"],
    "tls-min-version": ["TLS1.3"],
}
# These would make a program listen or call somewhere else, or would not start it at all.
NOT_VARIED = re.compile(
    r"urls?$|addr(ess)?$|discovery|^(endpoints|initial-cluster|config-file|help|version)$"
)


def _help(*arguments: str) -> str:
    shown = subprocess.run([ETCD, *arguments, "--help"], capture_output=True, text=True)
    return shown.stdout + shown.stderr


def _values_like(default: str) -> list[str]:
    if default in ("true", "false"):
        return SWITCHES
    if default == "0":
        return NUMBERS + DURATIONS
    if re.fullmatch(r"\d+|math\.\w+", default):
        return NUMBERS
    return DURATIONS if re.fullmatch(r"(\d+[hms]+)+", default) else TEXTS


@functools.cache
def member_flags() -> dict[str, list[str]]:
    """Each flag of etcd, and the values to try for it."""
    text = _help()
    flags = {}
    for name, default in re.findall(r"^  --([a-z0-9-]+) *'?([^'\n]*)", text, re.MULTILINE):
        flags[name] = _values_like(default) + MORE_VALUES.get(name, [])
    if "feature-gates" in flags:
        gates = re.findall(r"(\w+)=true\|false", text)
        assert gates
        flags["feature-gates"] += [f"{gate}={on}" for gate in gates for on in ("true", "F")]
    # With so low a limit etcd runs, but cannot publish its own attributes and never gets ready.
    flags["max-request-bytes"] = [value for value in NUMBERS if value != "0"]
    return flags


@functools.cache
def proxy_flags() -> dict[str, list[str]]:
    kinds = {"": SWITCHES, "duration": DURATIONS, "string": TEXTS, "strings": TEXTS}
    listed = re.findall(r"^ {6}--([a-z0-9-]+) (\w*)", _help("grpc-proxy", "start"), re.MULTILINE)
    return {name: kinds.get(kind, NUMBERS) for name, kind in listed}


def batches(flags: dict[str, list[str]]) -> Iterator[Settings]:
    """Each value of each flag once, with as many flags together as there are."""
    names = [name for name in flags if not NOT_VARIED.search(name)]
    for values in itertools.zip_longest(*(flags[name] for name in names)):
        yield {name: value for name, value in zip(names, values, strict=True) if value is not None}


@dataclass
class Invocation:
    arguments: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    file: str = ""


Form = Callable[[Settings], Invocation]


def as_flags(settings: Settings) -> Invocation:
    return Invocation([f"--{name}={value}" for name, value in settings.items()])


def as_variables(settings: Settings) -> Invocation:
    names = ("ETCD_" + name.upper().replace("-", "_") for name in settings)
    return Invocation(variables=dict(zip(names, settings.values(), strict=True)))


def _section_and_key(name: str) -> tuple[str, str]:
    keys = "cert-file|key-file|client-(cert|key)-file|client-cert-auth|trusted-ca-file|auto-tls"
    if match := re.fullmatch(rf"(peer-)?({keys})", name):
        return "peer" if match[1] else "client", match[2]
    if match := re.fullmatch(r"(client|peer)-cert-(allowed-\w+)", name):
        return match[1], match[2]
    return "", name


def as_yaml(settings: Settings) -> Invocation:
    """Values are not quoted, so YAML decides their types."""
    lines: dict[str, list[str]] = {"": [], "client": [], "peer": []}
    for name, value in settings.items():
        section, key = _section_and_key(name)
        is_list = re.fullmatch(r"allowed-\w+|log-outputs|cipher-suites", key)
        lines[section].append(f"{key}: [{value}]" if is_list else f"{key}: {value}")
    for section in ("client", "peer"):
        if lines[section]:
            lines[""] += [
                f"{section}-transport-security:",
                *(f"  {each}" for each in lines[section]),
            ]
    return Invocation(file="\n".join(lines[""]) + "\n")


def as_json(settings: Settings) -> Invocation:
    return Invocation(file=json.dumps(yaml.safe_load(as_yaml(settings).file), indent="\t"))


class MemberStarter:
    """Starts members on loopback, each in an empty working directory."""

    _subcommand: tuple[str, ...] = ()

    def __init__(self, folder: Path, scheme: str = "http") -> None:
        self._folder = folder / "working"
        self._log = folder / "output"
        self._scheme = scheme
        self._client_port = self._metrics_port = 0

    def _base(self, settings: Settings) -> Settings:
        self._client_port, self._metrics_port = new_port(), new_port()
        client, peer = (
            f"{self._scheme}://{HOST}:{port}" for port in (self._client_port, new_port())
        )
        base = {
            "name": "one",
            "listen-client-urls": client,
            "advertise-client-urls": client,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "listen-metrics-urls": f"http://{HOST}:{self._metrics_port}",
        }
        for prefix in ("", "experimental-"):
            if f"{prefix}enable-distributed-tracing" in settings:
                base[f"{prefix}distributed-tracing-address"] = f"{HOST}:{new_port()}"
        return base

    def _is_ready(self) -> bool:
        if self._scheme == "https":
            # etcd is healthy for a moment before it finds that its certificate is unusable.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            with socket.create_connection((HOST, self._client_port), timeout=30) as plain:
                context.wrap_socket(plain).close()
        connection = http.client.HTTPConnection(HOST, self._metrics_port, timeout=30)
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        finally:
            connection.close()

    def refusal(self, program: str | Path, settings: Settings, form: Form = as_flags) -> str:
        """The end of what the program printed if it exited, or "" once it serves."""
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir()
        invocation = form(self._base(settings) | settings)
        if invocation.file:
            (self._folder / "etcd.yaml").write_text(invocation.file)
            invocation.arguments.append("--config-file=etcd.yaml")
        command = [shutil.which(program) or program, *self._subcommand, *invocation.arguments]
        with self._log.open("wb") as log:
            process = subprocess.Popen(
                command, cwd=self._folder, env=invocation.variables, stdout=log, stderr=log
            )
        try:
            wait_for(
                f"{command} to serve or exit",
                lambda: process.poll() is not None or self._is_ready(),
                interval=0.01,
                ignoring=(OSError, http.client.HTTPException),
            )
            if process.poll() is None:
                return ""
            return self._log.read_text(errors="replace").strip()[-600:] or "it exited silently"
        finally:
            process.kill()
            process.wait()


class ProxyStarter(MemberStarter):
    _subcommand = ("grpc-proxy", "start")

    def __init__(self, folder: Path, endpoint: str) -> None:
        super().__init__(folder)
        self._endpoint = endpoint

    def _base(self, settings: Settings) -> Settings:
        address = f"{HOST}:{new_port()}"
        return {
            "endpoints": self._endpoint,
            "listen-addr": address,
            "advertise-client-url": address,
        }

    def _is_ready(self) -> bool:
        return "started gRPC proxy" in self._log.read_text(errors="replace")
