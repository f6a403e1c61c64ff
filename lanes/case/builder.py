"""Builds the programs of one case, or takes them from the cache."""

import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from lanes.build.cache.builds import BuildRequest, Reuse
from lanes.build.cache.pending import Write
from lanes.build.named_files import named_files
from lanes.build.reads import Reads, hindrance
from lanes.build.toolchain import BuildSpec, Program, Toolchain
from lanes.core.files import File, describe
from lanes.discover.case import Case
from lanes.discover.staging import staged_root
from lanes.target.confinement import ConfinedBuildError, blames_confinement, explain_refusals
from lanes.target.inputs import build_inputs, case_inputs
from lanes.target.launch import DeployedProgram
from lanes.target.open_target import OpenTarget
from lanes.target.toolchains import SuiteTools

_EXPLANATIONS = {
    "oom-kill": "the host ran out of memory while other cases ran",
    "starved": "it was starved of CPU until its deadline",
    "paused": "the host was paused or suspended until its deadline",
    "killed": "the compiler was killed from outside",
}
Built = dict[tuple[Toolchain, BuildSpec, str], DeployedProgram]


class CaseBuilder(ABC):
    """Each program is built once, whatever the number of modes and runs."""

    def __init__(
        self, open_target: OpenTarget, case: Case, scratch: str, built: Built, tools: SuiteTools
    ) -> None:
        self.open_target = open_target
        self.tools = tools
        self.case = case
        self.files = (case.source, *case.files)
        # What is tested. `inputs.digest` names it.
        self.inputs = replace(
            open_target.inputs(case.suite, tools), case=case_inputs(open_target.project, [case])
        )
        self.built = built
        self.reuse = Reuse.SAME_FOLDER
        self.programs: dict[int, Program] = {}  # those that the current cell has asked for, by their id()
        self._scratch = scratch
        self._numbers = itertools.count()
        self.cache_writes: list[Write] = []
        self._retried: dict[str, None] = {}
        self.refused: dict[str, None] = {}  # where confinement has stopped any program of the case
        self.hindered: dict[str, None] = {}  # those of them that may have changed a generated case's result

    @abstractmethod
    def behave_alike(self, cached: Program, fresh: Program) -> bool:
        """For the cache's audit, where the two have other bytes."""

    def new_folder(self) -> str:
        """A path on this machine that is removed when the context closes."""
        return f"{self._scratch}/{next(self._numbers)}"

    def build(self, toolchain: Toolchain, mode: str, *, log_only: bool = False) -> DeployedProgram:
        directives, modes = self.case.directives, toolchain.tool.modes
        # An engine runs in the oracle's place, but need not know the oracle's flags.
        extra = {"compiler": directives.compiler, "oracle": directives.oracle}.get(toolchain.name, ())
        flags = modes.get(mode, next(iter(modes.values()), ()))
        folder = self.case.folder if self.case.is_folder else ""
        spec = BuildSpec(self.case.source, self.case.sources, flags, extra, log_only, folder)
        return self._deployable(toolchain, spec, "bin")

    def _deployable(self, toolchain: Toolchain, spec: BuildSpec, folder: str) -> DeployedProgram:
        key = (toolchain, spec, folder)
        if key not in self.built:
            self.built[key] = DeployedProgram(
                self.make(toolchain, spec, self.new_folder(), self.files), folder
            )
        program = self.built[key].program
        self.programs[id(program)] = program
        return self.built[key]

    def make(self, maker: Toolchain, spec: BuildSpec, folder: str, files: Sequence[File]) -> Program:
        """Builds in `folder`, or takes the cache's. `files` are those that it reads, beside `uses`."""
        self._watch_directive_files(spec.extra)
        if not maker.tool.build:
            return Program(maker, spec)

        toolchains, build = (
            self.open_target.toolchains,
            partial(self._build_afresh, maker, spec, folder, files),
        )
        cache = toolchains.build_caches.get(maker)
        if cache:
            inputs = build_inputs(
                self.inputs, toolchains.tool_inputs[maker], spec, files, self.open_target.project
            )
            program = cache.build(
                BuildRequest(
                    spec=spec,
                    inputs=inputs,
                    declares_uses=self.case.suite.settings.uses is not None,
                    must_trace=self.open_target.workload.records_reads,
                    folder=folder,
                    reuse=self.reuse,
                    build=build,
                    behave_alike=self.behave_alike,
                    defer=self.cache_writes.append,
                )
            )
        else:
            program = build(self.open_target.workload.records_reads and maker.build_machine.can_trace)
        if program.reads:
            toolchains.observed.note_use(program.reads, self.case.suite.name, self.case.id)
        self.programs[id(program)] = program
        return program

    def _build_afresh(
        self, maker: Toolchain, spec: BuildSpec, folder: str, files: Sequence[File], traced: bool
    ) -> Program:
        machine = maker.build_machine
        confinement = self.open_target.hosts.confiner.for_build(machine, folder, self.case)
        obstacle = "it is confined" if confinement and confinement.strict else maker.untraceable
        program = self._build_step(
            partial(maker.build, spec, folder, confinement, traced=traced and not obstacle)
        )
        if hindrance(program.trace):
            obstacle = maker.untraceable = hindrance(program.trace)
            program = self._build_step(partial(maker.build, spec, folder, confinement))
        self.note_refusals(program.refused, program)
        if program.refused and (program.failure or program.status) and blames_confinement(program.log):
            raise ConfinedBuildError(
                f"The {maker.name} could not build {self.case.id}.",
                explain_refusals(self.case, program.refused),
            )
        if not traced:
            return program
        if obstacle or not program.trace:
            return replace(
                program, reads=Reads(doubt=f"it cannot be traced: {obstacle or 'it did not start'}")
            )
        own_files = [spec.source.origin, *(file.origin for file in files)]
        reads = self.open_target.toolchains.observed.take(program.trace, machine.scratch_root, own_files)
        return replace(program, trace=(), reads=reads)

    def _build_step(self, work: Callable[[], Program]) -> Program:
        steps = self.open_target.toolchains.build_steps
        program, had_company = steps.run(work)
        return steps.alone(work) if self._retries("build", program.interference, had_company) else program

    def _retries(self, what: str, cause: str, had_company: bool) -> bool:
        """Whether a step is repeated alone. If so, it tells the user."""
        if not cause or (cause == "oom-kill" and not had_company):
            return False
        self._retried[f"its {what}, as {_EXPLANATIONS[cause]}"] = None
        self.open_target.notify(f"The {what} of a case was repeated alone, as {_EXPLANATIONS[cause]}.")
        return True

    def note_refusals(self, paths: Sequence[str], build: Program | None = None) -> None:
        """A path beside a staged source is named as in the project, so that it is the same for each copy."""
        if not paths:
            return
        root = self.open_target.project.root
        staged = os.path.realpath(staged_root(self.case) or root)
        named = [path.replace(f"{staged}/", f"{root}/", 1) for path in paths]
        self.refused |= dict.fromkeys(named)
        if not self.case.suite.settings.generator:
            return
        if build is None:
            self.hindered |= dict.fromkeys(self.open_target.hosts.confiner.hindrances(named))
        elif build.failure and build.failure.verdict == "build-failed":
            self.hindered |= dict.fromkeys(named)

    def compiler_read_case(self, program: Program) -> bool:
        folder = self.new_folder()

        def build(spec: BuildSpec) -> Program:
            return self._build_step(partial(program.toolchain.build, spec, folder))

        return self.open_target.toolchains.absent_source.read_the_case(program, folder, build)

    def _watch_directive_files(self, words: Sequence[str]) -> None:
        if words:
            named = [describe(path, path) for path in named_files(self.open_target.project.root, words)]
            self.open_target.watcher.watch("A file that a directive names", named)
