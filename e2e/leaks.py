"""Finding passwords, tokens and keys in text that others may read."""

import base64
from collections.abc import Mapping

# A shorter text could turn up by chance.
SHORTEST = 16

PEM_KEY = "PRIVATE KEY-----"


def _forms(secret: str) -> set[str]:
    """Each line as it is, in hexadecimal and in base64, and the whole as a Secret stores it."""
    lines = (line.strip("\ufeff ") for line in secret.splitlines() if not line.startswith("-----"))
    parts = [part.encode() for part in (secret, *lines) if len(part) >= SHORTEST]
    # The last characters in base64 depend on what follows.
    encoded = (base64.b64encode(part).decode()[:-4] for part in parts)
    return {*map(bytes.decode, parts), *map(bytes.hex, parts), *encoded}


def leaks(secrets: Mapping[str, str], texts: Mapping[str, str]) -> list[str]:
    """Findings such as "root's password is in the log". Both mappings are keyed by title."""
    wanted = {title: _forms(secret) for title, secret in secrets.items()}
    wanted["a private key"] = {PEM_KEY}
    return [
        f"{title} is in {place}"
        for title, forms in wanted.items()
        for place, text in texts.items()
        if any(form in text for form in forms)
    ]
