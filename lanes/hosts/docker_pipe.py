"""The byte pipe to a runner that is a container's main process."""

from __future__ import annotations

import socket
import struct
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from docker import APIClient

_HEADER = struct.Struct(">B3xI")  # the engine's own framing: which stream, and how many bytes
_STDOUT = 1
_REMOVAL_SECONDS = 10


class ContainerPipe:
    """Owns the container and the client. Each direction has a connection: threads cannot share a TLS one."""

    def __init__(self, client: APIClient, container: str) -> None:
        self.container = container
        self._client = client
        self._attachments: list[Any] = []
        self._stderr = b""
        self._closing = threading.Lock()
        self._closed = False

    def start(self) -> None:
        # Attached first, so that no output can arrive with the HTTP headers and be lost in their buffer.
        self._input = self._attach("stdin")
        self._output = self._attach("stdout", "stderr")
        self._client.start(self.container)

    def send(self, data: bytes) -> None:
        try:
            self._input.sendall(data)
        except ValueError as error:  # closed by another thread
            raise BrokenPipeError(str(error)) from None

    def receive(self) -> bytes:
        while header := self._read(_HEADER.size):
            stream, size = _HEADER.unpack(header)
            data = self._read(size)
            if stream == _STDOUT and data:
                return data
            self._stderr = (self._stderr + data)[-2000:]
        return b""

    def close(self) -> None:
        with self._closing:
            if self._closed:
                return
            self._closed = True
            for attachment in self._attachments:
                _cut(attachment)
            # All that the runner would clean up goes with the container, so there is nothing to wait for.
            self._client.timeout = _REMOVAL_SECONDS
            with suppress(Exception):
                self._remove()
            for attachment in self._attachments:
                with suppress(Exception):
                    attachment._response.close()
            with suppress(Exception):
                self._client.close()

    def complaint(self) -> str:
        return self._stderr.decode(errors="replace").strip() or f"container {self.container[:12]} ended"

    def last_words(self) -> str:
        """All that a runner which has ended wrote to stderr."""
        self._output.settimeout(_REMOVAL_SECONDS)
        with suppress(OSError):
            while self.receive():
                pass
        return self._stderr.decode(errors="replace").strip()

    def _attach(self, *streams: str) -> Any:
        attachment = self._client.attach_socket(self.container, dict.fromkeys([*streams, "stream"], 1))
        self._attachments.append(attachment)
        connection = _socket(attachment)
        connection.settimeout(None)  # the runner's heartbeat tells a stall from a long case
        return connection

    def _read(self, size: int) -> bytes:
        """That many bytes, or none at the end."""
        data = b""
        while len(data) < size:
            try:
                more = self._output.recv(size - len(data))
            except ValueError:  # closed by another thread
                return b""
            if not more:
                return b""
            data += more
        return data

    def _remove(self) -> None:
        from docker.errors import APIError

        try:
            self._client.remove_container(self.container, v=True, force=True)
        except APIError:  # the engine is removing it already
            self._client.wait(self.container, _REMOVAL_SECONDS, "removed")


def _socket(attachment: Any) -> Any:
    """docker-py hands out a file over the socket, except for TLS."""
    return getattr(attachment, "_sock", attachment)


def _cut(attachment: Any) -> None:
    """Wakes any thread that is blocked on it."""
    with suppress(OSError, TypeError):  # beneath TLS, which another thread is in
        socket.socket.shutdown(_socket(attachment), socket.SHUT_RDWR)
