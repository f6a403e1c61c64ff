"""One SSH connection, through any proxies, on which nothing waits for ever.

paramiko can send one thread's packet after another thread has closed the channel, and sshd then drops the
whole connection. So until the runner starts, only the caller sends on a channel, and only while the host
is waiting to hear from it.
"""

import logging
import os
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import IO, Any

import fabric
import paramiko

from lanes.core.errors import HarnessError, UsageError
from lanes.hosts.ssh_config import Destination, LoginError, command_host_remedy, ssh_command
from lanes.hosts.ssh_keys import KnownHosts
from lanes.hosts.ssh_login import Login

FAULTS = (OSError, EOFError, paramiko.SSHException, paramiko.SFTPError)
_WINDOW = 64 << 20
_STEP_SECONDS = 90
_MAX_JUMPS = 8
_CLEANUP_SECONDS = 5

# Without a handler, paramiko's thread prints a traceback for each fault that it also raises.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class SshConnection:
    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self._held = ExitStack()
        self._closing = threading.Lock()
        self._proxy_log: IO[bytes] | None = None
        with self.step("connect", ssh_may_succeed=True):
            try:
                self.transport = self._log_in(destination, _MAX_JUMPS)
            except LoginError as error:  # perhaps at a jump host, but the entry is for the last
                remedy = f"{error.remedy} {command_host_remedy(destination)}".strip()
                raise HarnessError(error.problem, remedy) from None

    @contextmanager
    def step(self, action: str, *, ssh_may_succeed: bool = False) -> Iterator[None]:
        """Gives a step a deadline, which many of paramiko's waits lack. A failure closes the session."""
        try:
            with self.deadline(_STEP_SECONDS + self.destination.timeout) as timer:
                try:
                    yield
                except FAULTS as error:
                    why = "timed out" if timer.is_set() else self._proxy_complaint() or _reason(error)
                    command = ssh_command(self.destination)
                    check = f"Check that the host is up, and that `{command}` and sftp work."
                    if ssh_may_succeed:
                        check = f"Check that the host is up. {command_host_remedy(self.destination)}"
                    remedy = self.destination.config.remedy or check
                    raise HarnessError(f"{self.destination}: cannot {action}: {why}.", remedy) from None
        except BaseException:
            self.close()
            raise

    @contextmanager
    def deadline(self, seconds: float) -> Iterator[threading.Event]:
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self.close()

        timer = threading.Timer(seconds, expire)
        timer.daemon = True
        timer.start()
        try:
            yield expired
        finally:
            timer.cancel()

    def start(self, command: str) -> paramiko.Channel:
        channel = self.transport.open_session()
        channel.exec_command(command)
        return channel

    def close(self) -> None:
        with self._closing, suppress(*FAULTS):
            self._held.close()

    def _log_in(self, destination: Destination, jumps_left: int) -> paramiko.Transport:
        known = KnownHosts(destination)
        settings = {
            "sock": self._reach(destination, jumps_left),
            "transport_factory": partial(_transport, known),
            "auth_strategy": Login(destination),
            "banner_timeout": destination.timeout,
        }
        connection = fabric.Connection(
            destination.option("hostname"),
            destination.option("user"),
            destination.port,
            fabric.Config(ssh_config=paramiko.SSHConfig(), lazy=True),  # ssh has read the files already
            connect_timeout=destination.timeout,
            connect_kwargs=settings,
        )
        connection.client.set_missing_host_key_policy(known)  # in place of Fabric's, which trusts anyone
        self._held.callback(connection.client.close)
        connection.open()
        transport: paramiko.Transport = connection.transport
        return transport

    def _reach(self, destination: Destination, jumps_left: int) -> socket.socket | paramiko.Channel:
        address = (destination.option("hostname"), destination.port)
        if jump := destination.jump():
            if not jumps_left:
                raise UsageError(f"The ProxyJump of {self.destination} is a loop.", "Fix your ssh config.")
            transport = self._log_in(jump, jumps_left - 1)
            return transport.open_channel(
                "direct-tcpip", address, ("127.0.0.1", 0), timeout=destination.timeout
            )
        if command := destination.option("proxycommand"):
            proxy = self._proxy(destination.expand(command))
            if destination.option("proxyusefdpass") == "yes":
                return self._held.enter_context(_passed_socket(proxy, destination.timeout))
            return proxy
        direct = self._held.enter_context(socket.create_connection(address, destination.timeout))
        direct.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return direct

    def _proxy(self, command: str) -> socket.socket:
        ours, theirs = socket.socketpair()
        self._proxy_log = self._held.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with theirs:
            # In its own session, or Ctrl-C would cut the connection before the run has wound down.
            process = subprocess.Popen(
                [os.environ.get("SHELL") or "/bin/sh", "-c", f"exec {command}"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._proxy_log,
                start_new_session=True,
            )
        self._held.callback(process.wait)
        self._held.callback(process.kill)
        return self._held.enter_context(ours)

    def _proxy_complaint(self) -> str:
        if not self._proxy_log or self._proxy_log.closed:
            return ""
        self._proxy_log.seek(0)
        said = self._proxy_log.read()[-500:].decode(errors="replace").strip()
        return said and f"its ProxyCommand said: {said}"


class ChannelPipe:
    """The byte pipe to a runner. It owns the session."""

    def __init__(self, session: SshConnection, channel: paramiko.Channel) -> None:
        self._session = session
        self._channel = channel
        self._stderr = b""

    def send(self, data: bytes) -> None:
        sent = 0
        try:
            while sent < len(data):  # Channel.sendall copies the whole rest for each packet
                count = self._channel.send(bytes(data[sent : sent + 32768]))
                if not count:
                    raise EOFError
                sent += count
        except FAULTS as error:
            raise BrokenPipeError(_reason(error)) from None

    def receive(self) -> bytes:
        try:
            return self._channel.recv(1 << 20)
        except FAULTS as error:
            raise BrokenPipeError(_reason(error)) from None

    def close(self) -> None:
        with suppress(*FAULTS), self._session.deadline(_CLEANUP_SECONDS):
            self._channel.shutdown_write()
            self._channel.recv_exit_status()
        self._session.close()

    def complaint(self) -> str:
        with suppress(*FAULTS):
            if self._channel.recv_stderr_ready():
                self._stderr = (self._stderr + self._channel.recv_stderr(_WINDOW))[-2000:]
        return (
            self._stderr.decode(errors="replace").strip()
            or f"the connection to {self._session.destination} ended"
        )


def _passed_socket(proxy: socket.socket, timeout: int) -> socket.socket:
    """With ProxyUseFdpass, the command connects, hands over its socket and exits."""
    proxy.settimeout(timeout)
    _, descriptors, _, _ = socket.recv_fds(proxy, 1, 1)
    if not descriptors:
        raise OSError("its ProxyCommand passed no connection, which ProxyUseFdpass asks of it")
    os.set_inheritable(descriptors[0], False)
    return socket.socket(fileno=descriptors[0])


def _transport(known: KnownHosts, sock: Any, **settings: Any) -> paramiko.Transport:
    transport = paramiko.Transport(sock, default_window_size=_WINDOW, **settings)
    offer = transport.get_security_options()
    offer.key_types = known.preferred(list(offer.key_types))
    # GCM saves a separate pass for the MAC.
    offer.ciphers = sorted(offer.ciphers, key=lambda cipher: "gcm" not in cipher)
    return transport


def _reason(error: BaseException) -> str:
    return str(getattr(error, "strerror", None) or error).rstrip(".") or "the connection was closed"
