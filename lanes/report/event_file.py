"""Where `--events` writes: a file of Crosslane's own, a FIFO, a terminal or an open descriptor."""

import errno
import fcntl
import hashlib
import os
import re
import select
import stat
import threading
from contextlib import suppress
from pathlib import Path

from lanes.core.errors import UsageError
from lanes.core.interrupts import interrupt_deferred
from lanes.core.terminal_text import progress
from lanes.report.manifest import Manifest

_STANDARD = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}
_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d{1,9})")


class EventFile:
    """Any number of threads may write. Once a write fails, the rest are dropped and the command goes on."""

    def __init__(self, name: str) -> None:
        self._path = Path(name).absolute()
        self._lock = threading.Lock()
        self._manifest: Manifest | None = None
        self._written = hashlib.sha256()
        try:
            descriptor = self._open(name)
        except OSError as error:
            problem = f"Cannot write the events to {name}: {error.strerror}."
            raise UsageError(problem, "Name another file with --events.") from None
        self.is_stdout = _is_stdout(descriptor)
        self._descriptor: int | None = descriptor

    def _open(self, name: str) -> int:
        numbered = _DESCRIPTOR.fullmatch(name)
        if numbered or name in _STANDARD:
            return _copy_of(int(numbered[1]) if numbered else _STANDARD[name])
        if self._path.is_fifo():
            return _open_fifo(self._path)
        if self._path.is_char_device():
            return os.open(self._path, os.O_WRONLY | os.O_NOCTTY)
        if self._path.is_dir() or name.endswith("/"):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._manifest = Manifest.of_file(self._path, "--events")
        self._manifest.write(self._path.name, b"")
        return os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW)

    def write(self, line: bytes) -> None:
        with self._lock:
            if self._descriptor is None:
                return
            try:
                if self._manifest:
                    self._append_to_own_file(self._manifest, self._descriptor, line)
                else:
                    _write_all(self._descriptor, line)
            except OSError as error:
                self._close()
                if error.errno != errno.EPIPE:
                    progress(f"warning: no more events are written to {self._path}: {error.strerror}.")

    def _append_to_own_file(self, manifest: Manifest, descriptor: int, line: bytes) -> None:
        """The manifest is told first, so that the file of a killed run is still known to be Crosslane's."""
        with interrupt_deferred():
            self._written.update(line)
            with suppress(OSError):  # then the next command refuses the file, and nothing is lost
                manifest.expect(self._path.name, self._written.hexdigest())
            _write_all(descriptor, line)

    def close(self) -> None:
        with self._lock:
            self._close()

    def _close(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                os.close(self._descriptor)
            self._descriptor = None


def _copy_of(descriptor: int) -> int:
    """Opening it anew by its name would write over what a shell's `>>` has kept."""
    if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        raise OSError(errno.EBADF, os.strerror(errno.EBADF))
    return os.dup(descriptor)


def _open_fifo(path: Path) -> int:
    try:
        return os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise
    progress(f"Waiting for a reader of {path}.")
    return os.open(path, os.O_WRONLY)


def _is_stdout(descriptor: int) -> bool:
    with suppress(OSError):
        ours = os.fstat(descriptor)
        is_discarded = stat.S_ISCHR(ours.st_mode) and not os.isatty(descriptor)
        return os.path.samestat(ours, os.fstat(1)) and not is_discarded
    return False


def _write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
