"""Picks the host for a target. The libraries behind Docker and SSH are slow to import, so they load here."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from lanes.core.errors import HarnessError
from lanes.core.targets import Target, canonical_arch
from lanes.core.terminal_text import Notify
from lanes.hosts.base import Host
from lanes.hosts.emulated import EmulatedHost
from lanes.hosts.local import LocalHost
from lanes.runner.connection import Connection


def choose_host(
    target: Target,
    *,
    local: bool,
    alias: str,
    project: Path | None,
    writable: Sequence[str],
    notify: Notify,
    emulated: bool = False,
    values: Mapping[str, str] | None = None,
) -> Host:
    """`values` fill the placeholders of a launcher."""
    if emulated:
        return EmulatedHost(target, project, values or {}, notify)
    if local:
        return LocalHost(target, notify)
    if alias:
        from lanes.hosts.ssh import SshHost

        return SshHost(alias, target, notify)
    from lanes.hosts.docker import DockerHost

    return DockerHost(target, project, writable, notify)


def box_target(alias: str, targets: Iterable[Target], notify: Notify) -> Target:
    """Which of the targets an SSH box is."""
    from lanes.hosts.ssh import SshHost, probe_os_arch

    system, arch = probe_os_arch(alias)
    fitting = [target for target in targets if (target.os, canonical_arch(target.arch)) == (system, arch)]
    if not fitting:
        raise HarnessError(
            f"'{alias}' is {system} on {arch}, which no target of this lane describes.",
            "Use another lane or host, or add [targets.TRIPLE] to lanes.toml.",
        )
    if len(fitting) > 1:
        with closing(Connection(SshHost(alias, fitting[0], notify).connect())) as connection:
            fitting.sort(key=lambda target: target.libc != connection.machine.libc)
    return fitting[0]
