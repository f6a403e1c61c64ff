"""A compiler, oracle or engine, made ready for one target."""

import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import msgspec

from lanes.build.workshop import Workshop
from lanes.config import placeholders
from lanes.config.patterns import compile_pattern
from lanes.config.project import Project
from lanes.config.schema import Tool
from lanes.discover.case import project_files, relative_path
from lanes.errors import HarnessError, UsageError
from lanes.files import File, describe
from lanes.judge.finding import Finding
from lanes.judge.signature import diagnostic
from lanes.observation import SUCCESS, Observation, Output
from lanes.packs import Pack, load_pack
from lanes.targets import Target
from lanes.zig import zig_path

# The first build for a target may compile its C library, which is no fault of the case.
_FIRST_BUILD_SECONDS = 1200
_BUILD_SECONDS = 300
_PATIENCE_SECONDS = 8
_LOG_BYTES = 8000


class Recipe(msgspec.Struct, frozen=True):
    """What to build: `flags` are the mode's, and `extra` is what the case's directives add."""

    source: File
    sources: tuple[str, ...]
    flags: tuple[str, ...] = ()
    extra: tuple[str, ...] = ()


class Program(msgspec.Struct, frozen=True):
    """A recipe and what came of it. There is no artifact where the implementation runs from source."""

    implementation: "Implementation"
    recipe: Recipe
    artifact: File | None = None
    failure: Finding | None = None
    command: tuple[str, ...] = ()
    seconds: float = 0.0


