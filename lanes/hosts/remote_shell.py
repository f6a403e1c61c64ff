"""Talks to a shell at the other end of a command, one line at a time."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from lanes.core.errors import HarnessError
from lanes.hosts.local import ProcessPipe

_STEP_SECONDS = 90
_MOST_BYTES = 16 << 20


class NoAnswerError(HarnessError):
    """The command has ended, or was ended for its silence."""


class RemoteShell:
    """A shell may read ahead. So nothing is sent that is not meant for it until it has echoed a mark."""

    def __init__(self, name: str, command: Sequence[str], folder: str, shell: str) -> None:
        """`command` starts in `folder` on this machine, and gets `shell` as its last argument."""
        self._name = name
        self._remedy = (
            f"Check `command` under [hosts.{name}]. It must run its last argument in a shell with no prompt, "
            "and pass stdin on with no terminal, as `ssh -T HOST` and `docker exec -i NAME sh -c` do."
        )
        self.pipe = ProcessPipe([*command, shell], cwd=folder, remedy=self._remedy, ends_children=True)
        self._mark = os.urandom(8).hex()
        self._unread = b""

    def ask(self, line: str, stdin: bytes = b"") -> bytes:
        """Returns what the line prints. It must read all of `stdin`, and no more."""
        with self._deadline():
            self._begin(f"{line}; {self._echo_mark}")
            self._send(stdin)
            return self._until_mark()

    def become(self, line: str) -> ProcessPipe:
        """The pipe then leads to that command."""
        with self._deadline():
            self._begin(f"exec {line}")
        return self.pipe

    def all_output(self) -> bytes:
        """For a `shell` that is a whole command, and reads nothing."""
        with self._deadline():
            while len(self._unread) < _MOST_BYTES and (data := self.pipe.receive()):
                self._unread += data
        return self._unread

    @property
    def _echo_mark(self) -> str:
        return f"echo {self._mark[:8]}''{self._mark[8:]}"  # split, since a terminal echoes the line itself

    def _begin(self, line: str) -> None:
        self._send(f"{self._echo_mark}; {line}\n".encode())
        self._until_mark()  # which skips what a login prints

    def _send(self, data: bytes) -> None:
        with suppress(OSError):  # the next read says why
            self.pipe.send(data)

    def _until_mark(self) -> bytes:
        while f"{self._mark}\n".encode() not in self._unread:
            if f"{self._mark}\r".encode() in self._unread:
                raise HarnessError(
                    f"The host '{self._name}' has a terminal, which alters bytes.", self._remedy
                )
            data = self.pipe.receive() if len(self._unread) < _MOST_BYTES else b""
            if not data:
                said = self.pipe.complaint() or self._unread[-300:].decode(errors="replace").strip()
                raise NoAnswerError(
                    f"The shell of the host '{self._name}' did not answer. {said}".strip(), self._remedy
                )
            self._unread += data
        before, _, self._unread = self._unread.partition(f"{self._mark}\n".encode())
        return before

    @contextmanager
    def _deadline(self) -> Iterator[None]:
        timer = threading.Timer(_STEP_SECONDS, self.pipe.close)
        timer.daemon = True
        timer.start()
        try:
            yield
        except (NoAnswerError, OSError):
            if self.pipe.is_closing:
                problem = (
                    f"The host '{self._name}' has not answered for {_STEP_SECONDS} s. {self.pipe.complaint()}"
                )
                raise HarnessError(problem.strip(), self._remedy) from None
            raise
        finally:
            timer.cancel()
