"""Keeps unpacked packs, and proves on every use that each is still as it was unpacked."""

import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from lanes.core.errors import HarnessError, UsageError
from lanes.core.files import File, describe, write_atomically
from lanes.core.folders import home
from lanes.core.terminal_text import Notify

_LOCK_TIMEOUT = 3600
_EXPIRY = 24 * 3600


class _Entry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    digest: str
    executable: bool
    signature: tuple[int, int, int, int]


class _Index(msgspec.Struct, frozen=True):
    format: Literal[1]
    files: dict[str, _Entry]


def unpacked(
    name: str, identity: str, fill: Callable[[Path], None], notify: Notify, *, expires: bool = False
) -> tuple[Path, tuple[File, ...]]:
    """The root and files of a pack, which `fill` unpacks if this is its first use.

    A pack that `expires` is removed after a day without use, as a local archive may change hourly.
    """
    folder = home() / "packs" / ("local" if expires else "fetched") / f"{name}-{identity[:24]}"
    with locked(folder, f"pack '{name}'", notify):
        if not folder.exists():
            if expires:
                _remove_unused(folder.parent)
            _create(folder, fill)
        os.utime(folder)
    return folder / "root", _verify(name, folder)


@contextmanager
def locked(path: Path, label: str, notify: Notify) -> Iterator[None]:
    import filelock  # slow to import, and a project with no pack has no use for it

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(f"{path}.lock")
    try:
        lock.acquire(timeout=1)
    except filelock.Timeout:
        notify(f"Waiting for {label}, which is already being fetched")
        try:
            lock.acquire(timeout=_LOCK_TIMEOUT)
        except filelock.Timeout:
            raise HarnessError(
                f"Gave up waiting for {label}.", f"End the run that holds {lock.lock_file}."
            ) from None
    try:
        yield
    finally:
        lock.release()


def walk(
    folder: Path | str, prefix: str = "", above: tuple[str, ...] = ()
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """The regular files of a local folder, in order, as a build that follows its links sees them."""
    real = os.path.realpath(folder)
    if real in above:
        raise UsageError(f"{folder}: this link in a pack is a loop.", "Remove it.")
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if re.search(r"[\ud800-\udfff]", entry.name):
            raise UsageError(f"{entry.path!r}: this name in a pack is not UTF-8.", "Rename it.")
        if entry.is_dir():
            yield from walk(entry.path, f"{prefix}{entry.name}/", (*above, real))
        elif entry.is_file():
            yield prefix + entry.name, entry


def _statuses(folder: Path | str, prefix: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """Everything but folders. Links are not followed: an unpacked pack has none."""
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            yield from _statuses(entry.path, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, entry.stat(follow_symlinks=False)


def _signature(status: os.stat_result) -> tuple[int, int, int, int]:
    # No program can set ctime, so an edit that restores the size and mtime still shows.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _entry(path: str, status: os.stat_result) -> _Entry:
    file = describe(path, "")
    return _Entry(file.digest, file.executable, _signature(status))


def _create(folder: Path, fill: Callable[[Path], None]) -> None:
    partial = Path(f"{folder}.partial")
    shutil.rmtree(partial, ignore_errors=True)  # what a killed run left
    root = partial / "root"
    try:
        root.mkdir(parents=True)
        fill(root)
        files = {path: _entry(f"{root}/{path}", status) for path, status in _statuses(root)}
        (partial / "index").write_bytes(msgspec.json.encode(_Index(1, files)))
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _remove_unused(parent: Path) -> None:
    import filelock

    for folder in filter(Path.is_dir, parent.iterdir()):
        name = str(folder).removesuffix(".partial")
        if not re.search(r"-[0-9a-f]{24}\Z", name):  # LANES_HOME may name a folder of the user's
            continue
        with suppress(filelock.Timeout, FileNotFoundError), filelock.FileLock(f"{name}.lock", timeout=0):
            if time.time() - folder.stat().st_mtime > _EXPIRY:
                shutil.rmtree(folder)


def _verify(name: str, folder: Path) -> tuple[File, ...]:
    def damaged(how: str) -> HarnessError:
        return HarnessError(
            f"Pack '{name}' is damaged: {how}.", f"Delete {folder} and run again, to unpack it again."
        )

    root, index = str(folder / "root"), folder / "index"
    try:
        written = index.stat().st_mtime_ns
        entries = msgspec.json.decode(index.read_bytes(), type=_Index).files
        found = dict(_statuses(root))
    except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
        raise damaged("its index or its root is missing or unreadable") from None
    for path in sorted(entries.keys() ^ found.keys()):
        raise damaged(f"{path!r} was {'added' if path in found else 'removed'}")
    rehashed = {}
    for path, status in found.items():
        old = entries[path]
        # A file as young as the index could have changed again within one tick of the clock.
        if _signature(status) != old.signature or status.st_ctime_ns >= written:
            new = _entry(f"{root}/{path}", status) if stat.S_ISREG(status.st_mode) else None
            if new is None or (new.digest, new.executable) != (old.digest, old.executable):
                raise damaged(f"{path!r} was changed")
            rehashed[path] = new
    if rehashed:
        write_atomically(index, msgspec.json.encode(_Index(1, entries | rehashed)))
    return tuple(
        File(path, f"{root}/{path}", entry.digest, found[path].st_size, entry.executable)
        for path, entry in sorted(entries.items())
    )
