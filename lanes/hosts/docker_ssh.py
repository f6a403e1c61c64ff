"""Carries the requests for an `ssh://` engine through the ssh command, as the docker command does.

docker-py's own way reads from a pipe, and so ignores every timeout. Here ssh is behind a real socket.
"""

import shlex
import socket
import subprocess
import tempfile
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from docker.transport.unixconn import UnixHTTPAdapter

from lanes.hosts.ssh_config import resolve

_ALIVE_SECONDS = 15
_EXIT_SECONDS = 1


class SshFailedError(OSError):
    def __init__(self, explanation: str) -> None:
        super().__init__(explanation)
        self.explanation = explanation  # as in docker-py's own errors


class SshAdapter(UnixHTTPAdapter):
    """Starts one ssh for each connection, and ends them all when it is closed."""

    def __init__(self, url: str, timeout: int) -> None:
        super().__init__("", timeout)
        self._command = _command(url)
        self._processes: list[subprocess.Popen[bytes]] = []
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        dial = self._dial

        class Connection(urllib3.connection.HTTPConnection):
            def connect(self) -> None:
                self.sock = dial()

        self._pool = urllib3.HTTPConnectionPool("localhost", maxsize=4)
        self._pool.ConnectionCls = Connection

    def get_connection(self, url: Any, proxies: Any = None) -> Any:
        return self._pool

    def send(self, *arguments: Any, **settings: Any) -> requests.Response:
        try:
            return super().send(*arguments, **settings)
        except (requests.ConnectionError, requests.Timeout) as error:
            what = "timed out" if isinstance(error, requests.Timeout) else "the connection ended"
            if not self._processes:
                raise
            with suppress(subprocess.TimeoutExpired):
                self._processes[-1].wait(_EXIT_SECONDS)  # for its last words
            self._log.seek(0)
            said = self._log.read()[-500:].decode(errors="replace").strip()
            raise SshFailedError(f"{what}, and ssh said: {said}" if said else what) from None

    def close(self) -> None:
        self._pool.close()
        for process in self._processes:
            process.kill()
            process.wait()
        self._log.close()

    def _dial(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            # In its own session, or Ctrl-C would cut the connection before the container is removed.
            process = subprocess.Popen(
                self._command,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._log,
                start_new_session=True,
            )
        self._processes.append(process)
        ours.settimeout(self.timeout)
        return ours


def _command(url: str) -> list[str]:
    parts = urlsplit(url)
    if parts.password is not None:  # ssh would take it for a part of the user's name, and print it
        raise ValueError("an ssh:// address cannot hold a password")
    login = parts.netloc.rpartition(":")[0] if parts.port else parts.netloc
    destination = resolve(login.replace("[", "").replace("]", ""))
    # As a master it would take other connections with it when it ends.
    flags = [*destination.flags, "-T", "-o", "ControlMaster=no"]
    if parts.port:
        flags += ["-p", str(parts.port)]
    if destination.option("serveraliveinterval") == "0":  # a pull has no timeout of its own
        flags += ["-o", f"ServerAliveInterval={_ALIVE_SECONDS}"]
    engine = ["--host", f"unix://{parts.path}"] if parts.path.strip("/") else []
    return ["ssh", *flags, "--", destination.alias, shlex.join(["docker", *engine, "system", "dial-stdio"])]