class Implementation:
    def __init__(self, name: str, tool: Tool, project: Project, target: Target, workshop: Workshop) -> None:
        """`name` is its table: `compiler`, `oracle` or `engines.NAME`."""
        self.name = name
        self.tool = tool
        self.project = project
        self.target = target
        self.workshop = workshop
        self.build_packs = self._packs(workshop.machine) if tool.build else ()
        self.run_packs = self._packs(target) if tool.run else ()
        self._values = self.values({pack.name: str(pack.root) for pack in self.build_packs})
        self._environment = workshop.environment(
            [str(pack.root / folder) for pack in self.build_packs for folder in pack.path]
        )
        self._built: set[tuple[str, ...]] = set()
        self._first_build = threading.Lock()

    def _packs(self, machine: Target) -> tuple[Pack, ...]:
        return tuple(
            load_pack(
                name,
                machine=machine,
                target=self.target,
                project=self.project.root,
                notify=self.workshop.notify,
            )
            for name in self.tool.packs
        )

    def values(self, pack_roots: dict[str, str]) -> dict[str, str | Sequence[str]]:
        """The placeholders that are the same for every case."""
        packs = {f"pack:{name}": root for name, root in pack_roots.items()}
        return {"target": self.target.triple, "zig": str(zig_path()), **packs}

    def command(self, words: tuple[str, ...], recipe: Recipe, values: placeholders.Values) -> tuple[str, ...]:
        """Fills `build` or `run`. A directive's arguments follow `{flags}`, or else precede the source."""
        tool = self.tool
        if recipe.extra and "{flags}" not in tool.build + tool.run and words == (tool.build or tool.run):
            at = next((at for at, word in enumerate(words) if "{source}" in word), len(words))
            words = (*words[:at], "{flags}", *words[at:])
            return placeholders.expand(words, {**values, "flags": recipe.extra})
        return placeholders.expand(words, {**values, "flags": recipe.flags + recipe.extra})

    def variables(self, values: placeholders.Values) -> dict[str, str]:
        """The tool's `env`, less what needs a case where there is none, as in the version command."""
        return {
            name: placeholders.fill(value, values)
            for name, value in self.tool.env.items()
            if placeholders.names_in((value,)) <= values.keys()
        }

    def named_files(self, words: Sequence[str]) -> tuple[File, ...]:
        """The project's files that a command names, such as an interpreter or a build script."""
        paths = (os.path.normpath(self.project.root / word) for word in words if not os.path.isabs(word))
        return tuple(
            describe(path, relative_path(self.project, path)) for path in paths if os.path.isfile(path)
        )

    @cached_property
    def uses(self) -> tuple[File, ...]:
        """What is shipped with it."""
        listed = project_files(self.project, self.tool.uses, f"{self.name}.uses")
        return tuple(dict.fromkeys(listed + self.named_files(self.tool.run)))

    @cached_property
    def executable(self) -> str:
        """The path of the program that builds."""
        values = {**self._values, "source": "", "output": "", "tmp": "", "flags": ()}
        name = next(iter(placeholders.expand(self.tool.build, values)), "")
        path = (self._environment | self.variables(self._values))["PATH"]
        found = shutil.which(self.project.root / name if "/" in name else name, path=path)
        if found is None:
            raise UsageError(
                f"{self.project.where(f'{self.name}.build')} starts with '{name}', "
                "which is missing or not executable.",
                "Build or install it, or correct the command. It is an argument list, not shell text.",
            )
        return str(found)

    def ask_version(self) -> Observation:
        """Runs the version command on this machine."""
        argv = placeholders.expand(self.tool.version, self._values)
        env = self._environment | self.variables(self._values)
        return self.workshop.run(argv, self.project.root, env, _BUILD_SECONDS)

    def build(self, recipe: Recipe, folder: str) -> Program:
        """Builds in `folder`, which it makes. The artifact lasts as long as that does."""
        if not self.tool.build:
            return Program(self, recipe)
        name = f"program{self.target.suffix}"
        output = f"{folder}/{name}"
        os.makedirs(f"{folder}/tmp")
        values = {**self._values, "source": recipe.sources, "output": output, "tmp": f"{folder}/tmp"}
        argv = self.command(self.tool.build, recipe, values)
        # zig's local cache can answer with old code after a header changes, so each build has its own.
        env = self._environment | {"ZIG_LOCAL_CACHE_DIR": f"{folder}/zig"} | self.variables(values)
        with self._turn(recipe.flags) as timeout:
            seen = self.workshop.run(argv, self.project.root, env, timeout)
        if seen.ending == SUCCESS and os.path.isfile(output):
            artifact = msgspec.structs.replace(describe(output, name), executable=True)
            return Program(self, recipe, artifact, None, argv, seen.seconds)
        return Program(self, recipe, None, self._failure(seen, folder), argv, seen.seconds)

    @contextmanager
    def _turn(self, flags: tuple[str, ...]) -> Iterator[float]:
        """Lets the first build of a mode go alone, since parallel first builds race in zig's cache."""
        with self._first_build:
            if flags not in self._built:
                slow = (
                    f"Still on the first build for {self.target.triple}: it may be compiling the C library."
                )
                timer = threading.Timer(_PATIENCE_SECONDS, self.workshop.notify, [slow])
                timer.start()
                try:
                    yield self.tool.timeout or _FIRST_BUILD_SECONDS
                finally:
                    timer.cancel()
                    self._built.add(flags)
                return
        yield self.tool.timeout or _BUILD_SECONDS

    def _failure(self, seen: Observation, folder: str) -> Finding:
        said = (seen.stderr.read(0, 1 << 20) + seen.stdout.read(0, 1 << 20)).replace(
            os.fsencode(folder), b"{build}"
        )
        log = said[:_LOG_BYTES].decode(errors="replace")
        if seen.ending.kind == "not-started" or b"No space left on device" in said:
            raise HarnessError(
                f"The {self.name} could not work: {seen.ending}. {log}".strip(), "Mend that and run again."
            )
        if self.tool.refusal and seen.ending.kind == "exit" and seen.ending.code:
            pattern = compile_pattern(self.tool.refusal.encode(), "refusal")
            if match := pattern.search(said):
                line = said[match.start() :].splitlines()[0].decode(errors="replace")[:300]
                return Finding("refused", line, match[0].decode(errors="replace"), (line,), log=log)
        how = "exited 0 but wrote no {output}" if seen.ending == SUCCESS else f"ended with {seen.ending}"
        facts = (how, diagnostic(Output(said))) if seen.ending.kind != "timeout" else (how,)
        return Finding("build-failed", f"the {self.name} {how}", how, facts, log=log)
