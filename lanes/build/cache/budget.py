"""Limits what tracing costs while a compiler is new, since it may change before any entry is used."""

import threading

from lanes.build.store import Store
from lanes.core.files import digest_of

# Roughly what it takes to trace and store a build, as measured with gcc, tcc and zig.
_SECONDS_PER_BUILD, _SECONDS_PER_PATH = 0.003, 0.00003
_SLOW_BUILD_SECONDS = 0.5  # beside which that is little
_FREE_SECONDS = 0.1
_SHARE_OF_BUILD_TIME = 0.05
_MOST_REMEMBERED = 16


class TracingBudget:
    """For one toolchain in one run. A compiler that an earlier run had too has no limit."""

    def __init__(self, store: Store, scope: object) -> None:
        self._store, self._key = store, digest_of(("compilers", scope))
        self._earlier = store.read("latest", self._key, list[str]) or []
        self._new: list[str] = []
        self._left = _FREE_SECONDS
        self._lock = threading.Lock()

    def allows(self, compiler: str) -> bool:
        """Whether to trace a build. `compiler` names it, unless the cache has missed for another reason."""
        if not compiler or compiler in self._earlier:
            return True
        with self._lock:
            if compiler not in self._new:
                self._new.append(compiler)
                self._store.write("latest", self._key, [*self._new, *self._earlier][:_MOST_REMEMBERED])
            return self._left > 0

    def note(self, seconds: float, traced_paths: int) -> None:
        is_costly = traced_paths and seconds < _SLOW_BUILD_SECONDS
        cost = _SECONDS_PER_BUILD + traced_paths * _SECONDS_PER_PATH if is_costly else 0
        with self._lock:
            self._left += min(seconds, _SLOW_BUILD_SECONDS) * _SHARE_OF_BUILD_TIME - cost
