"""The forms in which people save a text file."""

from collections.abc import Callable


def by_notepad(text: str) -> bytes:
    return text.replace("\n", "\r\n").encode("utf-8-sig")


def by_powershell(text: str) -> bytes:
    """What `>` writes in Windows PowerShell."""
    return text.replace("\n", "\r\n").encode("utf-16")


def with_trailing_space(text: str) -> bytes:
    return (text.replace("\n", " \n") + "\n").encode()


FORMS: list[Callable[[str], bytes]] = [by_notepad, by_powershell, with_trailing_space]
