"""Where a lab keeps its parts, and whether they run."""

import os
from pathlib import Path

import msgspec

from lanes.core.files import digest_of
from lanes.hosts.fallback import ENGINE_LINK, lab_folder

ALIASES = ("windows-dev", "linux-board")


class Lab(msgspec.Struct, frozen=True):
    folder: Path  # images, the Wine prefix and logs; its services see it as /run/lab

    @property
    def name(self) -> str:
        return f"crosslane-lab-{digest_of(os.fsencode(self.folder))[:12]}"

    @property
    def runtime(self) -> Path:
        """Sockets and keys, which its services see as /run. Always short, and gone after a reboot."""
        return Path("/run", self.name)

    @property
    def docker_socket(self) -> Path:
        return self.runtime / "docker.sock"

    @property
    def docker_url(self) -> str:
        return f"unix://{self.docker_socket}"

    @property
    def engine_link(self) -> Path:
        """How the lanes of a user who has no engine find this one."""
        return self.folder / ENGINE_LINK

    @property
    def registry(self) -> Path:
        return self.folder / "registry"

    @property
    def ssh_config(self) -> Path:
        return self.runtime / "ssh" / "config"

    def lifeline(self, service: str) -> Path:
        """A FIFO that the service holds open. Unlike a process id, it cannot come to mean another process."""
        return self.runtime / f"{service}.fifo"

    def runs(self, service: str) -> bool:
        try:
            os.close(os.open(self.lifeline(service), os.O_WRONLY | os.O_NONBLOCK))
        except OSError:
            return False
        return True

    @property
    def ready_mark(self) -> Path:
        return self.runtime / "ready"

    def serves(self, service: str) -> bool:
        return self.runs(service) and self.ready_mark.exists()


def find_lab() -> Lab:
    """The user's lab, up or not."""
    return Lab(lab_folder())
