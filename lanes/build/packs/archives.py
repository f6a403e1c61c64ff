"""Unpacks zip and tar archives into regular files, refusing whatever could reach outside the pack."""

import lzma
import posixpath
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from lanes.build.packs.manifest import Package

MAX_BYTES = 4 << 30
MAX_ENTRIES = 200_000
_MAX_LINK = 4096
_UNREADABLE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    ValueError,
)


class ArchiveError(Exception):
    """Why an archive cannot be a pack."""


class _Entry(NamedTuple):
    name: str
    mode: int
    size: int
    read: Callable[[], IO[bytes] | None]
    link: str = ""  # from the entry's folder
    hard: bool = False  # the link is from the archive's top instead


class Unpacker:
    """Fills one folder. The limits cover all the archives that go into it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._bytes = 0
        self._entries = 0

    def add(self, archive: Path, package: Package) -> None:
        try:
            self._unpack(archive, package)
        except ArchiveError as error:
            raise ArchiveError(f"{archive}: {error}") from None
        except (*_UNREADABLE, OSError) as error:
            if isinstance(error, OSError) and error.errno:  # gzip and bz2 raise it with none, for bad data
                raise
            reason = str(error).splitlines()[0].rstrip(":") if str(error) else "it ends early"
            raise ArchiveError(f"{archive}: not a complete zip or tar archive ({reason})") from None

    def _unpack(self, archive: Path, package: Package) -> None:
        folder = self._root / package.into
        links: dict[str, str] = {}
        for entry in _entries(archive):
            self._count(entry.size)
            name = _checked(entry.name, package)
            if entry.link:
                destination = _destination(entry, name, package)
                if package.keeps(name):
                    links[name] = destination
            elif stat.S_IFMT(entry.mode) not in (0, stat.S_IFREG, stat.S_IFDIR):
                raise ArchiveError(f"{entry.name!r} is not a file, a folder or a link")
            elif not stat.S_ISDIR(entry.mode) and package.keeps(name) and (stream := entry.read()):
                with stream:
                    self._write(folder / name, stream, entry.mode)
        self._copy_links(folder, links)

    def _copy_links(self, folder: Path, links: dict[str, str]) -> None:
        """A link becomes a copy: it can then be shipped, and nothing is ever written through one."""
        while links:
            waiting = {str(parent) for name in links for parent in (folder / name).parents}
            ready = [
                n for n, to in links.items() if (folder / to).exists() and str(folder / to) not in waiting
            ]
            if not ready:
                raise ArchiveError(
                    f"the link {next(iter(links))!r} is a loop, or points to a file that is not kept"
                )
            for name in ready:
                source = folder / links.pop(name)
                for file in [source] if source.is_file() else sorted(filter(Path.is_file, source.rglob("*"))):
                    status = file.stat()
                    self._count(status.st_size)
                    with file.open("rb") as stream:
                        self._write(folder / name / file.relative_to(source), stream, status.st_mode)

    def _count(self, size: int) -> None:
        self._bytes += size
        self._entries += 1
        if self._bytes > MAX_BYTES or self._entries > MAX_ENTRIES:
            raise ArchiveError(f"it passes the limit of {MAX_BYTES >> 20:,} MB or {MAX_ENTRIES:,} entries")

    def _write(self, path: Path, stream: IO[bytes], mode: int) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                shutil.copyfileobj(stream, file, 1 << 20)
        except (FileExistsError, NotADirectoryError):
            raise ArchiveError(f"{str(path.relative_to(self._root))!r} clashes with another entry") from None
        path.chmod(0o755 if mode & 0o100 else 0o644)


def _checked(name: str, package: Package) -> str:
    # Some Windows tools write backslashes into zip files.
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts or re.match(r"[/\\]|[A-Za-z]:", name):
        raise ArchiveError(f"{name!r} is outside the pack")
    if re.search(r"[\ud800-\udfff]", name):
        raise ArchiveError(f"the name {name!r} is not UTF-8")
    return "/".join(parts[1:] if package.npm else parts)  # npm wraps a package in one folder


def _destination(entry: _Entry, name: str, package: Package) -> str:
    if entry.hard:
        return _checked(entry.link, package)
    destination = posixpath.normpath(posixpath.join(posixpath.dirname(name), entry.link))
    if destination.split("/")[0] in ("", ".."):
        raise ArchiveError(f"the link {entry.name!r} leads outside the pack")
    return destination


def _entries(archive: Path) -> Iterator[_Entry]:
    with archive.open("rb") as stream:
        zipped = stream.read(4) in (b"PK\3\4", b"PK\5\6")
    return _zip_entries(archive) if zipped else _tar_entries(archive)


def _zip_entries(archive: Path) -> Iterator[_Entry]:
    with zipfile.ZipFile(archive) as opened:
        for info in opened.infolist():
            mode = stat.S_IFDIR if info.filename.endswith(("/", "\\")) else info.external_attr >> 16
            link = ""
            if stat.S_ISLNK(mode):
                with opened.open(info) as stream:
                    link = stream.read(_MAX_LINK).decode()
            yield _Entry(info.filename, mode, info.file_size, partial(opened.open, info), link)


class _WholeTarInfo(tarfile.TarInfo):
    """tarfile takes a cut or damaged header for the end of the archive, and so would drop files silently."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> "_WholeTarInfo":
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":  # the proper end; the class is private
                raise
            raise tarfile.ReadError(str(error)) from None


def _tar_entries(archive: Path) -> Iterator[_Entry]:
    with tarfile.open(archive, tarinfo=_WholeTarInfo) as opened:
        for info in opened:
            kind = stat.S_IFREG if info.isreg() else stat.S_IFDIR if info.isdir() else stat.S_IFCHR
            link = info.linkname if info.issym() or info.islnk() else ""
            read = partial(opened.extractfile, info)
            yield _Entry(info.name, kind | info.mode & 0o777, info.size, read, link, info.islnk())
        # A compressed stream's checksum comes after the last entry and its padding.
        opened.fileobj.read(1 << 20)
