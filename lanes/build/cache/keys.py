"""A cache key made of named parts, so that a miss can say which part changed."""

from collections.abc import Mapping

from lanes.build.cache.audit import Audit
from lanes.build.cache.store import Store
from lanes.core.files import digest_of


class Key:
    """`subject` is what the entry is about, such as a case in a mode. `parts` is all that it depends on."""

    def __init__(
        self,
        store: Store,
        audit: Audit,
        subject: object,
        parts: Mapping[str, object],
        shared: Mapping[str, str],
    ) -> None:
        """`shared` holds digests that many keys have, and `parts` must cover it."""
        self._store = store
        self._audit = audit
        self._subject = subject
        self._parts = parts
        self._shared = shared

    @property
    def digest(self) -> str:
        return digest_of((self._subject, self._parts, self._audit.generation))

    def _summary(self) -> dict[str, str]:
        return {name: digest_of(part)[:8] for name, part in {**self._parts, **self._shared}.items()}

    def remember(self) -> None:
        self._store.write("latest", digest_of(self._subject), self._summary())

    def why_missed(self) -> str:
        before = self._store.read("latest", digest_of(self._subject), dict[str, str])
        if before is None:
            return "miss: not seen before"
        now = self._summary()
        changed = [name for name in {**now, **before} if now.get(name) != before.get(name)]
        if changed:
            return f"miss: changed {', '.join(changed)}"
        return "miss: evicted, damaged, or dropped after a failed audit"
