"""What a build read, as its compiler tells in a Makefile rule, and what could come to shadow it."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from lanes.build.input_watcher import InputWatcher
from lanes.build.named_files import names_in
from lanes.core.files import describe, digest_of

_WORD = re.compile(r"(?:\\[ #]|\$\$|\S)+")
# An include names at most this many path components, as `sys/net/if.h` has three.
_DEPTH = 4
_ROLE = "A file that a depfile names"


def read_depfile(text: str) -> list[str]:
    paths = []
    for rule in re.sub(r"\\\r?\n", " ", text).splitlines():
        needs = re.split(r":(?:\s|$)", rule, maxsplit=1)[1:]
        paths += [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in _WORD.findall("".join(needs))]
    return list(dict.fromkeys(paths))


class Dependencies:
    """Reads each file and lists each folder once in a run, and has the files watched from then on."""

    def __init__(self, root: str, watcher: InputWatcher) -> None:
        self._root = root
        self._watcher = watcher
        self._digests: dict[str, str] = {}
        self._listings: dict[str, frozenset[str]] = {}
        self._recent: set[str] = set()

    def state(self, paths: Iterable[str], words: Sequence[str]) -> str:
        """A digest of the files, and of every file of the same name in a folder that the build may search.

        Those are the folders of the files themselves and any that the command's `words` name.
        """
        # The paths stay as they are spelt: a `..` after a link does not undo the component before it.
        paths = [os.path.join(self._root, path) for path in paths]
        named = (os.path.join(self._root, name) for name in {*names_in(words)})
        folders = {self._root, *map(os.path.dirname, paths), *filter(os.path.isdir, named)}
        endings: dict[str, set[str]] = {}  # the ways to include each file, by their first component
        for parts in (path.split("/") for path in paths):
            for ending in (parts[-depth:] for depth in range(1, _DEPTH + 1)):
                endings.setdefault(ending[0].lower(), set()).add("/".join(ending))
        candidates = {
            f"{folder}/{ending}"
            for folder in folders
            for name in self._listing(folder) & endings.keys()
            for ending in endings[name]
        }
        return digest_of([list(map(self._digest, paths)), sorted(filter(self._digest, candidates))])

    def any_recent(self, paths: Iterable[str]) -> bool:
        """Whether one of the files in a `state` is missing, or was written since the run began."""
        return any(os.path.join(self._root, path) in self._recent for path in paths)

    def _digest(self, path: str) -> str:
        if path not in self._digests:
            file = describe(path, "") if os.path.isfile(path) else None
            if file and os.stat(path).st_ctime_ns < self._watcher.began:
                self._watcher.watch(_ROLE, [file])
            else:  # the builds themselves may write it
                self._recent.add(path)
            self._digests[path] = file.digest if file else ""
        return self._digests[path]

    def _listing(self, folder: str) -> frozenset[str]:
        if folder not in self._listings:
            names = [".."]
            with suppress(OSError):
                names += os.listdir(folder)
            self._listings[folder] = frozenset(map(str.lower, names))
        return self._listings[folder]
