"""What every host does: it puts the runner in place and opens a byte pipe to it."""

from pathlib import Path
from typing import Literal, Protocol

import msgspec

from lanes.hosts.launcher import Launcher
from lanes.runner.pipe import Pipe


class HostIdentity(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a host says of itself, beside what the runner finds there."""

    kind: Literal["local", "docker", "ssh", "command"]
    name: str = ""  # the image, the SSH alias or the name under [hosts]
    image_id: str = ""
    emulation: str = ""  # how it is emulated, where the host knows that it is
    stand_in: str = ""  # what it only stands in for, such as Alpine
    engine_labels: tuple[str, ...] = ()  # of its Docker engine, as KEY=VALUE
    key_files: tuple[Path, ...] = ()  # those that the ssh config gives for its login
    command: tuple[str, ...] = ()  # that leads to it
    root_mount: str = ""  # its line for / in /proc/mounts, which in a container names the engine's folder


class Host(Protocol):
    shares_disk: bool  # it sees this machine's files, so none has to be sent
    mirrors_paths: bool  # it can hold copies of files at the paths that they have on this machine
    isolated: bool  # nothing that a program does there can reach the user's files or processes
    machine_name: str  # whose cores it uses: empty for this machine's. Known once `connect` has returned
    launcher: Launcher | None  # where it is not the target itself: what runs the target's programs

    @property
    def identity(self) -> HostIdentity:
        """Complete once `connect` has returned."""

    def connect(self) -> Pipe:
        """Starts a fresh runner. Called again after a lost connection. Raises HarnessError with a remedy.

        Closing the pipe releases all that this call took: the container, the SSH connection, the process.
        """

    def shell_command(self, pipe: Pipe, script: str, *, terminal: bool) -> list[str]:
        """The command on this machine that runs `script` beside the pipe's runner, with the user's stdin."""
