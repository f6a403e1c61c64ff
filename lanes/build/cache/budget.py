"""Limits what tracing costs a team whose compiler changes before every run, and so never gets a hit."""

import threading

from lanes.build.store import Store
from lanes.core.files import digest_of

# Roughly what it takes to trace and store a build, as measured with gcc, tcc and zig.
_SECONDS_PER_BUILD, _SECONDS_PER_PATH = 0.003, 0.00003
_FREE_SECONDS = 0.05
_SHARE_OF_BUILD_TIME = 0.03


class TracingBudget:
    """For one toolchain in one run. A compiler that is as in the last run has no limit."""

    def __init__(self, store: Store, scope: object) -> None:
        self._store, self._key = store, digest_of(("changes", scope))
        self._last_changes = store.read("latest", self._key, list[str]) or []
        self._changes: list[str] = []
        self._left = _FREE_SECONDS
        self._lock = threading.Lock()

    def allows(self, change: str) -> bool:
        """Whether to trace a build. `change` names the new compiler, if one is why the cache has missed."""
        if not change or change in self._last_changes:
            return True
        with self._lock:
            if change not in self._changes:
                self._changes.append(change)
                self._store.write("latest", self._key, self._changes)
            return self._left > 0

    def note(self, seconds: float, traced_paths: int) -> None:
        cost = _SECONDS_PER_BUILD + traced_paths * _SECONDS_PER_PATH if traced_paths else 0
        with self._lock:
            self._left += seconds * _SHARE_OF_BUILD_TIME - cost
