"""Caches builds by the files that they were seen to use."""

import os

from msgspec.structs import replace

from lanes.build.cache.budget import TracingBudget
from lanes.build.cache.builds import BuildCache, BuildRequest, FreshBuilds
from lanes.build.cache.entries import Entry
from lanes.build.cache.keys import Key
from lanes.build.reads import Group, ObservedFiles, Reads
from lanes.build.store import Store
from lanes.build.toolchain import BuildSpec, Program, Toolchain
from lanes.core.files import digest_of


class TracedBuilds(BuildCache):
    def __init__(
        self, store: Store, toolchain: Toolchain, fresh_builds: FreshBuilds | None, observed: ObservedFiles
    ) -> None:
        super().__init__(store, toolchain, fresh_builds)
        self._observed = observed
        self._budget = TracingBudget(store, self._scope)
        self._groups: dict[str, Group] = {}  # by their digests
        self._digests: dict[Group, str] = {}  # of those that this run has stored

    def _difference(self, entry: Entry) -> str:
        reads = self._reads(entry)
        return self._observed.difference(reads, entry.built_in) if reads else "the cache's list of its files"

    def _restore(self, entry: Entry, spec: BuildSpec) -> Program | None:
        cached, reads = super()._restore(entry, spec), self._reads(entry)
        return (
            replace(cached, reads=self._observed.moved(reads, entry.built_in)) if cached and reads else None
        )

    def _hit(self, request: BuildRequest, key: Key, entry: Entry, cached: Program) -> Program:
        return cached

    def _build(self, request: BuildRequest, key: Key, why: str) -> Program:
        if not (request.must_trace or self._budget.allows(self._compiler_change(key))):
            program = request.build(False)
            self._budget.note(program.seconds, 0)
            self._last_seen.note(key.subject, key.view)
            return replace(
                program, cache=f"{why}, and not kept: the next run with this compiler will keep it"
            )
        program = request.build(True)
        reads = program.reads
        assert reads
        self._budget.note(program.seconds, 1 + sum(map(len, reads.groups)) + len(reads.nearby))
        if reads.doubt:
            return replace(program, cache=f"off: {reads.doubt}")
        nearby = tuple((os.fsencode(name), state) for name, state in reads.nearby)
        self._keep(request, key, program, groups=tuple(map(self._stored, reads.groups)), nearby=nearby)
        return replace(program, cache=why)

    def _compiler_change(self, key: Key) -> str:
        """Names the compiler as it is now, if the cache has missed because that is new or changed."""
        before, compiler = self._last_seen.inputs(key.subject), key.view.compiler
        if before is None or before.compiler != compiler:
            return digest_of(compiler)
        entry = next(iter(key.read("builds", list[Entry]) or ()), None)
        reads = entry and self._reads(entry)
        changed = self._observed.changed_in(reads.groups, entry.built_in) if entry and reads else ""
        return digest_of([ascii(changed), self._observed.state(changed)]) if changed else ""

    def _stored(self, group: Group) -> str:
        if group not in self._digests:
            rows = [(os.fsencode(name), state) for name, state in sorted(group)]
            digest = digest_of(rows)
            self._store.write("reads", digest, rows)
            self._digests[group] = digest
        return self._digests[group]

    def _reads(self, entry: Entry) -> Reads | None:
        for digest in entry.groups:
            if digest not in self._groups:
                rows = self._store.read("reads", digest, list[tuple[bytes, str]])
                if rows is None:
                    return None
                group = frozenset((os.fsdecode(name), state) for name, state in rows)
                self._groups[digest] = self._observed.shared(group)
        nearby = tuple((os.fsdecode(name), state) for name, state in entry.nearby)
        return Reads(tuple(self._groups[digest] for digest in entry.groups), nearby)
