"""Answers a build from the cache, where the project has vouched for all that it depends on."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec

from lanes.build.implementation import Implementation, Program, Recipe
from lanes.cache.depfiles import Dependencies, read_depfile
from lanes.cache.keys import Key
from lanes.cache.store import Store
from lanes.config import placeholders
from lanes.files import File, changed_since, digest_of
from lanes.hosts.base import Notify
from lanes.judge.finding import Finding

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


class _Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    program: str = ""
    refusal: tuple[str, str, str] | None = None  # its reason, symptom and log
    command: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    state: str = ""


class BuildCache:
    """For one implementation. `identity` is its digest, and `began` is when its files were first read."""

    def __init__(
        self, store: Store, implementation: Implementation, identity: str, began: int, notify: Notify
    ):
        self._store = store
        self._implementation = implementation
        self._began = began
        self._notify = notify
        tool, env = implementation.tool, implementation.environment
        self._has_depfile = "depfile" in placeholders.names_in(tool.build)
        self._dependencies = Dependencies(str(implementation.project.root))
        self._programs = [store.describe(path, "") for path in _named_programs(implementation)]
        self._obstacle = self._find_obstacle()
        self._variables = {
            f"${name}": digest_of(ascii(env[name])) for name in env if not _PASSING.fullmatch(name)
        }
        self._parts = {
            "the compiler": digest_of([identity, [file.digest for file in self._programs]]),
            "the command": digest_of([tool.build, tool.env, tool.refusal, tool.timeout]),
            "the environment": digest_of(sorted(map(ascii, self._variables.items()))),
        }

    def _find_obstacle(self) -> str:
        implementation = self._implementation
        if implementation.tool.inputs is None and not implementation.tool.packs:
            return "list the files that make it up under `inputs` ([] for none)"
        for name in _SEARCH_PATHS:
            if implementation.environment.get(name) or implementation.tool.env.get(name):
                return f"{name} is set, which can change a build unseen"
        for file in self._programs:
            if (name := os.path.basename(os.path.realpath(file.origin))) in _LAUNCHERS:
                return f"{name} is a wrapper that hides which compiler runs"
        known = {os.path.realpath(file.origin) for file in implementation.own_files}
        with open(implementation.executable, "rb") as stream:
            script = stream.read(2) == b"#!" and os.path.realpath(implementation.executable) not in known
        # A script that is handed the project's own files is their interpreter, and they are the compiler.
        if script and not implementation.named_paths(implementation.tool.build):
            return f"{implementation.executable} is a wrapper script; list it and what it runs under `inputs`"
        return ""

    def build(
        self, recipe: Recipe, folder: str, files: Sequence[File], uses: Sequence[File] | None, seal: str
    ) -> Program:
        """`files` are the case's own. `uses` is the suite's, if it has said, and `seal` is their digest."""
        implementation = self._implementation
        obstacle = self._obstacle
        if not obstacle and uses is None and not self._has_depfile:
            obstacle = "list what a suite's cases include or import under `uses` ([] for nothing)"
        if obstacle:
            self._notify(f"The builds of [{implementation.name}] are not cached: {obstacle}.")
            return msgspec.structs.replace(implementation.build(recipe, folder), cache=f"off: {obstacle}")
        root = str(implementation.project.root)
        subject = (implementation.name, root, implementation.target.triple, recipe.source.path, recipe.flags)
        own = {"the source": (recipe.sources, [file.digest for file in files]), "a directive": recipe.extra}
        key = Key(self._store, subject, {**self._parts, **own, "a file in `uses`": seal}, self._variables)
        entry = self._store.read("builds", key.digest, _Entry)
        if entry and (program := self._restore(entry, recipe)):
            return program
        why = (
            "miss: changed a file in the depfile" if entry and not self._current(entry) else key.why_missed()
        )
        program = implementation.build(recipe, folder)
        # What was edited meanwhile may be in the program, and is not in the key.
        if not changed_since(
            self._began, [*files, *(uses or ()), *implementation.own_files, *self._programs]
        ):
            self._keep(key, program, folder)
        return msgspec.structs.replace(program, cache=why)

    def _current(self, entry: _Entry) -> bool:
        return not self._has_depfile or entry.state == self._dependencies.state(entry.read, entry.command)

    def _restore(self, entry: _Entry, recipe: Recipe) -> Program | None:
        if not self._current(entry):
            return None
        if entry.refusal:
            reason, symptom, log = entry.refusal
            refusal = Finding("refused", reason, symptom, (reason,), log=log)
            return Program(self._implementation, recipe, None, refusal, entry.command, cache="hit")
        artifact = self._store.file(entry.program, self._implementation.output_name)
        if artifact is None:
            return None
        return Program(self._implementation, recipe, artifact, None, entry.command, cache="hit")

    def _keep(self, key: Key, program: Program, folder: str) -> None:
        entry = _Entry(command=program.command)
        if self._has_depfile:
            depfile = Path(self._implementation.depfile(folder))
            listed = read_depfile(os.fsdecode(depfile.read_bytes())) if depfile.is_file() else []
            read = tuple(path for path in listed if not path.startswith(f"{folder}/"))
            root = self._implementation.project.root
            given = program.recipe.sources
            if not read or any(_young(root / path, self._began) for path in read if path not in given):
                return
            entry = _Entry(
                command=entry.command, read=read, state=self._dependencies.state(read, entry.command)
            )
        if program.artifact:
            self._store.keep(program.artifact)
            entry = msgspec.structs.replace(entry, program=program.artifact.digest)
        elif (failure := program.failure) and failure.verdict == "refused":
            entry = msgspec.structs.replace(entry, refusal=(failure.reason, failure.symptom, failure.log))
        else:
            return  # a compiler's crash may be chance
        self._store.write("builds", key.digest, entry)
        key.remember()


def _young(path: Path, began: int) -> bool:
    return not path.is_file() or path.stat().st_ctime_ns >= began


def _named_programs(implementation: Implementation) -> list[str]:
    """Every program or file outside the project that the command names, as `env cc` and `sh -c "cc"` do."""
    words = [*implementation.static_words, *implementation.variables(implementation.build_values).values()]
    names = dict.fromkeys([*words, *(name for word in words for name in re.findall(r"[\w./+-]+", word))])
    path = implementation.environment["PATH"]
    found = (
        name if name.startswith("/") else None if "/" in name else shutil.which(name, path=path)
        for name in names
    )
    return [
        name for name in dict.fromkeys([implementation.executable, *found]) if name and os.path.isfile(name)
    ]
