"""Remembers what an oracle did, where the project has declared all that it depends on."""

from collections.abc import Mapping

from lanes.build.cache.audit import Audit
from lanes.build.cache.keys import Key
from lanes.build.cache.store import Store
from lanes.core.observation import Observation
from lanes.judge.stored_observation import StoredObservation, mentions, outputs, restore, store

_LARGEST = 1 << 20


class OracleCache:
    """For one project on one target's host."""

    def __init__(self, entries: Store, project: str, host: str) -> None:
        self._store = entries
        self._host = host
        self.audit = Audit(entries, ("oracles", project, host))

    def key(self, subject: object, parts: Mapping[str, object]) -> Key:
        return Key(self._store, self.audit, subject, {**parts, "the host": self._host}, {})

    def lookup(self, key: Key) -> Observation | None:
        stored = None if self.audit.failed else self._store.read("oracles", key.digest, StoredObservation)
        return restore(stored) if stored else None

    def keep(self, key: Key, seen: Observation, own_folder: str) -> None:
        if all(output.size <= _LARGEST for output in outputs(seen)) and not mentions(seen, own_folder):
            self._store.write("oracles", key.digest, store(seen))
            key.remember()

    def drop(self, key: Key) -> None:
        self._store.remove("oracles", key.digest)
