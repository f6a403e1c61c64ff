"""Reads and writes a user's files without hanging on one, or losing one."""

import errno
import fcntl
import io
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# What a killed write leaves behind. The name is short, so that it fits wherever the final one does.
PARTIAL_PREFIX = ".crosslane-partial-"


class NotAFileError(OSError):
    """A FIFO, a socket or a device stands where a file should be."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(errno.EINVAL, "Not a regular file", os.fspath(path))


def open_file(path: str | os.PathLike[str]) -> io.FileIO:
    """Opens a regular file, or /dev/null, for reading. A FIFO would block, and a device may never end."""
    status = os.stat(path)
    if not (
        stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode) or os.path.samefile(path, os.devnull)
    ):
        raise NotAFileError(path)
    return io.FileIO(os.fspath(path), opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def read_file(path: str | os.PathLike[str]) -> bytes:
    with open_file(path) as stream:
        return stream.readall()


def replace_file(path: str | os.PathLike[str], data: Iterable[bytes] | Path, mode: int = 0o666) -> None:
    """Puts a file at `path` in one step: a copy of `data`, or its pieces with the old file's permissions.

    With no old file, the pieces get `mode`, less the umask.
    A symbolic link at `path` is not followed, and like a FIFO or a device it is refused.
    """
    old = None
    with suppress(FileNotFoundError):
        old = os.lstat(path)
    if old and not stat.S_ISREG(old.st_mode):
        raise NotAFileError(path)
    partial = os.path.join(os.path.dirname(path), PARTIAL_PREFIX + os.urandom(6).hex())
    try:
        if isinstance(data, Path):
            shutil.copy(data, partial)
        else:
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
                if old:
                    _copy_permissions(old, stream.fileno())
                stream.writelines(data)
        os.replace(partial, path)
    except OSError as error:
        if error.filename in (None, partial):
            error.filename = os.fspath(path)
        raise
    finally:
        if os.path.lexists(partial):
            os.unlink(partial)


def _copy_permissions(old: os.stat_result, descriptor: int) -> None:
    """As far as the user and the file system allow: only root may give a file away."""
    with suppress(OSError):
        os.fchown(descriptor, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    with suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))


@contextmanager
def locked_folder(folder: Path, when_held: Callable[[], None]) -> Iterator[None]:
    """An advisory lock on the folder itself, which leaves no file in it and ends with the process.

    If another process has the lock, `when_held` is called before the wait. It may raise.
    """
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            when_held()
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
