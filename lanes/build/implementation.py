"""A compiler, oracle or engine, made ready for one target."""

import os
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import msgspec

from lanes.build.failures import build_failure
from lanes.build.misfit import misfit
from lanes.build.workshop import Workshop
from lanes.config import placeholders
from lanes.config.project import Project
from lanes.config.schema import Tool
from lanes.discover.case import project_paths, relative_path
from lanes.errors import UsageError
from lanes.files import File, describe
from lanes.folders import home
from lanes.judge.finding import Finding
from lanes.observation import SUCCESS, Observation
from lanes.packs import Pack, load_pack
from lanes.targets import Target
from lanes.zig import zig_path

_BUILD_SECONDS = 300
# The first build for a target may compile its C library, which is no fault of the case.
_FIRST_BUILD_SECONDS = 1200
_PATIENCE_SECONDS = 8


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
    cache: str = ""  # "hit", or why not


class Implementation:
    def __init__(self, name: str, tool: Tool, project: Project, target: Target, workshop: Workshop) -> None:
        """`name` is its table: `compiler`, `oracle` or `engines.NAME`."""
        self.name = name
        self.tool = tool
        self.project = project
        self.target = target
        self.workshop = workshop
        self.output_name = f"program{target.suffix}"
        self.build_packs = self._packs(workshop.machine) if tool.build else ()
        self.run_packs = self._packs(target) if tool.run else ()
        self.build_values = self.values({pack.name: str(pack.root) for pack in self.build_packs})
        self.environment = workshop.environment(
            [str(pack.root / folder) for pack in self.build_packs for folder in pack.path]
        )
        self.executable = self._find_executable() if tool.build else ""
        self._built: set[tuple[str, ...]] = set()
        self._first_build = threading.Lock()

    def _packs(self, machine: Target) -> tuple[Pack, ...]:
        root, notify = self.project.root, self.workshop.notify
        return tuple(
            load_pack(name, machine=machine, target=self.target, project=root, notify=notify)
            for name in self.tool.packs
        )

    def values(self, pack_roots: dict[str, str]) -> dict[str, str | Sequence[str]]:
        """The placeholders that are the same for every case."""
        packs = {f"pack:{name}": root for name, root in pack_roots.items()}
        return {"target": self.target.triple, "zig": str(zig_path()), "python": sys.executable, **packs}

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

    @property
    def static_words(self) -> tuple[str, ...]:
        """The build command with the flags of every mode, and nothing where a case's paths go."""
        blanks = dict.fromkeys(("source", "output", "tmp", "depfile"), "")
        flags = [flag for mode in self.tool.modes.values() for flag in mode]
        return placeholders.expand(self.tool.build, {**self.build_values, **blanks, "flags": flags})

    def _find_executable(self) -> str:
        name = next(iter(self.static_words), "")
        path = (self.environment | self.variables(self.build_values))["PATH"]
        found = shutil.which(self.project.root / name if "/" in name else name, path=path)
        if found is None:
            raise UsageError(
                f"{self.project.where(f'{self.name}.build')} starts with '{name}', "
                "which is missing or not executable.",
                "Build or install it, or correct the command. It is an argument list, not shell text.",
            )
        return os.path.normpath(found)

    def named_paths(self, words: Sequence[str]) -> list[str]:
        """The project's files that a command names, such as an interpreter or a build script."""
        root = self.project.root
        paths = (
            os.path.normpath(root / word) for word in words if word[:1] != "/" or word.startswith(f"{root}/")
        )
        return list(filter(os.path.isfile, paths))

    def _describe(self, paths: Sequence[str]) -> tuple[File, ...]:
        return tuple(
            self.workshop.describe(path, relative_path(self.project, path)) for path in sorted(set(paths))
        )

    @cached_property
    def uses(self) -> tuple[File, ...]:
        """What is shipped with it."""
        listed = project_paths(self.project, self.tool.uses, f"{self.name}.uses")
        return self._describe(listed + self.named_paths([word for word in self.tool.run if word[:1] != "/"]))

    def input_paths(self) -> list[str]:
        named = self.named_paths(self.static_words) + self.named_paths(self.tool.run)
        return project_paths(self.project, self.tool.inputs, f"{self.name}.inputs") + named

    @cached_property
    def inputs(self) -> tuple[File, ...]:
        """The files that make it up, beside its executable and its packs."""
        return self._describe(self.input_paths() + [file.origin for file in self.uses])

    @cached_property
    def own_files(self) -> tuple[File, ...]:
        """Those of its files that a user may edit during a run."""
        local = (pack for pack in self.build_packs + self.run_packs if not pack.root.is_relative_to(home()))
        return (*self.inputs, *(file for pack in local for file in pack.files))

    def ask_version(self) -> Observation:
        """Runs the version command on this machine."""
        argv = placeholders.expand(self.tool.version, self.build_values)
        env = self.environment | self.variables(self.build_values)
        return self.workshop.run(argv, self.project.root, env, _BUILD_SECONDS)

    def depfile(self, folder: str) -> str:
        return f"{folder}/dependencies.d"

    def build(self, recipe: Recipe, folder: str) -> Program:
        """Builds in `folder`, which it makes. The artifact lasts as long as that does."""
        if not self.tool.build:
            return Program(self, recipe)
        output = f"{folder}/{self.output_name}"
        os.makedirs(f"{folder}/tmp")
        paths = {"output": output, "tmp": f"{folder}/tmp", "depfile": self.depfile(folder)}
        values = {**self.build_values, "source": recipe.sources, **paths}
        argv = self.command(self.tool.build, recipe, values)
        # zig's local cache can answer with old code after a header changes, so each build has its own.
        env = self.environment | {"ZIG_LOCAL_CACHE_DIR": f"{folder}/zig"} | self.variables(values)
        with self._turn(recipe.flags) as timeout:
            seen = self.workshop.run(argv, self.project.root, env, self.tool.timeout or timeout)
        shown = tuple(word.replace(folder, "{build}") for word in argv)
        if seen.ending == SUCCESS and os.path.isfile(output):
            failure = None if self.tool.run else misfit(output, self.target)
            artifact = None if failure else describe(output, self.output_name)
            return Program(self, recipe, artifact, failure, shown, seen.seconds)
        self.workshop.confirm()
        return Program(
            self, recipe, None, build_failure(self.name, self.tool, seen, folder), shown, seen.seconds
        )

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
                    yield _FIRST_BUILD_SECONDS
                finally:
                    timer.cancel()
                    self._built.add(flags)
                return
        yield _BUILD_SECONDS
