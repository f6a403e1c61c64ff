"""Gathers the files and folders that go to the host with one program."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from lanes.build.places import is_within
from lanes.core.files import File, describe
from lanes.target.exec.named_paths import CACHE_TAG, NamedPath, nearest_folder
from lanes.target.exec.request import Request

# For a folder that nobody asked for with --file.
MOST_FILES, MOST_BYTES = 5000, 256 << 20
# Such a folder may hold the harness's log, which must not grow between being hashed and being sent.
_RECENT_SECONDS, _LARGEST_LOG = 3600, 4 << 20


class Shipment:
    """A file's `path` is where it is on this machine. Close it once the files are on the host."""

    def __init__(
        self, request: Request, present: Collection[str], *, shares_disk: bool, mirrors_paths: bool
    ) -> None:
        """`present` are the paths of the files that the host gets anyway."""
        self.files: dict[str, File] = {}
        self.folders: set[str] = set()
        self.named: list[NamedPath] = []  # those that have a counterpart on the host
        self.in_place = _reached_in_place(request.named) if shares_disk else []  # those that need no copy
        self.too_large: list[str] = []
        self._present = present
        self._program = request.program
        self._snapshots: tempfile.TemporaryDirectory[str] | None = None
        for path in request.files:
            self.add_file(path)
        reached_in_place = {one.path for one in self.in_place}
        for one in request.named:
            if one not in self.in_place:
                if self._add_named(request, one):
                    self.named.append(one)
            elif one.variable:  # as on other hosts, since a program may reach it by a relative path too
                self._add_existing(one.path)
        for path in request.embedded if mirrors_paths else ():
            self._add_existing(path)
        # The program has to see what it may replace, or a line that it appends would be all that is left.
        fetch = request.fetch
        for place in fetch.places:
            if os.path.isdir(place) and (place == request.directory or place not in reached_in_place):
                self._add_folder(place, fetch.cover, fetch.may_cover_below)

    def add_file(self, path: str) -> None:
        if self._lacks(path):
            self.files[path] = describe(path, path)

    def close(self) -> None:
        if self._snapshots:
            self._snapshots.cleanup()

    def _lacks(self, path: str) -> bool:
        return path not in self.files and path not in self._present and path != self._program

    def _add_named(self, request: Request, named: NamedPath) -> bool:
        if os.path.exists(named.path):
            has_chosen_files = any(is_within(path, named.path) for path in request.files)
            return self._add_existing(named.path) or has_chosen_files
        # Without --fetch, an absolute path for output had better fail than lose what is written to it.
        if named.is_absolute and not request.comes_back(named):
            return False
        self.folders.add(nearest_folder(named.path))
        return True

    def _add_existing(self, path: str) -> bool:
        if os.path.isdir(path):
            return self._add_folder(path, lambda inner: not _is_hidden(inner), _holds_data)
        if os.path.isfile(path) and os.access(path, os.R_OK):
            self.add_file(path)
        return True

    def _add_folder(self, top: str, wants: Callable[[str], bool], enters: Callable[[str], bool]) -> bool:
        """All that it `wants` or nothing, since a test that goes through a folder would pass on a part."""
        files, folders, size = {}, {top}, 0
        for path, status in _walk(top, enters, ()):
            if not wants(path):
                continue
            if status is None:
                folders.add(path)
            elif self._lacks(path):
                files[path] = status
                size += status.st_size
            if len(files) + len(folders) > MOST_FILES or size > MOST_BYTES:
                self.too_large.append(top)
                return False
        self.folders |= folders
        for path, status in files.items():
            with suppress(FileNotFoundError, PermissionError):
                self.files[path] = self._held_still(path, status)
        return True

    def _held_still(self, path: str, status: os.stat_result) -> File:
        if time.time() - status.st_mtime > _RECENT_SECONDS or status.st_size > _LARGEST_LOG:
            return describe(path, path)
        self._snapshots = self._snapshots or tempfile.TemporaryDirectory(prefix="crosslane-")
        copy = shutil.copyfile(path, f"{self._snapshots.name}/{len(self.files)}")
        return replace(describe(copy, path), executable=bool(status.st_mode & 0o100))


def _reached_in_place(named: Sequence[NamedPath]) -> list[NamedPath]:
    """On this machine: each absolute path, and any other name for it, which a copy would make two files."""
    absolute = {os.path.realpath(one.path) for one in named if one.is_absolute}
    return [one for one in named if os.path.realpath(one.path) in absolute]


def _is_hidden(path: str) -> bool:
    return os.path.basename(path).startswith(".")


def _holds_data(folder: str) -> bool:
    return not _is_hidden(folder) and not os.path.exists(f"{folder}/{CACHE_TAG}")


def _walk(
    folder: str, enters: Callable[[str], bool], above: tuple[str, ...]
) -> Iterator[tuple[str, os.stat_result | None]]:
    """Each regular file with its status, and each folder with none."""
    real = os.path.realpath(folder)
    if real in above:  # a link back up would never end
        return
    entries = []
    with suppress(OSError), os.scandir(folder) as listing:
        entries = list(listing)
    for entry in entries:
        with suppress(OSError):  # it has gone meanwhile, or is a loop of links
            if entry.is_file():
                yield entry.path, entry.stat()
            elif entry.is_dir() and enters(entry.path):
                yield entry.path, None
                yield from _walk(entry.path, enters, (*above, real))
