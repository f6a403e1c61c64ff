"""Files named by their content."""

import hashlib
import os
from collections.abc import Iterable

import msgspec


class File(msgspec.Struct, frozen=True, gc=False):
    """A local file, and the path with forward slashes that it gets inside a shipped tree."""

    path: str
    origin: str
    digest: str
    size: int
    executable: bool = False


def describe(origin: str | os.PathLike[str], path: str) -> File:
    digest = hashlib.sha256()
    with open(origin, "rb", buffering=0) as stream:
        status = os.fstat(stream.fileno())
        while chunk := stream.read(min(status.st_size + 1, 1 << 20)):
            digest.update(chunk)
    return File(path, os.fspath(origin), digest.hexdigest(), status.st_size, bool(status.st_mode & 0o100))


def digest_of(value: object) -> str:
    """The SHA-256 of a value's canonical JSON."""
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()


def tree_digest(files: Iterable[File]) -> str:
    """One digest for names and contents, the same in every checkout."""
    return digest_of(sorted((file.path, file.digest) for file in files))


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Readers see the old content or the new, never a part."""
    final = os.path.realpath(path)
    partial = f"{final}.{os.urandom(6).hex()}.partial"
    try:
        with open(partial, "wb") as stream:
            stream.write(data)
        os.replace(partial, final)
    finally:
        if os.path.exists(partial):
            os.unlink(partial)
