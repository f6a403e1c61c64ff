"""Writes the best result of a reduction so far, and never over a file of the user's."""

import os
from collections.abc import Iterator, Set
from contextlib import contextmanager
from pathlib import Path

from lanes.core.errors import UsageError
from lanes.core.files import climb
from lanes.report.manifest import Manifest
from lanes.triage.passes.files import Files


class ReducedFiles:
    """`output` gets the main source. If the case still needs other files, a folder beside it has them all."""

    def __init__(self, output: Path, original: Files) -> None:
        self.output, self.folder = output, output.with_name(f"{output.name}.files")
        self.unread: Set[str] = set()  # the files that the case only names, which are never written
        self._main = next(iter(original))
        root = os.path.join(self.folder.name, *["_"] * climb(original))
        several = len(original) > 1
        self._names = {path: os.path.normpath(f"{root}/{path}") for path in original} if several else {}
        self.places = {path: output.parent / name for path, name in self._names.items()}
        self._manifest = Manifest.of_file(output, "--output")
        self._written: dict[str, bytes] = {}

    def check(self) -> None:
        with self._writing():
            self._manifest.check([self.output.name, *self._names.values()])

    def kept(self, files: Files) -> Files:
        return {path: content for path, content in files.items() if path not in self.unread}

    def write(self, files: Files) -> None:
        files = self.kept(files)
        wanted = {self.output.name: files[self._main]}
        if len(files) > 1:
            wanted |= {self._names[path]: content for path, content in files.items()}
        with self._writing():
            for name, content in wanted.items():
                if self._written.get(name) != content:
                    self._manifest.write(name, content)
            # What an earlier reduction to the same place left goes too.
            self._manifest.remove(name for name in self._manifest.names() if name not in wanted)
        self._written = wanted

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            place = error.filename or self.output
            raise UsageError(f"Cannot write {place}: {error.strerror}.", "Name another.") from None
