"""The SSH host: a Windows machine, a Mac or a Linux board, reached as ssh reaches it."""

from __future__ import annotations

import os
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lanes.core.targets import Target
from lanes.core.terminal_text import Notify
from lanes.hosts.base import HostIdentity
from lanes.hosts.launcher import Launcher
from lanes.hosts.remote_system import (
    FOLDER,
    UNAME,
    WINDOWS_PROBE,
    RemoteSystem,
    read_system,
    runner_name,
    script_command,
    start_command,
    unknown_system,
)
from lanes.hosts.ssh_config import Destination, SshConfig, resolve, users_config
from lanes.runner.binary import runner_binary
from lanes.runner.pipe import Pipe

if TYPE_CHECKING:
    from paramiko import SFTPClient

    from lanes.hosts.ssh_connection import SshConnection

_RENAME_DELAYS = (0.1, 0.2, 0.4, 0.8, 1.5, 3, 4)  # seconds


class SshHost:
    shares_disk = False
    mirrors_paths = False
    isolated = False
    launcher: Launcher | None = None

    def __init__(self, alias: str, target: Target, notify: Notify, config: SshConfig | None = None) -> None:
        """With no `config`, the alias is one of the user's."""
        self.identity = HostIdentity("ssh", alias)
        self._alias = self.machine_name = alias
        self._config = config or users_config()
        self._target = target
        self._notify = notify

    def connect(self) -> Pipe:
        from paramiko import SFTPClient

        from lanes.hosts.ssh_connection import ChannelPipe, SshConnection

        destination = resolve(self._alias, self._config)
        self.identity = HostIdentity("ssh", self._alias, key_files=tuple(destination.identity_files))
        session = SshConnection(destination)
        try:
            runner = runner_binary(self._target, self._notify)
        except BaseException:
            session.close()
            raise
        name = runner_name(runner.digest, self._target)
        with session.step("start SFTP", ssh_may_succeed=True):
            channel = session.transport.open_session()
            channel.invoke_subsystem("sftp")
            sftp = SFTPClient(channel)
        with session.step(f"put the runner in {FOLDER}"), sftp:
            path, content = f"{FOLDER}/{name}", Path(runner.origin).read_bytes()
            if not _holds(sftp, path, content):  # a host that has this runner has passed already
                _probe(session).check_can_run(self._target, session.destination)
                _upload(sftp, path, content)
        with session.step("start the runner"):
            return ChannelPipe(session, session.start(start_command(name)))

    def shell_command(self, pipe: Pipe, script: str, *, terminal: bool) -> list[str]:
        command = script_command(script, self._target)
        return ["ssh", *self._config.flags, "-t" if terminal else "-T", "--", self._alias, command]


def system_of(alias: str, config: SshConfig | None = None) -> RemoteSystem:
    with closing(_session(resolve(alias, config))) as session, session.step("detect its operating system"):
        return _probe(session)


def _session(destination: Destination) -> SshConnection:
    from lanes.hosts.ssh_connection import SshConnection

    return SshConnection(destination)


def _probe(session: SshConnection) -> RemoteSystem:
    def ask(command: str) -> str:
        with session.start(command) as channel:  # no EOF, which the command's end can overtake
            return bytes(channel.makefile("rb").read(1 << 16)).decode(errors="replace")

    uname = ask(UNAME)
    # A Cygwin or MSYS shell would take /c for a path.
    if system := read_system(uname) or read_system(ask(WINDOWS_PROBE)):
        return system
    raise unknown_system(session.destination, uname)


def _holds(sftp: SFTPClient, path: str, content: bytes) -> bool:
    try:
        status = sftp.stat(path)
    except FileNotFoundError:
        return False
    if status.st_size != len(content) or not (path.endswith(".exe") or (status.st_mode or 0) & 0o100):
        return False
    with sftp.open(path, "rb") as stream:  # no prefetch, whose thread can outlive the channel
        return stream.read(len(content)) == content


def _upload(sftp: SFTPClient, path: str, content: bytes) -> None:
    with suppress(OSError):  # it is there already, or the next step says what is wrong
        sftp.mkdir(FOLDER, 0o700)
    partial = f"{path}.{os.urandom(6).hex()}.partial"
    try:
        with sftp.open(partial, "wb") as stream:
            stream.set_pipelined()
            stream.write(content)
        if not path.endswith(".exe"):
            sftp.chmod(partial, 0o700)
        _rename(sftp, partial, path, content)
    finally:
        with suppress(OSError):
            sftp.remove(partial)
    if not _holds(sftp, path, content):
        raise OSError("the copy is missing or differs (a full disk, or a virus scanner?)")


def _rename(sftp: SFTPClient, partial: str, path: str, content: bytes) -> None:
    """Keeps trying for a while, since a virus scanner holds a new program until it has read it."""
    for delay in (0, *_RENAME_DELAYS):
        time.sleep(delay)
        try:
            sftp.posix_rename(partial, path)
        except FileNotFoundError:  # a scanner has removed it
            return
        except OSError:
            # Windows also locks the same runner if another run has just put it there.
            with suppress(OSError):
                if _holds(sftp, path, content):
                    return
        else:
            return
    raise OSError("the copy cannot be renamed (is a virus scanner holding it?)")
