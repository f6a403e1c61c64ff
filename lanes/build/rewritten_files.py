"""Follows the files that builds themselves write outside their own folders, such as a compiler's cache.

One that the builds of several cases each leave otherwise, such as an index, never stays as any of them left
it. So for those builds it keeps the state that it first had, for as long as nothing but builds changes it.
"""

import os

import msgspec

from lanes.build.file_states import LISTING, stamp_of
from lanes.build.store import Store
from lanes.core.files import digest_of

_KEY = digest_of("rewritten files")
_MOST_KEPT = 1000


class _Shared(msgspec.Struct, frozen=True, array_like=True):
    path: bytes
    first_state: str
    last_stamp: str  # as the builds left it


class RewrittenFiles:
    def __init__(self, store: Store | None) -> None:
        self._store = store
        self._written: set[str] = set()
        self._by_one_case: dict[str, tuple[str, str]] = {}  # its source, and the state that it left
        self._first_states = {
            os.fsdecode(one.path): one.first_state
            for one in self._stored()
            if stamp_of(os.fsdecode(one.path)) == one.last_stamp
        }
        self._unsaved: set[str] = set()

    def _stored(self) -> list[_Shared]:
        return (self._store.read("latest", _KEY, list[_Shared]) if self._store else None) or []

    def has(self, path: str) -> bool:
        if not (self._written or self._first_states):
            return False
        plain = _plain(path)
        return plain in self._written or plain in self._first_states

    def first_state(self, path: str) -> str:
        return self._first_states.get(_plain(path), "") if self._first_states else ""

    def expect(self, path: str) -> None:
        """A build has changed it, and does not depend on it."""
        self._written.add(path)
        if path in self._first_states:
            self._unsaved.add(path)

    def add(self, path: str, source: str, state: str) -> None:
        """The build of `source` has left it in that state."""
        if path not in self._first_states:
            first_source, first_state = self._by_one_case.get(path, (source, state))
            if first_source == source or first_state == state:
                self._by_one_case[path] = source, state
            else:
                self._first_states[path] = first_state
        self.expect(path)

    def save(self) -> None:
        if not (self._store and self._unsaved):
            return
        own = [_Shared(os.fsencode(one), self._first_states[one], stamp_of(one)) for one in self._unsaved]
        others = [one for one in self._stored() if os.fsdecode(one.path) not in self._unsaved]
        self._store.write("latest", _KEY, (own + others)[:_MOST_KEPT])
        self._unsaved = set()


def _plain(path: str) -> str:
    return os.path.normpath(path) + path[len(path.rstrip(LISTING)) :]
