"""Where a case's files go on a host.

Each run has a folder with `work/` (copies of the files, at their paths from the project), `tmp/` and
`bin/`. Where the host allows it, `{source}` is the path that the compiler saw, since compilers embed it.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from lanes.files import File, climb
from lanes.observation import Change
from lanes.runner.connection import Tree
from lanes.ship.site import Link
from lanes.targets import Target

# What Windows forbids in a name: some characters, a last dot or space, and the names of devices.
_NOT_ON_WINDOWS = re.compile(
    r'[<>:"\\|?*\x00-\x1f]|[. ](?=/|$)'
    r"|(?<![^/])(?=(?:con|conin\$|conout\$|prn|aux|nul|(?:com|lpt)[\d¹²³]) *(?:[./]|$)).",
    re.IGNORECASE,
)


class Shelf:
    """The files that all cases of a suite share, as trees that are made once."""

    def __init__(self, root: Path, target: Target, uses: Sequence[File], tools: Sequence[File]) -> None:
        self.root = root
        self.windows = target.os == "windows"
        self.files = (*uses, *tools)
        self.climb = climb(file.path for file in self.files)
        self.in_place = in_place([*uses, *(file for file in tools if not climb([file.path]))])
        self._trees: dict[str, Tree] = {}

    def path(self, home: str, file: File) -> str:
        return self.escaped(posixpath.normpath(f"{home}/{file.path}"))

    def escaped(self, path: str) -> str:
        return _NOT_ON_WINDOWS.sub(lambda match: f"%{ord(match[0]):02X}", path) if self.windows else path

    def copies(self, home: str, files: Iterable[File]) -> list[File]:
        return [msgspec.structs.replace(file, path=self.path(home, file)) for file in files]

    def tree(self, home: str) -> Tree:
        if home not in self._trees:
            self._trees[home] = Tree(self.copies(home, self.files), [home, "tmp"])
        return self._trees[home]


def in_place(files: Iterable[File]) -> Tree:
    return Tree(msgspec.structs.replace(file, path=file.origin[1:]) for file in files)


class Cargo:
    """The files of one case."""

    def __init__(self, shelf: Shelf, files: Sequence[File]) -> None:
        self._shelf = shelf
        self._files = files
        above = max(shelf.climb, climb(file.path for file in files))
        self.home = shelf.escaped("/".join(("work", *shelf.root.parts[len(shelf.root.parts) - above :])))
        self._own = self.copies(files)
        self._in_place: Tree | None = None

    def copies(self, files: Iterable[File]) -> Tree:
        return Tree(self._shelf.copies(self.home, files))

    def effects(self, link: Link, folder: str) -> tuple[Change, ...]:
        """What the last run did to its working directory."""
        return tuple(
            msgspec.structs.replace(change, path=change.path.removeprefix(f"{self.home}/"))
            for change in link.connection.changes(folder)
            if change.path.partition("/")[0] == "work"
        )

    def place(self, link: Link, folder: str, programs: Sequence[Tree]) -> None:
        """Rolls `folder` back to just these files, whatever the last run did there."""
        if link.kind == "docker":
            self._in_place = self._in_place or in_place(self._files)
            link.connection.place("/", [self._shelf.in_place, self._in_place], exact=False)
        link.connection.place(folder, [self._shelf.tree(self.home), self._own, *programs])

    def source(self, link: Link, folder: str, file: File) -> str:
        return f"{folder}/{self._shelf.path(self.home, file)}" if link.kind == "ssh" else file.origin

    def forget(self, link: Link) -> None:
        for tree in (self._own, self._in_place):
            if tree:
                link.connection.forget(tree)


def source_folders(root: Path, paths: Iterable[str]) -> list[str]:
    """The few folders that hold the project and these files, for a container to make writable."""
    inside = f"{root}/"
    groups: dict[str, list[str]] = {}
    for folder in {os.path.dirname(path) for path in paths if not path.startswith(inside)}:
        fork = os.path.commonpath([root, folder]).rstrip("/")
        groups.setdefault("/".join(folder.split("/")[: fork.count("/") + 2]), []).append(folder)
    return [str(root), *sorted(os.path.commonpath(group) for group in groups.values())]
