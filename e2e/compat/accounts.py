"""Does what the operator would do in a recipe, for members that run without an operator."""

from pathlib import Path

from e2e.manual.recipes import Recipe
from e2e.process.clients import etcdctl
from e2e.process.members import Member
from e2e.process.runbooks import enable_auth

PASSWORD = "from the Secret"

# Where the recipes mount a user's Secret.
MOUNT = "/etc/quorate"


def create_user(member: Member, recipe: Recipe, user: str) -> dict[str, str]:
    """Creates the page's QuorateUser with its roles, turns auth on, and returns its Secret."""
    etcdctl(member, "user", "add", f"{user}:{PASSWORD}")
    for role in recipe.spec("QuorateUser", user)["roles"]:
        if role != "root":
            etcdctl(member, "role", "add", role)
            for grant in recipe.spec("QuorateRole", role)["permissions"]:
                keys = [grant["prefix"], "--prefix"] if "prefix" in grant else [grant["key"]]
                etcdctl(member, "role", "grant-permission", role, grant["access"].lower(), *keys)
        etcdctl(member, "user", "grant-role", user, role)
    enable_auth(member)
    ca = member.cluster.client_ca
    pair = ca.issue(user)
    files = {"ca.crt": ca.cert, "tls.crt": pair.cert, "tls.key": pair.key}
    return {name: file.read_text() for name, file in files.items()} | {"password": PASSWORD}


def mount_secret(secret: dict[str, str], folder: Path) -> None:
    for name, text in secret.items():
        (folder / name).write_text(text)
