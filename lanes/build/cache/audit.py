"""Chooses which cache hits are checked against fresh work, and retires the entries when a check fails."""

import os
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from lanes.build.cache.store import Store
from lanes.core.files import digest_of

_EVERY = 50


class Audit:
    """For the entries that share one `scope`, such as one compiler's builds."""

    def __init__(self, store: Store, scope: object) -> None:
        self._store = store
        self._scope = digest_of(scope)
        # It is part of each key, so a new one leaves the old entries unreachable.
        self.generation = store.read("generations", self._scope, str) or self._renew()
        self.failed = False
        self.unchecked_hits = 0
        self._hits = 0
        self._offset = random.randrange(1, _EVERY)  # so that each run checks other hits than the last did
        self._lock = threading.RLock()  # checking a program may build its driver

    @contextmanager
    def hit(self) -> Iterator[bool]:
        """Yields whether to do the work afresh. Later hits wait for the first one's check."""
        with self._lock:
            number, self._hits = self._hits, self._hits + 1
            if number == 0:
                yield True
                return
            fresh = self.failed or number % _EVERY == self._offset
            self.unchecked_hits += not fresh
        yield fresh

    def fail(self) -> None:
        if not self.failed:
            self.failed = True
            self.generation = self._renew()

    def _renew(self) -> str:
        generation = os.urandom(8).hex()
        self._store.write("generations", self._scope, generation)
        return generation
