"""This machine as the host of another target, through that target's launcher."""

from collections.abc import Mapping
from pathlib import Path

from lanes.core.files import digest_of
from lanes.core.targets import Target, native_target
from lanes.core.terminal_text import Notify
from lanes.hosts.base import HostIdentity
from lanes.hosts.launcher import Launcher
from lanes.hosts.local import LocalHost


class EmulatedHost(LocalHost):
    def __init__(
        self, target: Target, project: Path | None, values: Mapping[str, str], notify: Notify
    ) -> None:
        super().__init__(native_target(), notify)
        self.launcher = launcher = Launcher(target, project or Path.cwd(), values)
        # Another build of an emulator is another host, to the oracle's cache and to --resume.
        digests = {file.origin: file.digest for file in launcher.files}
        parts = [digests.get(word, word) for word in launcher.argv]
        self._identity = HostIdentity("local", "", digest_of(parts) if parts else "", launcher.name)

    @property
    def identity(self) -> HostIdentity:
        return self._identity
