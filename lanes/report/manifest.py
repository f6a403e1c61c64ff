"""Records each file that Crosslane writes, so that it replaces or removes only those, and only unchanged.

A manifest is a header and then one line of JSON for each file. The line is added before the file appears, so
a killed run leaves no file that is not recorded.
"""

import hashlib
import itertools
import json
import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

import msgspec

from lanes.core.disk import PARTIAL_PREFIX, read_file, replace_file
from lanes.core.errors import UsageError
from lanes.core.files import describe, digest_of
from lanes.core.folders import MANIFEST_NAME, home
from lanes.core.formats import check_version
from lanes.core.saved_text import unconverted, without_mark
from lanes.core.terminal_text import progress
from lanes.report.unlisted import unlisted_files

FORMAT = 1
SET_ASIDE = "earlier"
_HEADER_BYTES = 1000
_MOST_CONVERTED = 64 << 20
_COMPACTED_AT = 16 << 10
_OTHER_FOLDER = "Move it away, or name another folder with --out."
_lock = threading.RLock()


class NotOursError(UsageError):
    """To go on would lose a file of the user's."""


class _Entry(msgspec.Struct, frozen=True, gc=False):
    path: str
    sha256: str
    unproven: bool = False  # it was there before the manifest, so the user may have edited it


class Manifest:
    """Files are named by their paths from `folder`, with forward slashes. No link inside it is followed."""

    def __init__(self, folder: Path, file: Path | None = None, remedy: str = _OTHER_FOLDER) -> None:
        self.folder = folder
        self._file = file or folder / MANIFEST_NAME
        self._remedy = remedy

    @classmethod
    def of_file(cls, path: Path, flag: str) -> "Manifest":
        """For the file that `flag` names. It lies among the user's own, so its manifest is kept elsewhere."""
        place = os.path.join(os.path.realpath(path.parent), path.name)
        file = home() / "written" / digest_of(os.fsencode(place))[:32]
        return cls(path.parent, file, f"Move it away, or name another file with {flag}.")

    def names(self) -> list[str]:
        return list(self._read())

    def check(self, names: Iterable[str]) -> None:
        """Refuses unless each name is free, or is a file that Crosslane wrote and nobody has changed."""
        entries = self._read()
        for name in names:
            self._require_own(name, entries)

    def write(self, name: str, content: bytes | Path) -> None:
        """Writes the bytes, or copies the file."""
        if isinstance(content, Path):
            self.write_pieces(name, describe(content, "").digest, content)
        else:
            self.write_pieces(name, hashlib.sha256(content).hexdigest(), [content])

    def write_pieces(self, name: str, sha256: str, pieces: Iterable[bytes] | Path) -> None:
        path, entry = inside(self.folder, name, self._remedy), _Entry(name, sha256)
        with _lock:
            replaces = os.path.lexists(path)
            old = self._require_own(name, self._read()) if replaces else None
            if old and old.unproven:
                self._set_aside(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            self._append(entry)
            replace_file(path, pieces)
            if replaces:
                self._save(self._read() | {name: [entry]})

    def expect(self, name: str, sha256: str) -> None:
        """For a file that Crosslane wrote and is about to add to: what it will then hold."""
        with _lock:
            self._append(_Entry(name, sha256))
            if self._file.stat().st_size > _COMPACTED_AT:
                entries = self._read()
                self._save(entries | {name: entries[name][-2:]})

    def remove(self, names: Iterable[str]) -> None:
        """Removes those that are still as Crosslane wrote them, and the folders that this leaves empty."""
        with _lock:
            entries = self._read()
            recorded = [name for name in names if name in entries]
            for name in recorded:
                with suppress(NotOursError):
                    own = self._require_own(name, entries)
                    if own and own.unproven:
                        self._set_aside(name)
                    elif own:
                        (self.folder / name).unlink()
                    del entries[name]
                    self._remove_empty_folders(name)
            if recorded:
                self._save(entries)

    def clear(self, name: str) -> None:
        """For a file that must not stay: it is removed if it is Crosslane's, and else set aside."""
        with _lock:
            self.remove([name])
            if os.path.lexists(self.folder / name):
                self._set_aside(name)

    def _require_own(self, name: str, entries: dict[str, list[_Entry]]) -> _Entry | None:
        """The entry for the file as it is now, or None if there is no such file."""
        path = inside(self.folder, name, self._remedy)
        if not os.path.lexists(path):
            return None
        if name not in entries or path.is_symlink() or not path.is_file():
            raise not_ours(path, self._remedy)
        by_digest = {entry.sha256: entry for entry in entries[name]}
        entry = by_digest.get(describe(path, "").digest) or by_digest.get(_digest_before_conversion(path))
        if not entry:
            raise NotOursError(f"{path} has changed since it was written, and would be lost.", self._remedy)
        return entry

    def _set_aside(self, name: str) -> None:
        """The new name has another ending, so that no glob for reports finds an old pass."""
        endings = itertools.chain([".old"], (f".{number}.old" for number in itertools.count(2)))
        places = (inside(self.folder, f"{SET_ASIDE}/{name}{ending}") for ending in endings)
        place = next(place for place in places if not os.path.lexists(place))
        if not (self.folder / SET_ASIDE).exists():
            progress(f"The old files in {self.folder} that no manifest lists are kept in {SET_ASIDE}/.")
        place.parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).rename(place)

    def _remove_empty_folders(self, name: str) -> None:
        with suppress(OSError):
            for parent in PurePosixPath(name).parents[:-1]:
                for partial in (self.folder / parent).glob(f"{PARTIAL_PREFIX}*"):
                    partial.unlink()
                (self.folder / parent).rmdir()

    def _read(self) -> dict[str, list[_Entry]]:
        """A name has several entries where a run was killed as it replaced the file."""
        if not os.path.lexists(self._file):
            found = unlisted_files(self.folder) if self._file.parent == self.folder else []
            return {file.name: [_Entry(*file)] for file in found}
        self._check_header()
        lines = read_file(self._file).partition(b"\n")[2]
        entries: dict[str, list[_Entry]] = {}
        for line in lines.splitlines():
            with suppress(ValueError, RecursionError):  # a full disk may have cut the line short
                entry = msgspec.convert(json.loads(line), _Entry)
                if not entry.path.startswith("/") and ".." not in entry.path.split("/"):
                    entries.setdefault(entry.path, []).append(entry)
        return entries

    def _check_header(self) -> None:
        if self._file.is_symlink() or not self._file.is_file():
            raise not_ours(self._file, self._remedy)
        with open(self._file, "rb") as stream:
            header = without_mark(stream.readline(_HEADER_BYTES))
        try:
            check_version(self._file, header, "format", FORMAT)
        except ValueError:
            raise not_ours(self._file, self._remedy) from None

    def _append(self, entry: _Entry) -> None:
        if not os.path.lexists(self._file):
            self._save(self._read() | {entry.path: [entry]})
            return
        self._check_header()
        with open(self._file, "ab") as stream:
            stream.write(_line(entry))

    def _save(self, entries: dict[str, list[_Entry]]) -> None:
        if not entries:
            self._file.unlink(missing_ok=True)
            return
        self._file.parent.mkdir(parents=True, exist_ok=True)
        lines = map(_line, itertools.chain.from_iterable(entries.values()))
        replace_file(self._file, [msgspec.json.encode({"format": FORMAT}), *lines])


def _line(entry: _Entry) -> bytes:
    """The line end comes first, to close a line that was cut short. `json` takes a name that is not UTF-8."""
    fields = {name: value for name, value in msgspec.structs.asdict(entry).items() if value}
    return b"\n" + json.dumps(fields).encode()


def _digest_before_conversion(path: Path) -> str:
    """A folder that travelled through git or Windows may have gained CRLF line ends and a BOM."""
    if path.stat().st_size > _MOST_CONVERTED:
        return ""
    return hashlib.sha256(unconverted(read_file(path))).hexdigest()


def inside(folder: Path, name: str, remedy: str = _OTHER_FOLDER) -> Path:
    """The path of `name`, once it is known that no link or file stands where a folder on the way should."""
    for parent in reversed(PurePosixPath(name).parents[:-1]):
        path = folder / parent
        if path.is_symlink() or (path.exists() and not path.is_dir()):
            raise not_ours(path, remedy)
    return folder / name


def not_ours(path: Path, remedy: str = _OTHER_FOLDER) -> NotOursError:
    if path.is_symlink():
        return NotOursError(f"{path} is a symbolic link, which a run does not write through.", remedy)
    return NotOursError(f"{path} was not written by a run, and would be lost.", remedy)
