"""Stores long outputs in a run's folder, within a budget that leaves room for the report."""

import shutil
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lanes.core.disk import replace_file
from lanes.report.ownership import OUTPUTS, subfolder

MAX_BYTES = 1 << 30


class OutputStore:
    """It takes at most MAX_BYTES, and half of the space that was free at first."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._room = min(MAX_BYTES, shutil.disk_usage(folder).free // 2)
        self._stored: set[str] = set()
        self.left_out = 0

    def store(self, digest: str, size: int, pieces: Iterable[bytes]) -> str:
        """Returns the file's path in the run's folder, or nothing if there is no room for it."""
        name = f"{OUTPUTS}/{digest[:32]}"
        with self._lock:
            if name not in self._stored and size <= self._room:
                with suppress(OSError):  # something else has filled the disk
                    subfolder(self._folder, OUTPUTS).mkdir(exist_ok=True)
                    replace_file(self._folder / name, pieces)
                    self._stored.add(name)
                    self._room -= size
            if name in self._stored:
                return name
            self.left_out += 1
            return ""

    def discard(self) -> None:
        """Frees the space. A report is good without its outputs, since it has the start of each."""
        with self._lock:
            for name in self._stored:
                (self._folder / name).unlink(missing_ok=True)
            self._stored.clear()
            self._room = 0
