"""Notices any change to the files that a run depends on, even one that is undone before the run ends.

No program can set a file's change time, so one look at the end covers every step before it.
"""

import os
import stat
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lanes.core.files import File, describe

# File times come from a clock that lags by up to a tick.
TICK_NS = 20_000_000


class _Listing(NamedTuple):
    role: str
    find: Callable[[], Iterable[str]]
    known: frozenset[str]


class InputWatcher:
    """`began` is a time in ns before any input was read. A `role` says whose input it is, in messages."""

    def __init__(self, began: int, ignored: Iterable[Path] = ()) -> None:
        """New files in the `ignored` folders are the run's own."""
        self.began = began
        self._ignored = tuple(f"{folder.resolve()}/" for folder in ignored)
        self._lock = threading.Lock()
        self._files: dict[str, tuple[str, int]] = {}  # the role, and a hash of inode, size and change time
        self._recent: dict[str, str] = {}  # the digests of files that could change again within one tick
        self._parents: dict[str, tuple[str, os.stat_result]] = {}  # the folders and links on their paths
        self._switched: set[str] = set()  # those of them that may have moved since `began`
        self._listings: list[_Listing] = []
        self._folders: dict[str, tuple[str, int, set[str]]] = {}  # the role, the mtime and the names
        self._others: list[tuple[str, Callable[[], list[str]]]] = []
        self._changes: dict[str, str] = {}  # the first path, by role

    def watch(self, role: str, files: Iterable[File]) -> None:
        """Each file must have the digest that it has now, until the run ends."""
        with self._lock:
            for file in files:
                if file.origin not in self._files:
                    try:
                        self._add(role, file)
                    except OSError:
                        self._changes.setdefault(role, file.origin)
                elif self._recent.get(file.origin, file.digest) != file.digest:  # it was read twice
                    self._changes.setdefault(role, file.origin)

    def watch_listing(self, role: str, find: Callable[[], Iterable[str]], known: Iterable[str]) -> None:
        """`find` must never give a path beyond the `known` ones."""
        with self._lock:
            self._listings.append(_Listing(role, find, frozenset(known)))

    def watch_folders(self, role: str, folders: Iterable[str]) -> None:
        """No file may come and go in these, since it would have been an input while it was there."""
        with self._lock:
            for folder in folders:
                with suppress(OSError):
                    self._folders.setdefault(
                        folder, (role, os.stat(folder).st_mtime_ns, {*os.listdir(folder)})
                    )

    def watch_through(self, role: str, find_changes: Callable[[], list[str]]) -> None:
        """For files that something else follows."""
        self._others.append((role, find_changes))

    def changes(self) -> list[str]:
        """A sentence for each role whose inputs have changed. Once there is one, it stays."""
        with self._lock:
            for role, path in (*self._changed_files(), *self._moved_parents(), *self._new_files()):
                self._changes.setdefault(role, path)
            for role, find_changes in self._others if not self._changes else ():
                for path in find_changes():
                    self._changes.setdefault(role, os.path.normpath(path))
            return [f"{role} changed during the run: {path}" for role, path in self._changes.items()]

    def _add(self, role: str, file: File) -> None:
        path = file.origin
        status = os.lstat(path)
        switched = self._follow(role, path if stat.S_ISLNK(status.st_mode) else os.path.dirname(path))
        if stat.S_ISLNK(status.st_mode):
            status = os.stat(path)
        self._files[path] = role, _stamp(status)
        if switched or status.st_ctime_ns >= self.began:  # it may have changed since it was read
            self._recent[path] = file.digest
            if describe(path, "").digest != file.digest:
                self._changes.setdefault(role, path)

    def _follow(self, role: str, path: str) -> bool:
        """Notes each folder and link on the way to `path`. Says whether one may have moved since `began`."""
        if path not in self._parents:
            status, parent = os.lstat(path), os.path.dirname(path)
            self._parents[path] = role, status
            switched = parent != path and self._follow(role, parent)
            if stat.S_ISLNK(status.st_mode):
                switched |= self._follow(role, os.path.join(parent, os.readlink(path)))
            if switched or (status.st_ctime_ns >= self.began and not _only_its_entries_changed(status)):
                self._switched.add(path)
        return path in self._switched

    def _changed_files(self) -> Iterator[tuple[str, str]]:
        for path, (role, stamp) in self._files.items():
            try:
                digest = self._recent.get(path)
                if _stamp(os.stat(path)) != stamp or (digest and describe(path, "").digest != digest):
                    yield role, path
            except OSError:
                yield role, path

    def _moved_parents(self) -> Iterator[tuple[str, str]]:
        for path, (role, before) in self._parents.items():
            with suppress(OSError):  # then the files below it are gone too
                now = os.lstat(path)
                if now.st_ctime_ns == before.st_ctime_ns or _only_its_entries_changed(now):
                    continue
                # A rename modifies the parent. A change of mode or owner, or overlayfs' copy-up, does not.
                parent = os.path.dirname(path)
                if stat.S_ISLNK(now.st_mode) or os.stat(parent).st_mtime_ns >= now.st_ctime_ns - TICK_NS:
                    yield role, path

    def _new_files(self) -> Iterator[tuple[str, str]]:
        for role, find, known in self._listings:
            with suppress(OSError):
                new = (path for path in sorted(set(find()) - known) if not path.startswith(self._ignored))
                yield from ((role, f"{path} is new") for path in new)
        for folder, (role, modified, names) in self._folders.items():
            with suppress(OSError):
                now, present = os.stat(folder).st_mtime_ns, {*os.listdir(folder)}
                if now != modified and present == names and not f"{folder}/".startswith(self._ignored):
                    yield role, f"{folder} (a file was added and removed again)"
                self._folders[folder] = role, now, present


def _stamp(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _only_its_entries_changed(status: os.stat_result) -> bool:
    """A new entry sets both times of a folder. A rename of the folder sets only its change time."""
    return stat.S_ISDIR(status.st_mode) and abs(status.st_ctime_ns - status.st_mtime_ns) <= 1_000_000
