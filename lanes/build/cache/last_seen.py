"""Remembers the inputs that each case had last time, to say why a cache has missed."""

import threading
from functools import cached_property

from msgspec.structs import replace

from lanes.build.store import Store
from lanes.core.files import digest_of
from lanes.core.inputs import CaseInputs, Comparison, Inputs

_MOST_CASES = 200_000
# The digest of a stored record without its case, the case's part, and what its oracle built.
_Row = tuple[str, CaseInputs, str]


class LastSeen:
    """For one `scope`, such as a compiler on a target. One file for all its cases costs least to write."""

    def __init__(self, store: Store, scope: object, comparison: Comparison) -> None:
        self._store, self._key, self.comparison = store, digest_of(scope), comparison
        self._lock = threading.Lock()
        self._news: dict[str, _Row] = {}
        self._records: dict[str, Inputs | None] = {}

    @cached_property
    def _before(self) -> dict[str, _Row]:
        return self._store.read("latest", self._key, dict[str, _Row]) or {}

    def inputs(self, subject: object) -> Inputs | None:
        row = self._before.get(digest_of(subject)[:24])
        if row is None:
            return None
        digest, case, output = row
        if digest not in self._records:
            self._records[digest] = self._store.read("latest", digest, Inputs)
        record = self._records[digest]
        return record and replace(record, case=case, oracle=replace(record.oracle, output=output))

    def note(self, subject: object, view: Inputs) -> None:
        shared = replace(view, case=CaseInputs(), oracle=replace(view.oracle, output=""))
        digest = digest_of(shared)
        with self._lock:
            if not self._records.get(digest):
                self._records[digest] = shared
                self._store.write("latest", digest, shared)
            self._news[digest_of(subject)[:24]] = digest, view.case, view.oracle.output

    def save(self) -> None:
        with self._lock:
            if self._news:
                older = self._store.read("latest", self._key, dict[str, _Row]) or {}
                rows = [*older.items(), *self._news.items()]
                self._store.write("latest", self._key, dict(rows[-_MOST_CASES:]))
                self._news = {}
