"""The kind `test262`."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from lanes.config.paths import project_files
from lanes.config.project import Project
from lanes.config.schema import Argv, Strings, SuiteSettings, Text, Tool, listed
from lanes.core import globs
from lanes.core.disk import open_file
from lanes.core.errors import UsageError, did_you_mean
from lanes.core.files import File, tree_digest
from lanes.core.observation import Observation
from lanes.core.patterns import compile_pattern
from lanes.discover.case import Case
from lanes.discover.directives import NONE, Directives
from lanes.discover.staging import restage
from lanes.judge.finding import Finding
from lanes.kinds.base import Suite
from lanes.kinds.test262.checkout import Checkout
from lanes.kinds.test262.frontmatter import FrontMatter, Phase, read_front_matter
from lanes.kinds.test262.outcome import Judge
from lanes.kinds.test262.profile import read_profile
from lanes.kinds.test262.program import assemble

_FLAGS = {"onlyStrict", "noStrict", "module", "raw", "async", "generated", "non-deterministic"}
_AGENT_FLAGS = {"CanBlockIsTrue", "CanBlockIsFalse"}
_HOST_MEMBER = re.compile(rb"\$262\.\w+")


class Test262Settings(SuiteSettings, frozen=True, kw_only=True):
    checkout: Text
    profile: str = ""
    prelude: Strings = ()
    harness: dict[str, Strings] = {}
    module: Argv | None = None
    errors: dict[Phase, Text] = {}
    provides: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    lacks: dict[str, Text] = {}
    exit: Literal["any"] = "any"  # a negative test is meant to fail, so `check` judges the status


class Test(msgspec.Struct, frozen=True, gc=False):
    """A case's `detail`. `name` is how a profile calls it."""

    name: str
    matter: FrontMatter
    variant: str
    judge: Judge | None = None  # once it is prepared


