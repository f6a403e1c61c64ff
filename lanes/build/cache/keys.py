"""The keys of both caches, and the audit that checks some hits and retires the keys when a check fails."""

import os
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TypeVar

import msgspec

from lanes.build.cache.last_seen import LastSeen
from lanes.build.store import Store
from lanes.core.files import digest_of
from lanes.core.inputs import Inputs

_EVERY = 50
T = TypeVar("T")


class Audit:
    """For the entries that share one `scope`, such as one compiler's builds."""

    def __init__(self, store: Store, scope: object) -> None:
        self.store = store
        self.scope = digest_of(scope)
        # It is part of each key, so a new one leaves the old entries unreachable.
        self.generation = store.read("generations", self.scope, str) or self._renew()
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
        self.store.write("generations", self.scope, generation)
        return generation


class Key(msgspec.Struct, frozen=True, dict=True):
    """`subject` is what an entry is about, such as a case in a mode. It depends on the compared `inputs`."""

    store: Store
    subject: object
    inputs: Inputs
    last_seen: LastSeen
    audit: Audit | None = None

    def read(self, section: str, record: type[T]) -> T | None:
        return None if self.audit and self.audit.failed else self.store.read(section, self.digest, record)

    def write(self, section: str, entry: object) -> None:
        self.store.write(section, self.digest, entry)
        self.last_seen.note(self.subject, self.view)

    def remove(self, section: str) -> None:
        self.store.remove(section, self.digest)

    def why_missed(self) -> str:
        before = self.last_seen.inputs(self.subject)
        if before is None:
            return "miss: not seen before"
        changed = ", ".join(self.last_seen.comparison.changes(before, self.inputs))
        return f"miss: changed {changed}" if changed else "miss: evicted, damaged, or dropped by an audit"

    @property
    def digest(self) -> str:
        return (
            digest_of((self._digest_of_inputs, self.audit.generation))
            if self.audit
            else self._digest_of_inputs
        )

    @cached_property
    def _digest_of_inputs(self) -> str:
        return digest_of((self.subject, self.view))

    @cached_property
    def view(self) -> Inputs:
        return self.last_seen.comparison.view(self.inputs)
