"""Writes the best result of a reduction so far, and never over one of the case's own files."""

import os
from contextlib import suppress
from pathlib import Path

from lanes.core.errors import UsageError
from lanes.core.files import climb, write_atomically
from lanes.triage.passes.files import Files


class ReducedFiles:
    """`output` gets the main source. If the case still needs other files, a folder beside it has them all."""

    def __init__(self, output: Path, original: Files) -> None:
        self.output, self.folder = output, output.with_name(f"{output.name}.files")
        self._main = next(iter(original))
        root = self.folder.joinpath(*["_"] * climb(original))
        self.places = (
            {path: Path(os.path.normpath(root / path)) for path in original} if len(original) > 1 else {}
        )
        self._written: dict[Path, bytes] = {}

    def write(self, files: Files) -> None:
        wanted = {self.output: files[self._main]}
        if len(files) > 1:
            wanted |= {self.places[path]: content for path, content in files.items()}
        for place, content in wanted.items():
            if self._written.get(place) != content:
                try:
                    place.parent.mkdir(parents=True, exist_ok=True)
                    write_atomically(place, content)
                except OSError as error:
                    raise UsageError(f"Cannot write {place}: {error.strerror}.", "Name another.") from None
        for place in self._written.keys() - wanted.keys():
            place.unlink(missing_ok=True)
            with suppress(OSError):  # a folder that holds anything else stays
                for folder in place.parents[
                    : len(place.parts) - len(Path(os.path.normpath(self.folder)).parts)
                ]:
                    folder.rmdir()
        self._written = wanted