class Test262(Suite):
    stages_privately = False  # then each staged test is removed after its run
    Settings = Test262Settings
    settings: Test262Settings
    needs_oracle = False
    checks_stderr = True
    reads_directives = False

    def __init__(self, name: str, settings: Test262Settings, project: Project) -> None:
        super().__init__(name, settings, project)
        self._key = f"suites.{name}"
        if settings.files or settings.generator:
            raise UsageError(
                f"{project.where(self._key)} takes its cases from `checkout`.",
                "Remove `files` and `generator`. `exclude`, `features` and `profile` leave tests out.",
            )
        self._errors = {
            phase: compile_pattern(pattern, project.where(f"{self._key}.errors.{phase}"))
            for phase, pattern in settings.errors.items()
        }
        self._members: dict[File, frozenset[str]] = {}

    @cached_property
    def checkout(self) -> Checkout:
        """Not opened before it is needed, so that the other suites run on a machine without one."""
        return Checkout(self.project, self.settings.checkout, f"{self._key}.checkout")

    @cached_property
    def _prelude(self) -> tuple[File, ...]:
        return self._files(self.settings.prelude, "prelude")

    @cached_property
    def _stand_ins(self) -> dict[str, tuple[File, ...]]:
        for name in self.settings.harness:
            self.checkout.include(name, self.project.where(f"{self._key}.harness"))
        return {name: self._files(files, "harness") for name, files in self.settings.harness.items()}

    def _files(self, patterns: Strings, key: str) -> tuple[File, ...]:
        found = (project_files(self.project, pattern, f"{self._key}.{key}") for pattern in listed(patterns))
        return tuple(file for files in found for file in files)

    @cached_property
    def uses_digest(self) -> str:
        stand_ins = (file for files in self._stand_ins.values() for file in files)
        return tree_digest([*self.uses, *self._prelude, *stand_ins, *self.checkout.harness.values()])

    def own_cases(self, worth_reading: Callable[[str], bool]) -> Iterator[Case]:
        if self.settings.profile:
            return self._profile_cases(self.project.root / self.settings.profile, worth_reading)
        if not self.checkout.tests:
            raise UsageError(f"{self.checkout.root}/test has no tests.", "Check it out in full.")
        return self._cases(self.checkout.tests, worth_reading)

    def _profile_cases(self, path: Path, worth_reading: Callable[[str], bool]) -> Iterator[Case]:
        profile, checkout = read_profile(path), self.checkout
        entries = {name for name in profile.cases if worth_reading(checkout.prefix + _file_of(name))}
        if not profile.cases:
            raise UsageError(f"{path} lists no case.", "Promote the passes of a survey into it.")
        if not entries:
            return
        if profile.commit != checkout.commit:
            raise UsageError(
                f"{path} is pinned to {profile.commit}, but {checkout.root} is at {checkout.commit}.",
                "Check out that commit, or move the pin with `test262.survey` and `test262.promote`.",
            )
        missing = set(entries)
        for case in self._cases(sorted(set(map(_file_of, entries)).intersection(checkout.tests)), bool):
            if names := entries.intersection(globs.names_of(case.detail.name)):
                if case.skip:
                    problem = f"{path}: '{case.detail.name}' must pass, but would be skipped: {case.skip}."
                    raise UsageError(problem, "Change the suite, or take it out of the profile.")
                missing -= names
                yield case
        if missing:
            raise UsageError(
                f"{path}: '{min(missing)}' is not a case of the suite.",
                "Correct the name, a path from test/, or see whether `exclude` or `features` leaves it out.",
            )

    def _cases(self, names: Iterable[str], worth_reading: Callable[[str], bool]) -> Iterator[Case]:
        self._check_names()
        excluded = globs.Globs(listed(self.settings.exclude))
        for name in names:
            if worth_reading(self.checkout.prefix + name):
                try:
                    yield from (case for case in self._read(name) if not excluded.cover(case.id))
                except OSError as error:
                    problem = f"Cannot read {error.filename}: {error.strerror}."
                    raise UsageError(problem, "Fix the checkout.") from None

    def _check_names(self) -> None:
        features, checkout = self.checkout.features, self.checkout
        anything = {*features, *_FLAGS, *checkout.harness, "strict", "sloppy"}
        for key, known in (("features", features), ("lacks", anything)) if features else ():
            for name in getattr(self.settings, key):
                if name not in known:
                    problem = (
                        f"{self.project.where(f'{self._key}.{key}')} names the unknown feature '{name}'."
                    )
                    raise UsageError(
                        problem, f"{did_you_mean(name, known)}The checkout's features.txt lists them."
                    )

    def _read(self, name: str) -> Iterator[Case]:
        checkout, settings = self.checkout, self.settings
        origin, path = f"{checkout.root}/test/{name}", checkout.prefix + name
        with open_file(origin) as stream:
            content = stream.readall()
        matter = read_front_matter(content, path)
        if settings.features and set(settings.features).isdisjoint(matter.features):
            return
        source = File(path, origin, hashlib.sha256(content).hexdigest(), len(content))
        imports = checkout.imports(origin, content)
        obstacle = self._obstacle(matter, content, path)
        for variant in matter.variants:
            lacking = next(filter(settings.lacks.__contains__, (variant, *_needs(matter))), "")
            skip = f"lacks {lacking}: {settings.lacks[lacking]}" if lacking else obstacle
            directives = Directives(compiler=settings.module or ()) if variant == "module" else NONE
            test = Test(f"{name}#{variant}", matter, variant)
            yield Case(f"{path}#{variant}", self, source, directives, imports, skip=skip, detail=test)

    def _obstacle(self, matter: FrontMatter, content: bytes, path: str) -> str:
        """Why the engine cannot be asked this, if it cannot."""
        settings = self.settings
        if unknown := set(matter.flags) - _FLAGS - _AGENT_FLAGS:
            return f"Crosslane does not know the flag {min(unknown)}"
        if "module" in matter.flags and settings.module is None:
            return "the suite has no `module`, which says how to ask for module code"
        if matter.negative and matter.negative.phase not in settings.errors:
            return f"the suite has no `errors.{matter.negative.phase}`, which recognizes such an error"
        needed = _AGENT_FLAGS.intersection(matter.flags) | _host_members(content)
        for file in self._harness(matter, path):
            if file not in self._members:
                self._members[file] = _host_members(Path(file.origin).read_bytes())
            needed |= self._members[file]
        missing = needed.difference(settings.provides)
        return f"it needs {min(missing)}, which is not under `provides`" if missing else ""

    def _harness(self, matter: FrontMatter, path: str) -> Iterator[File]:
        if "raw" in matter.flags or matter.fails_early:
            return
        done = ["doneprintHandle.js"] if "async" in matter.flags else []
        for name in dict.fromkeys(["assert.js", "sta.js", *done, *matter.includes]):
            yield from self._stand_ins.get(name, (self.checkout.include(name, path),))

    def prepare(self, case: Case, compiler: Tool) -> Case:
        if not (test := case.detail):  # a lane's canary
            return case
        refusal = compile_pattern(compiler.refusal, "refusal") if compiler.refusal else None
        judge = Judge(
            test.matter, self._errors, refusal, bool(case.files) and test.variant == "module", compiler.crash
        )
        harness = dict.fromkeys([*self._prelude, *self._harness(test.matter, case.id)])
        program = assemble(case.source, test.matter, test.variant, harness)
        staged = restage(case, {case.source.path: program}, private=self.stages_privately)
        return replace(staged, detail=replace(test, judge=judge), made_up=case.made_up)

    def check_build(self, case: Case, failure: Finding) -> Finding | None:
        judge: Judge = case.detail.judge
        return judge.build(failure)

    def check(self, case: Case, binary: Observation) -> Finding | None:
        judge: Judge = case.detail.judge
        return judge.run(binary)


def _file_of(name: str) -> str:
    return name.partition("#")[0]


def _needs(matter: FrontMatter) -> tuple[str, ...]:
    return matter.features + matter.flags + matter.includes


def _host_members(content: bytes) -> frozenset[str]:
    return frozenset(map(bytes.decode, _HOST_MEMBER.findall(content) if b"$262" in content else ()))
