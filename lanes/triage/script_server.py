"""Checks a reducer script's candidates over one connection to the host, and ends when none come."""

import fcntl
import os
import select
import socket
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from lanes.case.outcome import Outcome
from lanes.core.errors import CrosslaneError, Status, describe_error
from lanes.core.guard import guarded
from lanes.core.terminal_text import printable
from lanes.session.session import Session
from lanes.triage.choose_check import make_check
from lanes.triage.script_format import read_wanted

_IDLE_SECONDS = 5
_POLL_SECONDS = 0.25


class _Checker:
    """The check of one script, on an open target."""

    def __init__(self, text: str, opened: ExitStack) -> None:
        self._wanted = wanted = read_wanted(text)
        os.environ["TMPDIR"] = wanted.tmp if os.path.isdir(wanted.tmp) else "/tmp"
        plan = wanted.subject.plan()
        self._inputs = [plan.project.file, *map(Path, (wanted.files or {}).values())]
        self._contents = [path.read_bytes() for path in self._inputs]
        open_target = opened.enter_context(Session.with_plan(plan)).open()
        case = wanted.subject.find(open_target)
        self._check = check = make_check(open_target, case, plan.options.modes[0], Outcome.fingerprint)
        check.deadline, check.message = wanted.deadline, wanted.fingerprint.message
        if wanted.files is not None:
            check.files = dict(zip(wanted.files, self._contents[1:], strict=True))

    def is_current(self) -> bool:
        with suppress(OSError):
            return [path.read_bytes() for path in self._inputs] == self._contents
        return False

    def still_fails(self, content: bytes) -> bool:
        """Other reducers rewrite values too, so only a validity check lets the wrong ones change."""
        check, wanted = self._check, self._wanted.fingerprint
        files = check.files | {check.case.source.path: content}
        found = check.fingerprint(files, wanted.kind) if check.admits(content) else None
        return found is not None and (check.has_validity_check or found == wanted)


def _answer(link: socket.socket, still_fails: Callable[[bytes], bool]) -> bool:
    """Whether the server can go on."""
    with link, link.makefile("rb") as stream:
        try:
            size = int.from_bytes(stream.read(8))
            content = stream.read(size)
        except OSError:
            return True
        # A client sends nothing after its candidate, so more to read means that it has been killed.
        if len(content) < size or select.select([link], [], [], 0)[0]:
            return True
        try:
            status, message = int(not still_fails(content)), ""
        except Exception as error:
            status = error.status if isinstance(error, CrosslaneError) else Status.BROKEN
            message = printable(f"error: {describe_error(error)}\n")
        with suppress(OSError):
            link.sendall(bytes([status]) + message.encode())
        return not message


def _take_calls(listener: socket.socket, checker: _Checker, pool: ThreadPoolExecutor) -> None:
    """A call that is left without an answer starts a new server."""
    calls: list[Future[bool]] = []
    busy_at = time.monotonic()
    while time.monotonic() - busy_at < _IDLE_SECONDS:
        is_called = bool(select.select([listener], [], [], _POLL_SECONDS)[0])
        if any(call.done() and not call.result() for call in calls) or (
            is_called and not checker.is_current()
        ):
            return
        calls = [call for call in calls if not (call.done() and call.result())]
        if is_called:
            calls.append(pool.submit(_answer, listener.accept()[0], checker.still_fails))
        if calls:
            busy_at = time.monotonic()


def _close(listener: socket.socket, address: str) -> None:
    lock = os.open(os.path.dirname(address), os.O_RDONLY)
    with listener, suppress(FileNotFoundError):
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.unlink(address)
    os.close(lock)


def serve(wanted: str, descriptor: int, address: str) -> None:
    """`descriptor` is that of the socket, on which the first call is already waiting."""
    guarded(lambda: _open_and_serve(wanted, socket.socket(fileno=descriptor), address))


def _open_and_serve(wanted: str, listener: socket.socket, address: str) -> None:
    listener.set_inheritable(False)
    with ExitStack() as opened, ThreadPoolExecutor() as pool:
        try:
            checker = _Checker(wanted, opened)
        except Exception as error:
            _refuse(listener, address, error)
            return
        try:
            _take_calls(listener, checker, pool)
        finally:
            _close(listener, address)


def _refuse(listener: socket.socket, address: str, error: Exception) -> None:
    """Tells the calls that are waiting why nothing can be checked. A later one tries afresh."""

    def fail(_: bytes) -> bool:
        raise error

    links: list[socket.socket] = []
    while select.select([listener], [], [], 0 if links else _IDLE_SECONDS)[0]:
        links.append(listener.accept()[0])
    _close(listener, address)
    for link in links:
        _answer(link, fail)
