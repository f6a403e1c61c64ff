"""Expands globs to paths, the same way on every file system.

Wildcards ignore letter case, so that no case drops out between a Mac and Linux, and pass over names
that start with a dot. `**` is any number of folders.
"""

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path


def is_glob(pattern: str) -> bool:
    return any(wildcard in pattern for wildcard in "*?[")


def expand(root: Path, patterns: Iterable[str], *, folders: bool = False) -> list[str]:
    """The absolute paths of the files that match, sorted.

    A folder stands for the files in it, unless `folders` is set: then a pattern that ends in a slash
    gives folders, and others only files.
    """
    found: set[str] = set()
    for pattern in patterns:
        if os.path.isfile(root / pattern):  # so that a name with brackets in it can be written as it is
            found.add(os.path.normpath(root / pattern))
            continue
        parts = [part for part in pattern.split("/") if part]
        if not (folders and pattern.endswith("/")) and parts[-1:] == ["**"]:
            parts.append("*")
        for path, is_folder in _walk("/" if pattern.startswith("/") else str(root), parts, ()):
            if is_folder and not folders and not is_glob(pattern.rstrip("/").rpartition("/")[2]):
                found.update(expand(Path(path), ["**"]))
            elif is_folder == (folders and pattern.endswith("/")):
                found.add(os.path.normpath(path))
    return sorted(found)


def _walk(folder: str, parts: list[str], above: tuple[str, ...]) -> Iterator[tuple[str, bool]]:
    if not parts:
        yield folder, True
        return
    part, rest = parts[0], parts[1:]
    if part == "**":
        real = os.path.realpath(folder)
        if real not in above:  # a link back up would never end
            yield from _walk(folder, rest, ())
            for path, is_folder in _entries(folder, "*"):
                if is_folder:
                    yield from _walk(path, parts, (*above, real))
        return
    for path, is_folder in _entries(folder, part):
        if not rest:
            yield path, is_folder
        elif is_folder:
            yield from _walk(path, rest, ())


def _entries(folder: str, part: str) -> list[tuple[str, bool]]:
    if not is_glob(part):
        path = os.path.join(folder, part)
        return [(path, os.path.isdir(path))] if os.path.exists(path) else []
    pattern = _segment(part)
    with os.scandir(folder) as entries:
        return [(entry.path, entry.is_dir()) for entry in entries if pattern.match(entry.name)]


@lru_cache(maxsize=1024)
def _segment(part: str) -> re.Pattern[str]:
    return re.compile(("" if part.startswith(".") else r"(?!\.)") + fnmatch.translate(part), re.IGNORECASE)


def matches(pattern: str, name: str) -> bool:
    """Whether a glob covers a case's id. One that names a file covers its `#variants` too."""
    if pattern == name or name.startswith(pattern + "#"):
        return True
    regex = _id_pattern(pattern)
    return bool(regex.fullmatch(name) or regex.fullmatch(name.rpartition("#")[0]))


@lru_cache(maxsize=65536)
def _id_pattern(pattern: str) -> re.Pattern[str]:
    wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    pieces = re.split(r"(\*\*/|\*\*|\*|\?)", pattern)
    return re.compile("".join(wild.get(piece) or re.escape(piece) for piece in pieces), re.DOTALL)
