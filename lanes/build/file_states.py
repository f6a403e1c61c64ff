"""Says in one string what is at a path, so that two builds that find the same can be told alike.

A path that ends in `/` stands for the names in that folder, one that ends in `//` for a link itself,
and one that ends in `///` for the time at which a file was written.
"""

import os
import stat
from collections.abc import Callable, Container
from typing import NamedTuple

from lanes.core.declared_files import is_litter
from lanes.core.files import File, digest_of
from lanes.core.folders import MANIFEST_NAME

ABSENT, FOLDER = "absent", "folder"
LISTING, LINK, TIME = "/", "//", "///"
FOLDER_STAMP = "/"  # how the stamp of a folder begins
_DIGEST_LENGTH = 32


class Look(NamedTuple):
    stamp: str  # as the runner's tracer writes it. It changes with every change of the state.
    state: str


def stamp_of(path: str) -> str:
    try:
        is_link = path.endswith(LINK) and not path.endswith(TIME)
        status = os.lstat(path[: -len(LINK)] or "/") if is_link else os.stat(path.removesuffix(TIME))
    except OSError:
        return "-"
    if stat.S_ISDIR(status.st_mode) and not path.endswith(LISTING):
        return f"{FOLDER_STAMP}{status.st_ino:x}"
    return f"{status.st_ino:x}-{status.st_ctime_ns:x}"


def look_at(path: str, describe: Callable[[str, str], File], unlisted: Container[str]) -> Look:
    """`unlisted` are paths that a listing leaves out. The stamp is empty if the path changed meanwhile."""
    stamp = stamp_of(path)
    if stamp == "-":
        return Look(stamp, ABSENT)
    if stamp.startswith(FOLDER_STAMP):
        # A trace names what is found from an open folder by that folder's real path, so the way there counts.
        way = os.path.relpath(os.path.realpath(path), os.path.normpath(path))
        return Look(stamp, FOLDER if way == "." else f"{FOLDER} {digest_of(ascii(way))[:_DIGEST_LENGTH]}")
    try:
        state = _state(path, describe, unlisted)
    except OSError:
        state = "unreadable"
    return Look(stamp if stamp_of(path) == stamp else "", state)


def _state(path: str, describe: Callable[[str, str], File], unlisted: Container[str]) -> str:
    if path.endswith(TIME):
        return f"time {os.stat(path.removesuffix(TIME)).st_mtime_ns}"
    if path.endswith(LINK):
        return f"link {digest_of(ascii(os.readlink(path[: -len(LINK)])))[:_DIGEST_LENGTH]}"
    if path.endswith(LISTING):
        folder = os.path.normpath(path)
        with os.scandir(path) as entries:
            names = [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in entries]
        kept = [
            (name, is_folder)
            for name, is_folder in names
            if not (
                is_litter(name)
                or f"{folder}/{name}" in unlisted
                or (is_folder and _is_a_run(f"{folder}/{name}"))
            )
        ]
        return f"listing {digest_of(ascii(sorted(kept)))[:_DIGEST_LENGTH]}"
    file = describe(path, "")
    return f"{'program' if file.executable else 'file'} {file.digest[:_DIGEST_LENGTH]}"


def _is_a_run(folder: str) -> bool:
    return os.path.exists(f"{folder}/{MANIFEST_NAME}")


def is_file(state: str) -> bool:
    return state.startswith(("file ", "program "))


def shown(name: str) -> str:
    """A name as a message gives it."""
    path = name.removeprefix("./") or "./"
    if name.endswith(TIME):
        return f"the time of {path.removesuffix(TIME)}"
    if name.endswith(LINK):
        return f"the link {path[: -len(LINK)]}"
    return f"the names in {path}" if name.endswith(LISTING) else path
