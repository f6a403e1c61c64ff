"""Files named by their content."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from lanes.core.disk import open_file, replace_file

_PIECE = 1 << 20


class File(msgspec.Struct, frozen=True, gc=False):
    """A local file, and the path with forward slashes that it gets inside a shipped tree."""

    path: str
    origin: str
    digest: str
    size: int
    executable: bool = False


def describe(origin: str | os.PathLike[str], path: str) -> File:
    return describe_with_head(origin, path)[0]


def describe_with_head(origin: str | os.PathLike[str], path: str) -> tuple[File, bytes]:
    """The file, and its first megabyte."""
    with open_file(origin) as stream:
        status = os.fstat(stream.fileno())
        head = stream.read(min(status.st_size + 1, _PIECE))
        digest = hashlib.sha256(head)
        while len(head) != status.st_size and (piece := stream.read(_PIECE)):
            digest.update(piece)
    file = File(path, os.fspath(origin), digest.hexdigest(), status.st_size, bool(status.st_mode & 0o100))
    return file, head


def digest_of(value: object) -> str:
    """The SHA-256 of a value's canonical JSON."""
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()


def tree_digest(files: Iterable[File]) -> str:
    """One digest for names and contents, the same in every checkout."""
    return digest_of(sorted((file.path, file.digest) for file in files))


def collapse(path: str | os.PathLike[str]) -> str:
    """The same file without `.` and `..`. Unlike `os.path.normpath`, it is right for a `..` after a link."""
    path = os.fspath(path)
    before, dots, after = f"{path}/".rpartition("/../")
    if dots and os.path.realpath(before + dots) != os.path.realpath(os.path.normpath(before + dots)):
        path = f"{os.path.realpath(before + dots)}/{after}"
    return os.path.normpath(path)


def climb(paths: Iterable[str]) -> int:
    """How many folders above their root these relative paths reach."""
    return max((path.split("/").count("..") for path in paths if path[:3] == "../"), default=0)


def write_atomically(path: str | os.PathLike[str], data: bytes | Path) -> None:
    """Writes the bytes, or copies the file. Readers see the old content or the new, never a part."""
    replace_file(os.path.realpath(path), data if isinstance(data, Path) else [data])
