"""Caches builds by the files that the project declares, for a machine that cannot trace them."""

import os
from pathlib import Path

from msgspec.structs import replace

from lanes.build.cache.builds import BuildCache, BuildRequest, FreshBuilds
from lanes.build.cache.depfiles import Dependencies, read_depfile
from lanes.build.cache.entries import Entry
from lanes.build.cache.keys import Audit, Key
from lanes.build.input_watcher import InputWatcher
from lanes.build.store import Store
from lanes.build.toolchain import Program, Toolchain
from lanes.config import placeholders
from lanes.core.files import tree_digest
from lanes.core.observation import Output
from lanes.judge.finding import Log
from lanes.judge.signature import signature, without_noise


class DeclaredBuilds(BuildCache):
    """`identity` is the toolchain's digest. Nothing is cached if its record may miss an `undeclared` file."""

    audit: Audit

    def __init__(
        self,
        store: Store,
        toolchain: Toolchain,
        fresh_builds: FreshBuilds | None,
        watcher: InputWatcher,
        *,
        identity: str,
        undeclared: str,
    ) -> None:
        super().__init__(store, toolchain, fresh_builds)
        self._notify = toolchain.build_machine.notify
        self._has_depfile = "depfile" in placeholders.names_in(toolchain.tool.build_words)
        self._dependencies = Dependencies(self._root, watcher)
        self._obstacle = undeclared
        self.audit = Audit(store, ("builds", toolchain.name, identity))

    def build(self, request: BuildRequest) -> Program:
        obstacle = self._obstacle
        if not obstacle and not request.declares_uses and not self._has_depfile:
            obstacle = "list what the sources include or import under `uses` ([] for nothing)"
        if not obstacle:
            return super().build(request)
        reason = f"builds cannot be traced here, so {obstacle}"
        self._notify(f"The builds of [{self._toolchain.name}] are not cached: {reason}.")
        return replace(request.build(False), cache=f"off: {reason}")

    def _difference(self, entry: Entry) -> str:
        if not self._has_depfile:
            return ""
        if entry.built_in != self._root:  # its paths lead into the other checkout
            return "the project's folder"
        state = self._dependencies.state(entry.listed, [os.fsdecode(word) for word in entry.command])
        return "" if entry.state == state else "a file in the depfile"

    def _build(self, request: BuildRequest, key: Key, why: str) -> Program:
        program = request.build(False)
        self._keep_with_depfile(request, key, program)
        return replace(program, cache=why)

    def _hit(self, request: BuildRequest, key: Key, entry: Entry, cached: Program) -> Program:
        with self.audit.hit() as afresh:
            if not afresh:
                return cached
            if self.audit.failed:
                return self._build(request, key, "miss: dropped after a failed audit")
            fresh = self._build(request, key, "audited")
            # One from another checkout may differ by its paths alone.
            if not (fresh.interference or entry.built_in != self._root or _same(cached, fresh, request)):
                self.audit.fail()
                self._notify(
                    f"A fresh build of {request.spec.source.path} behaves differently from the cached one, "
                    f"so `inputs` of [{self._toolchain.name}] is incomplete, or `uses` of its suite is. "
                    "Add the missing files. This run takes no more of its builds from the cache."
                )
            return fresh

    def _keep_with_depfile(self, request: BuildRequest, key: Key, program: Program) -> None:
        if not self._has_depfile:
            self._keep(request, key, program)
            return
        depfile = Path(self._toolchain.depfile(request.folder))
        paths = read_depfile(os.fsdecode(depfile.read_bytes())) if depfile.is_file() else []
        listed = tuple(path for path in paths if not path.startswith(f"{request.folder}/"))
        state = self._dependencies.state(listed, program.command)
        # A file that was saved meanwhile may be in the program, and not in the state.
        if listed and not self._dependencies.any_recent({*listed} - {*program.spec.sources}):
            self._keep(request, key, program, listed=listed, state=state)


def _same(cached: Program, fresh: Program, request: BuildRequest) -> bool:
    """Many compilers put a path or a time in their output, so other bytes alone prove nothing."""
    if request.spec.log_only:
        old, new = (without_noise(Log(Output(one.log)), {}) for one in (cached, fresh))
        return not fresh.failure and (cached.status, old) == (fresh.status, new)
    if cached.all_files and fresh.all_files:
        return tree_digest(cached.all_files) == tree_digest(fresh.all_files) or request.behave_alike(
            cached, fresh
        )
    if cached.failure and fresh.failure:
        return signature(cached.failure, {}) == signature(fresh.failure, {})
    return False
