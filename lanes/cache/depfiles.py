"""What a build read, as its compiler tells in a Makefile rule, and what could come to shadow it."""

import os
import re
from collections.abc import Iterable, Sequence

from lanes.files import describe, digest_of

_WORD = re.compile(r"(?:\\[ #]|\$\$|\S)+")
# An include names at most this many path components, as `sys/net/if.h` has three.
_DEPTH = 4


def read_depfile(text: str) -> list[str]:
    paths = []
    for rule in re.sub(r"\\\r?\n", " ", text).splitlines():
        needs = re.split(r":(?:\s|$)", rule, maxsplit=1)[1:]
        paths += [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in _WORD.findall("".join(needs))]
    return list(dict.fromkeys(paths))


class Dependencies:
    """Looks at each path once in a run."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._states: dict[str, str] = {}
        self._rivals: dict[tuple[str, str], list[str]] = {}

    def state(self, paths: Iterable[str], words: Sequence[str]) -> str:
        """A digest of the files, and of every namesake in a folder that the build may search.

        Those are the folders of the files themselves and any that the command's `words` name.
        """
        paths = [os.path.normpath(os.path.join(self._root, path)) for path in paths]
        named = (os.path.join(self._root, tail) for word in words for tail in _tails(word))
        folders = {self._root, *map(os.path.dirname, paths), *filter(os.path.isdir, named)}
        rivals = sorted(
            {rival for folder in folders for path in paths for rival in self._namesakes(folder, path)}
        )
        return digest_of([[self._digest(path) for path in paths], rivals])

    def _digest(self, path: str) -> str:
        if path not in self._states:
            self._states[path] = describe(path, "").digest if os.path.isfile(path) else ""
        return self._states[path]

    def _namesakes(self, folder: str, path: str) -> list[str]:
        if (folder, path) not in self._rivals:
            parts = path.split("/")
            candidates = (
                os.path.normpath("/".join([folder, *parts[-depth:]])) for depth in range(1, _DEPTH + 1)
            )
            self._rivals[folder, path] = list(filter(os.path.isfile, candidates))
        return self._rivals[folder, path]


def _tails(word: str) -> set[str]:
    """The word, and what follows an option that is joined to it, as in -Iinclude or --sysroot=root."""
    return {word, word.partition("=")[2], re.sub(r"^-(?:isystem|iquote|idirafter|\w)", "", word)} - {""}
