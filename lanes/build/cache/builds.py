"""Answers a build from the cache. A subclass knows which files a build depends on."""

import os
import platform
from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum
from functools import partial

import msgspec
from msgspec.structs import replace

from lanes.build.cache.entries import Entry, entry_for, restore
from lanes.build.cache.keys import Audit, Key
from lanes.build.cache.last_seen import LastSeen
from lanes.build.cache.pending import Write
from lanes.build.store import Store
from lanes.build.toolchain import BuildSpec, Program, Toolchain
from lanes.core.inputs import BUILD_CACHE, Inputs

# For one key, as for work trees on several branches.
_MOST_ENTRIES = 4


class FreshBuilds(dict[str, Entry]):
    """What the lanes of one command have built, by key. Another of its lanes may use them, even if live."""


class Reuse(Enum):
    """Where a cached program may have been built."""

    ANYWHERE = "anywhere"  # for whoever builds it again before reporting its failure
    SAME_FOLDER = "in a project at this path"
    HERE = "in this project on this machine"


class BuildRequest(msgspec.Struct, frozen=True):
    spec: BuildSpec
    inputs: Inputs
    declares_uses: bool  # the suite has listed the files that its cases use
    must_trace: bool  # even where the cache does not gain by it
    folder: str
    reuse: Reuse
    build: Callable[[bool], Program]  # afresh, in `folder`, and traced or not
    behave_alike: Callable[[Program, Program], bool]  # a cached program, and a fresh one with other bytes
    defer: Callable[[Write], None]  # takes what is to be stored, if all goes well with the cell


class BuildCache(ABC):
    """For one toolchain. With `fresh_builds`, no build is an earlier run's."""

    audit: Audit | None = None

    def __init__(self, store: Store, toolchain: Toolchain, fresh_builds: FreshBuilds | None) -> None:
        self._store = store
        self._toolchain = toolchain
        self._fresh_builds = fresh_builds
        self._root = str(toolchain.project.root)
        self._scope = (toolchain.name, toolchain.target.triple, self._root)
        self._last_seen = LastSeen(store, self._scope, BUILD_CACHE)

    def close(self) -> None:
        self._last_seen.save()

    @abstractmethod
    def _difference(self, entry: Entry) -> str:
        """Which of the files that it depends on has changed, if any."""

    @abstractmethod
    def _build(self, request: BuildRequest, key: Key, why: str) -> Program:
        """Builds afresh, and keeps the program if it can. `why` is why the cache had none."""

    @abstractmethod
    def _hit(self, request: BuildRequest, key: Key, entry: Entry, cached: Program) -> Program: ...

    def build(self, request: BuildRequest) -> Program:
        key = self._key(request)
        if self._fresh_builds is not None:
            entry = self._fresh_builds.get(key.digest)
            shared = entry and not self._difference(entry) and self._restore(entry, request.spec)
            if shared:
                return replace(shared, cache="shared: built earlier by this command")
            return self._build(request, key, "off: --live")
        why = ""
        for entry in sorted(key.read("builds", list[Entry]) or (), key=self._distance):
            problem = self._why_unfit(entry, request.reuse)
            cached = None if problem else self._restore(entry, request.spec)
            if cached:
                return self._hit(request, key, entry, cached)
            why = why or problem
        return self._build(request, key, why or key.why_missed())

    def _key(self, request: BuildRequest) -> Key:
        toolchain, spec = self._toolchain, request.spec
        # The case's other sources lie in the same folder, wherever that is.
        folder = os.path.dirname(spec.source.origin)
        sources = [path.removeprefix(folder) for path in spec.sources]
        subject = (toolchain.name, toolchain.target.triple, spec.source.path, spec.flags, sources)
        return Key(
            self._store,
            (*subject, spec.log_only, type(self).__name__),
            request.inputs,
            self._last_seen,
            self.audit,
        )

    def _distance(self, entry: Entry) -> tuple[bool, bool]:
        return entry.built_in != self._root, entry.machine != platform.node()

    def _why_unfit(self, entry: Entry, reuse: Reuse) -> str:
        other_folder, other_machine = self._distance(entry)
        if other_folder and entry.stays:
            return "miss: the cached program holds a path that may belong to the checkout that built it"
        if (other_folder and reuse != Reuse.ANYWHERE) or (other_machine and reuse == Reuse.HERE):
            return "miss: the cached program was built elsewhere"
        changed = self._difference(entry)
        return f"miss: changed {changed}" if changed else ""

    def _restore(self, entry: Entry, spec: BuildSpec) -> Program | None:
        toolchain = self._toolchain
        cached = restore(entry, self._store, toolchain, spec)
        if cached:
            toolchain.build_machine.show_command(
                f"{toolchain.name} for {toolchain.target.triple}, cached", cached.command
            )
        return cached

    def _keep(self, request: BuildRequest, key: Key, program: Program, **dependencies: object) -> None:
        entry = entry_for(program, self._store)
        if entry:
            request.defer(partial(self._write, key, replace(entry, **dependencies)))

    def _write(self, key: Key, entry: Entry) -> None:
        def state(one: Entry) -> object:
            return one.root, one.groups, one.nearby, one.state

        others = [one for one in key.read("builds", list[Entry]) or () if state(one) != state(entry)]
        key.write("builds", [entry, *others][:_MOST_ENTRIES])
        if self._fresh_builds is not None:
            self._fresh_builds[key.digest] = entry
