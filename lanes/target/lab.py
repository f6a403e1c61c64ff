"""All that a run knows of the lab: where it is, when it lends a host, and whether a host is its own."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from lanes.core.errors import HarnessError
from lanes.core.files import digest_of
from lanes.core.folders import home
from lanes.core.terminal_text import Notify
from lanes.hosts.base import HostIdentity

if TYPE_CHECKING:  # a run on this machine imports neither
    from lanes.hosts.docker_engine import DockerEngine
    from lanes.hosts.ssh_config import SshConfig

ALIASES = ("windows-dev", "linux-board")
ENGINE_LABEL = "crosslane.lab=1"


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
        return self.folder / "docker.sock"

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
    return Lab(Path(os.environ.get("LANES_LAB_DIR") or home() / "lab").resolve())


def is_in_lab(host: HostIdentity) -> bool:
    """Goes by the engine and the login's key, since the user's own settings may lead to the lab."""
    if ENGINE_LABEL in host.engine_labels:
        return True
    if any(find_lab().name in word for word in host.command) or "=/run/lab/docker/" in host.root_mount:
        return True
    return any(file.parent == find_lab().ssh_config.parent for file in host.key_files)


def docker_engine(notify: Notify) -> DockerEngine:
    """The user's engine, or else the lab's."""
    from lanes.hosts.docker_engine import DockerEngine, NoEngineError, find_engine

    link = find_lab().engine_link
    lent = DockerEngine(f"unix://{os.readlink(link)}", "the lab") if os.path.islink(link) else None
    try:
        engine = find_engine(last_resort=lent)
    except NoEngineError as error:
        raise HarnessError(
            error.problem, f"{error.remedy} The task `lab.up` starts a private engine."
        ) from None
    if engine is lent:
        notify("You have no Docker engine of your own running, so this run uses the lab's.")
    return engine


def ssh_config(alias: str, notify: Notify) -> SshConfig:
    """The user's config, or the lab's for one of its aliases that the user has not defined."""
    from lanes.hosts.ssh_config import SshConfig, defines, users_config

    own = users_config()
    if alias not in ALIASES or defines(own, alias):
        return own
    lent = find_lab().ssh_config
    if not os.path.exists(lent):
        raise HarnessError(
            f"The SSH alias '{alias}' is not defined.",
            f"Add `Host {alias}` to {own}, name another with --host, or run the task `lab.up`.",
        )
    notify(f"Your ssh config has no '{alias}', so this run uses the lab's.")
    return SshConfig(str(lent), remedy="Run the task `lab.up` again.")
