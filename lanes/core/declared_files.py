"""Expands the globs of `inputs` and `uses`, which declare the files that a build depends on."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from lanes.core import globs

# What version control, editors, file managers and Python leave in any folder.
_LITTER = re.compile(r"\.(?:git|hg|svn|jj|DS_Store|#.*|.*\.sw[a-p]|(?:mypy|pytest|ruff)_cache)|__pycache__")


def declared_paths(root: Path, patterns: Iterable[str]) -> list[str]:
    """Their matches, and the dot files in a folder that is named as `dist` or `dist/**`."""
    patterns = tuple(patterns)
    hidden = (path for folder in whole_folders(root, patterns) for path in _hidden_files(folder))
    return sorted({*globs.expand(root, patterns), *hidden})


def is_litter(path: str) -> bool:
    return any(map(_LITTER.fullmatch, path.split("/")[-2:]))


def whole_folders(root: Path, patterns: Iterable[str]) -> Iterator[str]:
    """The folders in which every file is declared, whatever its name."""
    for pattern in patterns:
        top = re.sub(r"(?:^|/)\*\*(?:/\*)?$", "", pattern.rstrip("/")) or "."
        if top != pattern.rstrip("/") or not globs.is_glob(top.rpartition("/")[2]):
            for folder in filter(os.path.isdir, globs.expand(root, [f"{top}/"], folders=True)):
                yield from _folders_below(folder, ())


def _folders_below(folder: str, above: tuple[str, ...]) -> Iterator[str]:
    if (real := os.path.realpath(folder)) not in above:  # a link back up would never end
        yield folder
        for entry in list(os.scandir(folder)):
            if entry.is_dir() and not _LITTER.fullmatch(entry.name):
                yield from _folders_below(entry.path, (*above, real))


def _hidden_files(folder: str) -> Iterator[str]:
    return (entry.path for entry in list(os.scandir(folder)) if entry.is_file() and not is_litter(entry.path))
