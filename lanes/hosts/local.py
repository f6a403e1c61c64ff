"""This machine as a host: the runner is a child process."""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence

from lanes.core.errors import HarnessError
from lanes.core.folders import home
from lanes.core.targets import Target
from lanes.core.terminal_text import Notify
from lanes.hosts.base import HostIdentity
from lanes.hosts.launcher import Launcher
from lanes.runner.binary import local_runner_binary
from lanes.runner.pipe import Pipe

_GRACE_SECONDS = 5


class ProcessPipe:
    """The stdin and stdout of a child. It has a session of its own, so Ctrl-C reaches only Crosslane."""

    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        remedy: str = "Set LANES_HOME to a folder from which programs may run.",
        *,
        ends_children: bool = False,
    ) -> None:
        """`remedy` is for a program that does not start. A runner ends its children by itself."""
        self._ends_children = ends_children
        # Sockets, because shutting one down wakes the threads that are blocked on it. A pipe does not.
        # One for each way, because each read would also wake whoever waits to read at the other end.
        (self._to, stdin), (self._from, stdout) = socket.socketpair(), socket.socketpair()
        self._ends = self._to, self._from
        for end in self._ends:
            end.settimeout(None)
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the pipe
        self._last_words = ""
        self._closing = threading.Lock()
        self.is_closing = False
        try:
            with stdin, stdout:
                self.process = subprocess.Popen(
                    argv,
                    stdin=stdin.fileno(),
                    stdout=stdout.fileno(),
                    stderr=self._stderr,
                    env=env,
                    cwd=cwd,
                    start_new_session=True,
                )
        except OSError as error:
            self._release()
            raise HarnessError(f"Cannot start {argv[0]}: {error.strerror}.", remedy) from None

    def send(self, data: bytes) -> None:
        self._to.sendall(data)

    def receive(self) -> bytes:
        try:
            return self._from.recv(1 << 16)
        except ConnectionResetError:
            return b""

    def close(self) -> None:
        self.is_closing = True
        with self._closing:
            if self._stderr.closed:
                return
            for end in self._ends:
                with contextlib.suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)
            if not self._has_ended(_GRACE_SECONDS):
                self.process.kill()
                self._has_ended(_GRACE_SECONDS)
            if self._ends_children:
                with contextlib.suppress(OSError):
                    os.killpg(self.process.pid, signal.SIGKILL)
            self._last_words = self.complaint()
            self._release()

    def _release(self) -> None:
        for stream in (self._stderr, *self._ends):
            stream.close()

    def complaint(self) -> str:
        try:
            self._has_ended(0.1)
            descriptor = self._stderr.fileno()
            tail = os.pread(descriptor, 2000, max(0, os.fstat(descriptor).st_size - 2000))
        except (OSError, ValueError):
            return self._last_words
        status = self.process.returncode or 0
        return tail.decode(errors="replace").strip() or (
            f"It died of signal {-status}." if status < 0 else ""
        )

    def _has_ended(self, seconds: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return self.process.returncode is not None


class LocalHost:
    shares_disk = True
    mirrors_paths = False
    isolated = False
    machine_name = ""
    launcher: Launcher | None = None

    def __init__(self, target: Target, notify: Notify) -> None:
        self._target = target
        self._notify = notify

    @property
    def identity(self) -> HostIdentity:
        return HostIdentity("local")

    def connect(self) -> Pipe:
        runner = local_runner_binary(self._target, self._notify, ProcessPipe)
        is_noexec = os.statvfs(tempfile.gettempdir()).f_flag & getattr(os, "ST_NOEXEC", 0)
        has_colon = ":" in tempfile.gettempdir()  # which splits a path in a depfile, or in PATH
        return ProcessPipe([runner.origin, *([str(home() / "tmp")] if is_noexec or has_colon else [])])

    def shell_command(self, pipe: Pipe, script: str, *, terminal: bool) -> list[str]:
        return [script]
