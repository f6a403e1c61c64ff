"""Keeps a signed qualification whose folder is used again. Its signature may be impossible to make twice."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

from lanes.core.disk import PARTIAL_PREFIX, read_file
from lanes.core.terminal_text import progress
from lanes.report.manifest import SET_ASIDE, Manifest, NotOursError, inside

RECORD = "qualification.json"
CHECKSUM = "qualification.sha256"
SIGNATURE = f"{RECORD}.sig"


class _Record(msgspec.Struct):
    files: dict[str, str] = {}


def set_aside_signed_release(folder: Path) -> None:
    """Packs all that the signature covers, so that it still verifies and no glob for reports finds it."""
    if not (_is_plain_file(folder, RECORD) and _is_plain_file(folder, SIGNATURE)):
        return
    record = read_file(folder / RECORD)
    digest = hashlib.sha256(record + read_file(folder / SIGNATURE)).hexdigest()
    archive = inside(folder, f"{SET_ASIDE}/qualification-{digest[:16]}.tar")
    if not os.path.lexists(archive):
        names = dict.fromkeys([RECORD, CHECKSUM, SIGNATURE, *_covered_files(record)])
        _pack(folder, [name for name in names if _is_plain_file(folder, name)], archive)
        progress(f"The signed qualification in {folder} is kept in {archive}.")
    Manifest(folder).remove([RECORD, CHECKSUM, SIGNATURE])


def _covered_files(record: bytes) -> list[str]:
    with suppress(ValueError, RecursionError):
        return list(msgspec.json.decode(record.removeprefix(b"\xef\xbb\xbf"), type=_Record).files)
    return []


def _is_plain_file(folder: Path, name: str) -> bool:
    if name.startswith("/") or ".." in name.split("/"):
        return False
    with suppress(NotOursError):
        path = inside(folder, name)
        return os.path.isfile(path) and not path.is_symlink()
    return False


def _pack(folder: Path, names: list[str], archive: Path) -> None:
    import tarfile

    archive.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=archive.parent, prefix=PARTIAL_PREFIX) as scratch:
        partial = Path(scratch, archive.name)
        with tarfile.open(partial, "w") as tar:
            for name in names:
                tar.add(folder / name, name)
        partial.rename(archive)
