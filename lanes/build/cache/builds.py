"""Answers a build from the cache, where the project has declared all that it depends on."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lanes.build.cache.depfiles import Dependencies, read_depfile
from lanes.build.cache.keys import Audit, Key
from lanes.build.cache.pending import Write
from lanes.build.cache.store import Store
from lanes.build.failures import build_failure, crashed_but_succeeded
from lanes.build.input_watcher import InputWatcher
from lanes.build.toolchain import BuildSpec, Program, Toolchain
from lanes.config import placeholders
from lanes.core.files import tree_digest
from lanes.core.inputs import BUILD_CACHE, Inputs
from lanes.core.observation import Ending, Observation, Output
from lanes.core.terminal_text import Notify
from lanes.judge.finding import Log
from lanes.judge.signature import signature, without_noise

_LARGEST_LOG = 1 << 20


class _Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    program: str = ""  # its digest; none for a refusal or a folder
    log: bytes = b""
    command: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    state: str = ""
    status: int = 0  # of a `log_only` build
    files: tuple[tuple[str, str, bool], ...] = ()  # the others: each one's path, digest and executable bit
    unshipped: tuple[str, ...] = ()


class FreshBuilds(dict[str, _Entry]):
    """What the lanes of one command have built, by key. Another of its lanes may use them, even if live."""


class BuildRequest(msgspec.Struct, frozen=True):
    spec: BuildSpec
    inputs: Inputs
    declares_uses: bool  # the suite has listed the files that its cases use
    folder: str
    build: Callable[[], Program]  # afresh, in `folder`
    behave_alike: Callable[[Program, Program], bool]  # a cached program, and a fresh one with other bytes
    defer: Callable[[Write], None]  # takes what is to be stored, if all goes well with the cell


class BuildCache:
    """For one toolchain, whose digest is `identity`. If it is `write_only`, no build is an earlier run's.

    `undeclared` says why its record may miss a file, if it may. Nothing is cached then.
    """

    def __init__(
        self,
        store: Store,
        toolchain: Toolchain,
        identity: str,
        watcher: InputWatcher,
        notify: Notify,
        *,
        undeclared: str,
        write_only: bool,
        fresh_builds: FreshBuilds,
    ) -> None:
        self._fresh_builds = fresh_builds
        self._store = store
        self._toolchain = toolchain
        self._notify = notify
        self._write_only = write_only
        tool, root = toolchain.tool, str(toolchain.project.root)
        self._has_depfile = "depfile" in placeholders.names_in(tool.build_words)
        self._dependencies = Dependencies(root, watcher)
        self._obstacle = undeclared
        self.audit = Audit(store, ("builds", root, toolchain.name, identity))

    def build(self, request: BuildRequest) -> Program:
        obstacle = self._obstacle
        if not obstacle and not request.declares_uses and not self._has_depfile:
            obstacle = "list what the sources include or import under `uses` ([] for nothing)"
        if obstacle:
            self._notify(f"The builds of [{self._toolchain.name}] are not cached: {obstacle}.")
            return replace(request.build(), cache=f"off: {obstacle}")
        key = self._key(request)
        if self._write_only:
            entry = self._fresh_builds.get(key.digest())
            if entry and self._is_current(entry) and (shared := self._restore(entry, request.spec)):
                return replace(shared, cache="shared: built earlier by this command")
            return self._fresh(request, key, "off: --live")
        entry = key.read("builds", _Entry)
        if entry and not self._is_current(entry):
            return self._fresh(request, key, "miss: changed a file in the depfile")
        if not (entry and (cached := self._restore(entry, request.spec))):
            return self._fresh(request, key, key.why_missed())
        with self.audit.hit() as afresh:
            if not afresh:
                toolchain = self._toolchain
                toolchain.build_machine.trace(
                    f"{toolchain.name} for {toolchain.target.triple}, cached", cached.command
                )
                return cached
            if self.audit.failed:
                return self._fresh(request, key, "miss: dropped after a failed audit")
            fresh = replace(request.build(), cache="audited")
            if not self._is_stored(fresh, cached):
                self._keep(request, key, fresh)
            if not fresh.interference and not _same(cached, fresh, request):
                self.audit.fail()
                self._notify(
                    f"A fresh build of {request.spec.source.path} behaves differently from the cached one, "
                    f"so `inputs` of [{self._toolchain.name}] is incomplete, or `uses` of its suite is. "
                    "Add the missing files. This run takes no more of its builds from the cache."
                )
            return fresh

    def _key(self, request: BuildRequest) -> Key:
        toolchain, spec = self._toolchain, request.spec
        root = str(toolchain.project.root)
        subject = (toolchain.name, root, toolchain.target.triple, spec.source.path, spec.flags)
        return Key(self.audit, (*subject, spec.sources, spec.log_only), request.inputs, BUILD_CACHE)

    def _is_current(self, entry: _Entry) -> bool:
        return not self._has_depfile or entry.state == self._dependencies.state(entry.read, entry.command)

    def _restore(self, entry: _Entry, spec: BuildSpec) -> Program | None:
        toolchain = self._toolchain
        program = Program(toolchain, spec, command=entry.command, cache="hit", log=entry.log)
        if spec.log_only:
            return replace(program, status=entry.status)
        if not (entry.program or entry.files):
            seen = Observation(Output(), Output(entry.log), Ending("exit", 1))
            return replace(program, failure=build_failure(toolchain.name, toolchain.tool, seen, "{build}"))
        if crashed_but_succeeded(toolchain.name, toolchain.tool, spec.sources, entry.log):
            return None  # it was stored under another `crash` pattern, or by an earlier release
        artifact = self._store.file(entry.program, toolchain.output_name) if entry.program else None
        files = tuple(
            replace(file, executable=executable)
            for path, digest, executable in entry.files
            if (file := self._store.file(digest, path))
        )
        if len(files) < len(entry.files) or (entry.program and not artifact):
            return None
        return replace(program, artifact=artifact, files=files, unshipped=entry.unshipped)

    def _fresh(self, request: BuildRequest, key: Key, why: str) -> Program:
        self._keep(request, key, program := request.build())
        return replace(program, cache=why)

    def _is_stored(self, fresh: Program, cached: Program) -> bool:
        """Whether the entry already says all that this build would put there."""
        same = (fresh.log, fresh.status, fresh.unshipped) == (cached.log, cached.status, cached.unshipped)
        same &= bool(fresh.all_files) and tree_digest(fresh.all_files) == tree_digest(cached.all_files)
        return same and not self._has_depfile

    def _keep(self, request: BuildRequest, key: Key, program: Program) -> None:
        if entry := self._entry_for(program, request.folder):
            request.defer(partial(key.write, "builds", entry))
            if self._write_only:
                request.defer(partial(self._fresh_builds.__setitem__, key.digest(), entry))

    def _entry_for(self, program: Program, folder: str) -> _Entry | None:
        """None for what may be chance, such as a compiler's crash."""
        failure = program.failure
        entry = _Entry(log=program.log, command=program.command, status=program.status)
        if (
            program.interference
            or len(program.log) > _LARGEST_LOG
            or (failure and failure.verdict != "refused")
        ):
            return None
        if self._has_depfile:
            depfile = Path(self._toolchain.depfile(folder))
            listed = read_depfile(os.fsdecode(depfile.read_bytes())) if depfile.is_file() else []
            read = tuple(path for path in listed if not path.startswith(f"{folder}/"))
            entry = replace(entry, read=read, state=self._dependencies.state(read, entry.command))
            # A file that was saved meanwhile may be in the program, and not in the state.
            if not read or self._dependencies.any_recent({*read} - {*program.spec.sources}):
                return None
        for file in program.all_files:
            self._store.keep(file)
        return replace(
            entry,
            program=program.artifact.digest if program.artifact else "",
            files=tuple((file.path, file.digest, file.executable) for file in program.files),
            unshipped=program.unshipped,
        )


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
