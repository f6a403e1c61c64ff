"""The cache on disk: checksummed entries, written atomically and evicted least recently used first.

No failure here is an error. A damaged entry is a miss, and a full disk only stops the writing.
"""

import hashlib
import os
import re
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from lanes.config.options import whole_number
from lanes.core.disk import PARTIAL_PREFIX
from lanes.core.files import File, describe
from lanes.core.folders import home

T = TypeVar("T")

# The user may point LANES_CACHE_DIR at a folder with other things in it, so ours have a folder of their own.
_LAYOUT = "crosslane-1"
_SECTIONS = ("builds", "digests", "generations", "latest", "oracles", "programs", "reads")
_ENTRY_NAME = re.compile(rf"[0-9a-f]{{64}}|{re.escape(PARTIAL_PREFIX)}[0-9a-f]+")
_ABANDONED_SECONDS = 3600
_SETTLED_NS = 2 * 10**9
_WORTH_REMEMBERING = 1 << 18
_BLOCK = 4096


class Store:
    def __init__(self, parent: Path | None = None) -> None:
        self.folder = (
            Path(parent or os.environ.get("LANES_CACHE_DIR") or home() / "cache").absolute() / _LAYOUT
        )
        self.limit = (
            whole_number(os.environ.get("LANES_CACHE_MAX_MB") or 4096, "LANES_CACHE_MAX_MB", 1 << 30, 0) << 20
        )
        self._root = str(self.folder)
        self._written = 0
        self._opened = time.time() - 1
        self._sweeping = threading.Lock()

    def read(self, section: str, key: str, record: type[T]) -> T | None:
        try:
            entry = os.open(f"{self._root}/{section}/{key}", os.O_RDONLY)
            try:
                data = os.read(entry, os.fstat(entry).st_size)
                os.utime(entry)
            finally:
                os.close(entry)
            if _checksum(key, data[64:]) == data[:64]:
                return msgspec.json.decode(data[64:], type=record)
        except (OSError, msgspec.DecodeError):
            pass
        return None

    def write(self, section: str, key: str, record: object) -> None:
        body = msgspec.json.encode(record)
        self._put(section, key, len(body), lambda path: Path(path).write_bytes(_checksum(key, body) + body))

    def remove(self, section: str, key: str) -> None:
        with suppress(OSError):
            os.unlink(f"{self._root}/{section}/{key}")

    def file(self, digest: str, name: str) -> File | None:
        """A stored program, if it is whole."""
        path = f"{self._root}/programs/{digest}"
        with suppress(OSError):
            os.utime(path)
            if (file := describe(path, name)).digest == digest:
                return file
        return None

    def keep(self, file: File) -> None:
        self._put("programs", file.digest, file.size, lambda path: shutil.copyfile(file.origin, path))

    def describe(self, origin: str, name: str) -> File:
        """Remembers the digest of a large file for as long as its inode and ctime, which no edit keeps."""
        status = os.stat(origin)
        if status.st_size < _WORTH_REMEMBERING or time.time_ns() - status.st_ctime_ns < _SETTLED_NS:
            return describe(origin, name)
        identity = (
            origin,
            status.st_dev,
            status.st_ino,
            status.st_size,
            status.st_mtime_ns,
            status.st_ctime_ns,
        )
        key = hashlib.sha256(ascii(identity).encode()).hexdigest()
        if digest := self.read("digests", key, str):
            return File(name, origin, digest, status.st_size, bool(status.st_mode & 0o100))
        file = describe(origin, name)
        self.write("digests", key, file.digest)
        return file

    def _put(self, section: str, key: str, size: int, write: Callable[[str], object]) -> None:
        folder = f"{self._root}/{section}"
        partial = f"{folder}/{PARTIAL_PREFIX}{os.urandom(6).hex()}"
        try:
            if not os.path.isdir(folder):
                os.makedirs(folder, exist_ok=True)
            write(partial)
            os.replace(partial, f"{folder}/{key}")
        except OSError:
            with suppress(OSError):
                os.unlink(partial)
        self._written += max(size, _BLOCK)
        if self._written > max(self.limit // 8, 64 << 20):
            self.sweep(spare_since=self._opened)

    def entries(self) -> list[tuple[float, int, str]]:
        """When each was last used, its size and its path. A file of any other name or place is the user's."""
        found = []
        for section in _SECTIONS:
            with suppress(OSError), os.scandir(self.folder / section) as entries:
                for entry in entries:
                    if not (_ENTRY_NAME.fullmatch(entry.name) and entry.is_file(follow_symlinks=False)):
                        continue
                    with suppress(FileNotFoundError):
                        status = entry.stat()
                        found.append((status.st_mtime, status.st_size, entry.path))
        return found

    def sweep(self, spare_since: float | None = None) -> None:
        """Evicts down to the limit, if anything was written. In mid-run it spares what the run has used."""
        with self._sweeping:
            if not self._written:
                return
            self._written = 0 if spare_since is None else 1
            entries = sorted(self.entries())
            excess = sum(size for _, size, _ in entries) - self.limit
            for used, size, path in entries:
                partial = os.path.basename(path).startswith(PARTIAL_PREFIX)
                abandoned = partial and time.time() - used > _ABANDONED_SECONDS
                if abandoned or (excess > 0 and not partial and used < (spare_since or float("inf"))):
                    with suppress(OSError):
                        os.unlink(path)
                    excess -= size

    def clear(self) -> None:
        for _, _, path in self.entries():
            with suppress(OSError):
                os.unlink(path)
        for folder in (*(self.folder / section for section in _SECTIONS), self.folder):
            with suppress(OSError):
                folder.rmdir()


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).hexdigest().encode()
