"""What every host does: it puts the runner in place and opens a byte pipe to it."""

from collections.abc import Callable
from typing import Literal, Protocol

import msgspec

from lanes.runner.pipe import Pipe

Notify = Callable[[str], None]


class HostIdentity(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a report says of a host, beside what the runner finds there."""

    kind: Literal["local", "docker", "ssh"]
    name: str = ""  # the image or the SSH alias
    image_id: str = ""
    emulation: str = ""  # how it is emulated, where the host knows that it is
    stand_in: str = ""  # what it only stands in for, such as Alpine
    lab: bool = False


class Host(Protocol):
    @property
    def identity(self) -> HostIdentity:
        """Complete once `connect` has returned."""

    def connect(self) -> Pipe:
        """Starts a fresh runner. Called again after a lost connection. Raises HarnessError with a remedy.

        Closing the pipe releases all that this call took: the container, the SSH connection, the process.
        """
