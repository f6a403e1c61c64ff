"""Holds new cache entries back until the inputs that they came from are known not to have changed."""

import threading
import time
from collections.abc import Callable, Iterable

from lanes.build.input_watcher import InputWatcher

Write = Callable[[], None]
_LEAST_SECONDS = 1
_OVERHEAD = 0.02  # the share of a run that looking at its inputs may take


class PendingWrites:
    def __init__(self, watcher: InputWatcher) -> None:
        self._watcher = watcher
        self._writes: list[Write] = []
        self._due = time.monotonic() + _LEAST_SECONDS
        self._lock = threading.Lock()

    def add(self, writes: Iterable[Write]) -> None:
        with self._lock:
            self._writes += writes
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        with self._lock:
            writes, self._writes = self._writes, []
            began = time.monotonic()
            if writes and not self._watcher.changes():
                self._due = began + max(_LEAST_SECONDS, (time.monotonic() - began) / _OVERHEAD)
                for write in writes:
                    write()
