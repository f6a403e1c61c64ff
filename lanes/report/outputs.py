"""Stores long outputs in a run's folder, within a budget that leaves room for the report."""

import shutil
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lanes.report.manifest import Manifest, NotOursError
from lanes.report.ownership import OUTPUTS

MAX_BYTES = 1 << 30


class OutputStore:
    """It takes at most MAX_BYTES, and half of the space that was free at first."""

    def __init__(self, folder: Path) -> None:
        self._manifest = Manifest(folder)
        self._lock = threading.Lock()
        self._room = min(MAX_BYTES, shutil.disk_usage(folder).free // 2)
        self._stored: set[str] = set()
        self.left_out = 0

    def store(self, digest: str, size: int, pieces: Iterable[bytes]) -> str:
        """Returns the file's path in the run's folder, or nothing if there is no room for it."""
        name = f"{OUTPUTS}/{digest[:32]}"
        with self._lock:
            if name not in self._stored and size <= self._room:
                # Something else has filled the disk, or the user has edited this output of an older run.
                with suppress(OSError, NotOursError):
                    self._manifest.write_pieces(name, digest, pieces)
                    self._stored.add(name)
                    self._room -= size
            if name in self._stored:
                return name
            self.left_out += 1
            return ""

    def discard(self) -> None:
        """Frees the space. A report is good without its outputs, since it has the start of each."""
        with self._lock:
            with suppress(OSError):  # the files go even if there is no room to say so in the manifest
                self._manifest.remove(self._stored)
            self._stored.clear()
            self._room = 0
