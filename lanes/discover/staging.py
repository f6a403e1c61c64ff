"""Gives a case a source that is not the user's file: generated, wrapped in a harness, or cut down.

The copy's path follows from its content, so that its builds can be cached.
"""

import hashlib
import os
import posixpath
import re
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from lanes.core.files import File, climb, describe, digest_of, tree_digest, write_atomically
from lanes.core.folders import home
from lanes.discover.case import Case

_UNUSED_SECONDS = 3 * 86400
_PRIVATE = "private-"
# LANES_HOME may name a folder in which the user has a staged/ already.
_OWN_NAME = re.compile(rf"[0-9a-f]{{20}}|{_PRIVATE}[0-9a-f]{{16}}|bisect-\w{{8}}")


def staging_folder() -> Path:
    return home() / "staged"


def restage(case: Case, contents: Mapping[str, bytes], *, private: bool = False) -> Case:
    """The case with new content for some of its files, given by their paths from the project folder.

    Its other files and the suite's `uses` are copied beside them, so that relative imports still work.
    A `private` copy, like any copy of one, is shared with no other run, so that `discard` may remove it.
    It counts as made up.
    """
    known = {file.path: file for file in (*case.suite.uses, *case.files, case.source)}
    new = {path: hashlib.sha256(content).hexdigest() for path, content in contents.items()}
    kept = [file for path, file in known.items() if path not in new]
    unique = private or _private_folder(case)
    name = _PRIVATE + os.urandom(8).hex() if unique else digest_of([new, tree_digest(kept)])[:20]
    folder = _folder(staging_folder()) / name
    root = posixpath.join(folder, *["_"] * climb([*known, *new]))

    def copy(path: str) -> File:
        origin = Path(posixpath.normpath(f"{root}/{path}"))
        with suppress(FileNotFoundError):
            if (file := describe(origin, path)).digest == (new.get(path) or known[path].digest):
                return file
        origin.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(origin, contents[path] if path in new else Path(known[path].origin).read_bytes())
        if path in known and known[path].executable:
            origin.chmod(0o755)
        return describe(origin, path)

    copies = {path: copy(path) for path in known | new}
    os.utime(folder)
    moved = {file.origin: copies[path].origin for path, file in known.items()}
    fixture = case.fixture and case.fixture.moved(moved)
    source = copies.pop(case.source.path)
    return replace(
        case, source=source, files=tuple(copies.values()), fixture=fixture, made_up=case.made_up or private
    )


def discard(case: Case) -> None:
    """Removes the case's files, if they are a private copy."""
    if folder := _private_folder(case):
        shutil.rmtree(folder, ignore_errors=True)


def staged_root(case: Case) -> str:
    """The folder that holds the case's copies and nothing else, if it has been staged."""
    before, found, after = case.source.origin.partition(f"{staging_folder()}/")
    return found + after.partition("/")[0] if found and not before else ""


def _private_folder(case: Case) -> str:
    folder = staged_root(case)
    return folder if os.path.basename(folder).startswith(_PRIVATE) else ""


@cache
def _folder(staged: Path) -> Path:
    """Clears out what no run has used for days, once in each process."""
    staged.mkdir(parents=True, exist_ok=True)
    for entry in list(os.scandir(staged)):
        with suppress(OSError):
            if _OWN_NAME.fullmatch(entry.name) and time.time() - entry.stat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(entry.path)
    return staged
