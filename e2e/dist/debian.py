"""A throwaway Debian in a folder. No init system runs in it."""

from pathlib import Path

from e2e.dist.release import run

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


class Debian:
    def __init__(self, tarball: Path, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()
        run("tar", "-xf", tarball, "-C", folder)

    def path(self, name: str) -> Path:
        return self.folder / name.lstrip("/")

    def enter(self, directory: str = "/") -> list[str]:
        """The command prefix that runs a command in this Debian, with none of our environment."""
        unshare = ["unshare", f"--root={self.folder}", f"--wd={directory}", "--mount-proc"]
        return [*unshare, "env", "-i", f"PATH={PATH}"]

    def run(self, *command: str) -> str:
        return run(*self.enter(), "HOME=/root", "DEBIAN_FRONTEND=noninteractive", *command)

    def apt(self, *arguments: str) -> str:
        return self.run("apt-get", "-qq", "--no-install-recommends", *arguments)

    def enabled(self) -> set[str]:
        """The services that systemd or SysV init would start at boot."""
        etc = self.path("/etc")
        units = {link.stem for link in etc.glob("systemd/system/*.wants/*")}
        return units | {link.name[3:] for link in etc.glob("rc?.d/S*")}
