"""Answers a build from the cache, where the project has declared all that it depends on."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lanes.build.binary_format import is_script
from lanes.build.cache.depfiles import Dependencies, read_depfile
from lanes.build.cache.keys import Audit, Key
from lanes.build.cache.pending import Write
from lanes.build.cache.store import Store
from lanes.build.failures import build_failure
from lanes.build.input_watcher import InputWatcher
from lanes.build.toolchain import BuildSpec, Program, Toolchain
from lanes.config import placeholders
from lanes.core.files import File, digest_of, tree_digest
from lanes.core.folders import home
from lanes.core.observation import Ending, Observation, Output
from lanes.core.terminal_text import Notify
from lanes.judge.finding import Log
from lanes.judge.signature import signature, without_noise

# These point a compiler at folders whose content no key covers.
_SEARCH_PATHS = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "OBJC_INCLUDE_PATH", "INCLUDE", "SDKROOT"),
    *("LIBRARY_PATH", "LIB", "LD_RUN_PATH", "LD_PRELOAD", "DYLD_INSERT_LIBRARIES", "COMPILER_PATH"),
    *(
        "GCC_EXEC_PREFIX",
        "CCC_OVERRIDE_OPTIONS",
        "CLANG_CONFIG_FILE_SYSTEM_DIR",
        "CLANG_CONFIG_FILE_USER_DIR",
    ),
    *("ZIG_LIB_DIR", "ZIG_LIBC"),
)
# Every other variable is part of the key, but for these, which differ from one shell or CI job to the next.
_PASSING = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|DISPLAY|WINDOWID|HOSTNAME|TMPDIR|INVOCATION_ID|JOURNAL_STREAM|STY|CI"
    r"|(LANES|SSH|XDG|DBUS|GPG|DOCKER|TERM|COLORTERM|TMUX|ITERM|VSCODE|KITTY|PYTEST|DASK)(_.*)?"
    r"|(GITHUB|RUNNER|ACTIONS|CI|BUILDKITE|CIRCLE|JENKINS)_.*"
)
_LAUNCHERS = {"ccache", "sccache", "buildcache", "distcc", "icecc"}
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
    uses: str | None  # a digest of the files that the suite's cases use, if it has declared them
    files: Sequence[File]  # the case's own
    folder: str
    build: Callable[[], Program]  # afresh, in `folder`
    behave_alike: Callable[[Program, Program], bool]  # a cached program, and a fresh one with other bytes
    defer: Callable[[Write], None]  # takes what is to be stored, if all goes well with the cell


class BuildCache:
    """For one toolchain, whose digest is `identity`. If it is `write_only`, no build is an earlier run's."""

    def __init__(
        self,
        store: Store,
        toolchain: Toolchain,
        identity: str,
        watcher: InputWatcher,
        notify: Notify,
        *,
        write_only: bool,
        fresh_builds: FreshBuilds,
    ) -> None:
        self._fresh_builds = fresh_builds
        self._store = store
        self._toolchain = toolchain
        self._notify = notify
        self._write_only = write_only
        tool, env, root = toolchain.tool, toolchain.environment, str(toolchain.project.root)
        self._has_depfile = "depfile" in placeholders.names_in(tool.build_words)
        self._dependencies = Dependencies(root, watcher)
        self._obstacle = self._find_obstacle()
        self._variables = {
            f"${name}": digest_of(ascii(env[name])) for name in env if not _PASSING.fullmatch(name)
        }
        programs = [(os.fsencode(os.path.realpath(file.origin)), file.digest) for file in toolchain.programs]
        self._parts = {
            "the compiler": digest_of([identity, programs]),
            "the command": digest_of(
                [tool.build, tool.env, tool.refusal, tool.crash, tool.timeout, tool.outputs, tool.run[:1]]
            ),
            "the environment": digest_of(sorted(map(ascii, self._variables.items()))),
        }
        self.audit = Audit(store, ("builds", root, toolchain.name, identity))

    def _find_obstacle(self) -> str:
        toolchain = self._toolchain
        if toolchain.why_undeclared:
            return toolchain.why_undeclared
        for name in _SEARCH_PATHS:
            if toolchain.environment.get(name) or toolchain.tool.env.get(name):
                return f"{name} is set, which can change a build without the cache noticing"
        for file in toolchain.programs:
            if (name := os.path.basename(os.path.realpath(file.origin))) in _LAUNCHERS:
                return f"{name} is a wrapper that hides which compiler runs"
        local = (pack for pack in toolchain.build_packs if not pack.root.is_relative_to(home()))
        declared = (*toolchain.inputs, *(file for pack in local for file in pack.files))
        known = {os.path.realpath(file.origin) for file in declared}
        for path in toolchain.executables:
            script = is_script(path) and os.path.realpath(path) not in known
            # A script that is handed the project's own files is their interpreter, and they are the compiler.
            if script and not toolchain.named_paths(toolchain.tool.build_words):
                return f"{path} is a wrapper script; list it and what it runs under `inputs`"
        return ""

    def build(self, request: BuildRequest) -> Program:
        obstacle = self._obstacle
        if not obstacle and request.uses is None and not self._has_depfile:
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
        kind = ("log only",) if spec.log_only else ()
        own = {
            "the source": (
                spec.sources,
                [(file.path, file.digest, file.executable) for file in request.files],
            ),
            "a directive": spec.extra,
            "a file in `uses`": request.uses,
        }
        return Key(self.audit, (*subject, *kind), self._parts | own, self._variables)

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
