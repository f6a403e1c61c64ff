"""Remembers what an oracle did, where the project has vouched for all that it depends on."""

import itertools
import random
from collections.abc import Mapping

from lanes.cache.keys import Key
from lanes.cache.store import Store
from lanes.observation import Observation
from lanes.stored import StoredObservation, mentions, outputs, restore, store

_LARGEST = 1 << 20
_AUDIT_EVERY = 50


class OracleCache:
    """For one target's host."""

    def __init__(self, entries: Store, host: str) -> None:
        self._store = entries
        self._host = host
        # Each run audits other hits than the last did, and at least one.
        self._hits = itertools.count()
        self._audited = random.randrange(1, _AUDIT_EVERY)
        self.trusted = True

    def key(self, subject: object, parts: Mapping[str, object]) -> Key:
        return Key(self._store, subject, {**parts, "the host": self._host}, {})

    def lookup(self, key: Key) -> Observation | None:
        stored = self._store.read("oracles", key.digest, StoredObservation) if self.trusted else None
        return restore(stored) if stored else None

    def wants_audit(self) -> bool:
        hit = next(self._hits)
        return hit == 0 or hit % _AUDIT_EVERY == self._audited

    def keep(self, key: Key, seen: Observation, own_folder: str) -> None:
        if all(output.size <= _LARGEST for output in outputs(seen)) and not mentions(seen, own_folder):
            self._store.write("oracles", key.digest, store(seen))
            key.remember()

    def drop(self, key: Key) -> None:
        self._store.remove("oracles", key.digest)
