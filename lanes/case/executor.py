"""Runs the programs of one case on the target."""

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from lanes.build.input_watcher import TICK_NS
from lanes.build.toolchain import BuildSpec, Program
from lanes.case.builder import Built, CaseBuilder
from lanes.case.companions import run_fixture
from lanes.case.interaction import with_interaction, with_timeout_signal
from lanes.case.locks import exclusive_lock
from lanes.case.shared_services import ServicesOfCase
from lanes.case.source_paths import SourcePaths
from lanes.core.errors import ConnectionLostError, HarnessError
from lanes.core.files import File
from lanes.core.observation import SUCCESS, Observation, Output
from lanes.discover.case import Case
from lanes.discover.fixture import Companion
from lanes.discover.imports import likely_imports
from lanes.discover.runtime_settings import runtime_settings
from lanes.discover.staging import staged_root
from lanes.judge.normalize import normalize
from lanes.judge.retries import interference, run_that_counts
from lanes.judge.signature import masked, masked_digest
from lanes.judge.stored_observation import mentions
from lanes.judge.trials import Rules, aspects
from lanes.runner.connection import Command, Tree
from lanes.target.case_files import CaseFiles
from lanes.target.launch import CaseCommands, DeployedProgram, extended
from lanes.target.open_host import OpenHost
from lanes.target.open_target import OpenTarget
from lanes.target.toolchains import SuiteTools

T = TypeVar("T")


class CaseExecutor(CaseBuilder):
    """Of one case on one target."""

    def __init__(
        self, open_target: OpenTarget, case: Case, scratch: str, built: Built, tools: SuiteTools
    ) -> None:
        super().__init__(open_target, case, scratch, built, tools)
        self.shared_services = ServicesOfCase(open_target, tools, case)
        guessed = _undeclared_imports(case, tools, open_target.workload.began + TICK_NS)
        self.case_files = CaseFiles(tools.suite_files, self.files, case.cwd, case.directives.folders, guessed)
        self.source_paths = SourcePaths(open_target, case, self.case_files)
        self._surrounded: dict[tuple[OpenHost, bool, tuple[File, ...]], Tree] = {}
        directives, settings = case.directives, case.suite.settings
        self.env = open_target.lane_settings.env | settings.env | directives.env
        self.rules = Rules(
            exit=case.declared_exit,
            stderr=settings.stderr or open_target.lane_settings.stderr or "auto",
            stderr_pattern=directives.stderr,
            windows=open_target.target.os == "windows",
            stop=bool(case.fixture and case.fixture.stop),
            skip_exit=settings.skip_exit,
            skip_output=case.suite.skip_output,
            crash=tools.compiler.tool.crash,
            outputs=_declared_outputs(case),
            skip_alone=settings.skip_alone,
            source_names=self.source_paths.names,
        )
        self.exclusive = settings.exclusive or directives.exclusive
        self.counts_instructions = False
        self.runs_confined = True  # if not, its folder must have no link into the project
        self._adjust: Callable[[Command], Command] | None = None  # see `observe_adjusted`
        # The runner holds back no repeats, which are meant to meet, nor processes that wait for each other.
        self._at_once = (
            0 if open_target.workload.options.repeat > 1 or case.fixture else open_target.hosts.at_once
        )

    def run_step(self, work: Callable[[], T], *, alone: bool = False) -> tuple[T, bool]:
        """The result, and whether other steps ran meanwhile."""
        steps = self.open_target.hosts.run_steps
        if self.exclusive:
            with exclusive_lock(self.open_target.hosts.main.machine_name):
                return steps.alone(work), False
        if alone:
            return steps.alone(work), False
        return steps.run(work, self.open_target if self._at_once else None)

    def _after_interference(
        self, first: Observation, had_company: bool, again: Callable[[], Observation]
    ) -> Observation:
        """The run that counts: `first`, or a retry if the host explains how `first` ended."""
        if not self._retries("run", interference(first), had_company):
            return first
        return run_that_counts(first, self.run_step(again, alone=True)[0])

    def interpreter_read_case(self, program: Program, seen: Observation) -> bool:
        """For a tool that `interprets`. A server that has answered its driver needs no more proof."""
        absent_source = self.open_target.toolchains.absent_source
        return bool(seen.driver) or absent_source.interpreted_the_case(program, seen, self._run_bare)

    def _run_bare(self, program: Program) -> Observation:
        """Without the case's arguments, stdin and companions."""
        deployed = DeployedProgram(program)

        def work(open_host: OpenHost) -> Observation:
            with open_host.folder() as folder:
                trees = [deployed.tree, *self._surroundings(open_host, folder, ())]
                self.case_files.place(open_host, folder, trees)
                command = replace(self.commands(open_host, folder).program(deployed), at_once=self._at_once)
                return _run(open_host, deployed, command)

        return self.run_step(partial(self.open_target.hosts.main.attempt, work))[0]

    def behave_alike(self, cached: Program, fresh: Program) -> bool:
        """A program that disagrees with itself shows nothing about the cache."""
        is_program = cached.spec.source == self.case.source and not self.case.suite.output_name
        if not (is_program and self.open_target.record.host):  # such as an archive, or a fixture's driver
            return True
        programs = [DeployedProgram(program) for program in (cached, fresh, fresh)]

        def work(open_host: OpenHost) -> bool:
            with open_host.folder() as folder:
                conduct = (self.conduct(self.observe(open_host, folder, one), folder) for one in programs)
                old, new = next(conduct), next(conduct)
                alike = old == new or new != next(conduct)
            open_host.connection.forget(programs[0].tree)
            return alike

        return self.open_target.hosts.main.attempt(work)

    def conduct(self, seen: Observation, folder: str) -> object:
        """What a run in that folder did, in a form that is equal for runs that did the same elsewhere."""
        if seen.ending.kind in ("timeout", "output-limit"):
            return seen.ending
        outputs = (masked_digest(output, self.paths(folder)) for _, output in aspects(self.rules, seen, seen))
        return seen.ending, seen.undone_step, seen.sanitizer_report and seen.sanitizer_report.kind, *outputs

    def build_companions(self) -> None:
        """Building them is a step of its own, so it cannot wait until a side runs."""
        if self.case.fixture:
            for host in filter(None, (self.open_target.hosts.main, self.open_target.hosts.native)):
                self.companions(host.current)

    def companions(self, open_host: OpenHost) -> dict[Companion, DeployedProgram]:
        """Drivers and services that are given as sources. The oracle makes them, wherever it can run."""
        programs, maker = {}, self.tools.oracle
        if maker is None or (maker.tool.native and not open_host.shares_disk):
            maker = self.tools.compiler
        for number, companion in enumerate(self.case.fixture.companions if self.case.fixture else ()):
            if companion.source:
                source = next(file for file in self.files if file.origin == companion.source)
                spec = BuildSpec(source, (source.origin,), next(iter(maker.tool.modes.values()), ()))
                if companion.shared:
                    programs[companion] = self.shared_services.program(maker, spec, self.make)
                else:
                    programs[companion] = self._deployable(maker, spec, f"bin/companion-{number}")
                if failure := programs[companion].program.failure:
                    raise HarnessError(f"{source.path} did not build: {failure.reason}.", failure.log)
        return programs

    def commands(self, open_host: OpenHost, folder: str) -> CaseCommands:
        factor = self.open_target.hosts.timeout_factor
        confinement = self.open_target.hosts.confiner.for_run(open_host, folder, self.case)
        return CaseCommands(
            open_host, folder, self.case, self.case_files, self.env, self.tools.oracle, factor, confinement
        )

    def command(self, open_host: OpenHost, folder: str, deployed: DeployedProgram) -> Command:
        """What runs one side in `folder`."""
        return _launched(open_host, deployed, self._without_launcher(open_host, folder, deployed))

    def _without_launcher(self, open_host: OpenHost, folder: str, deployed: DeployedProgram) -> Command:
        directives, sanitizer = self.case.directives, self.open_target.hosts.sanitizer
        command = self.commands(open_host, folder).program(deployed)
        is_binary = deployed.program.toolchain.name == self.tools.compiler.name
        command = extended(command, env=self.case.side_variables(binary=is_binary))
        if sanitizer:
            command = extended(command, env=sanitizer.options(folder, command.env, self.rules.exit))
        command = replace(
            command,
            argv=(*command.argv, *directives.args),
            stdin=directives.stdin,
            counted=self.counts_instructions,
            at_once=self._at_once,
            merge_stderr=self.case.suite.settings.merge_stderr,
        )
        signal, factor = self.case.suite.settings.timeout_signal, self.open_target.hosts.timeout_factor
        return with_timeout_signal(with_interaction(command, self.case), signal, factor)

    def _stage(self, open_host: OpenHost, folder: str, deployed: DeployedProgram) -> Command:
        """Rolls `folder` back for one side, and returns its command without the launcher."""
        trees, toolchain = [deployed.tree], deployed.program.toolchain
        if self.case.fixture:
            trees += [built.tree for one, built in self.companions(open_host).items() if not one.shared]
        is_engine = toolchain not in (self.tools.compiler, self.tools.oracle)
        engines_own = toolchain.uses if is_engine else ()
        trees += [self.case_files.copies(engines_own)] if engines_own else []
        trees += self._surroundings(open_host, folder, engines_own)
        if toolchain.tool.run_has("source") and not is_engine:
            self._check_runtime_settings(open_host)
        self.case_files.place(open_host, folder, trees)
        command = self._without_launcher(open_host, folder, deployed)
        shown = _launched(open_host, deployed, command)
        self.open_target.toolchains.build_machine.show_command(
            f"run {self.case.id}, {toolchain.name}", shown.argv, shown.env
        )
        return self._adjust(command) if self._adjust else command

    def _surroundings(self, open_host: OpenHost, folder: str, others: Sequence[File]) -> list[Tree]:
        """None for a staged case, which must stand alone, or where a stale file could hide an effect."""
        case, hosts = self.case, self.open_target.hosts
        if not (hosts.main.current.shares_disk and _interprets_without_uses(case, self.tools)):
            return []
        if open_host.machine.os == "windows":  # where some of the project's names cannot stand together
            return []
        if case.suite.settings.effects or case.made_up or case.suite.settings.generator or staged_root(case):
            return []
        key = (open_host, self.runs_confined, tuple(others))
        if key not in self._surrounded:
            can_link = self.runs_confined and open_host.confinement.protects_single_files
            read_only = hosts.confiner.for_run(open_host, folder, case) if can_link else None
            self._surrounded[key] = self.case_files.surrounded(self.tools.surroundings, read_only, others)
        return [self._surrounded[key]]

    def _check_runtime_settings(self, open_host: OpenHost) -> None:
        """Without them it would be another program. No file is sent to a host unasked."""
        if open_host.shares_disk and self.case.suite.settings.uses is None:
            return
        for file in runtime_settings(self.case):
            if not self.case_files.holds(file.path):
                raise HarnessError(
                    f"{file.path} decides how {self.case.id} runs, and is not shipped with it.",
                    f'Add "{file.path}" to `uses` under [suites.{self.case.suite.name}].',
                )

    def _check_host(self) -> None:
        """A lane skips such a case. A command that names one gets here all the same."""
        reason = self.open_target.hosts.why_unable(self.case.interaction) if self.case.interaction else ""
        if reason:
            raise HarnessError(f"{self.case.id} cannot run here: the host {reason}.", "Use another host.")

    def observe_together(
        self, open_host: OpenHost, folder: str, first: DeployedProgram, second: DeployedProgram
    ) -> tuple[Observation, Observation] | None:
        """Two sides in turn, in one round trip. None where a side needs attention before the next starts."""
        self._check_host()
        case = self.case
        if (
            self.open_target.hosts.sanitizer
            or case.suite.settings.effects
            or (case.fixture and case.fixture.companions)
            or (first.native and not open_host.shares_disk)
            or (open_host.launcher and open_host.launcher.must_be_watched)
        ):
            return None

        def work() -> tuple[Observation, Observation]:
            command = self._stage(open_host, folder, first)
            earlier = open_host.connection.lead(_launched(open_host, first, command))
            later = self._observe(open_host, folder, second, None)
            seen = earlier()
            self.note_refusals(seen.refused)
            return normalize(_interpreted(open_host, first, seen), case.suite.rules), later

        both, had_company = self.run_step(work)
        # Only a side that the host hindered runs again, so that the other's evidence stays.
        earlier, later = (
            self._after_interference(seen, had_company, partial(self._observe, open_host, folder, side, None))
            for seen, side in zip(both, (first, second), strict=True)
        )
        return earlier, later

    def observe(
        self,
        open_host: OpenHost,
        folder: str,
        deployed: DeployedProgram,
        expected: Observation | None = None,
    ) -> Observation:
        """Runs one side in a freshly rolled-back `folder`. `expected` is what the oracle did, if known."""
        self._check_host()
        self.build_companions()
        work = partial(self._observe, open_host, folder, deployed, expected)
        return self._after_interference(*self.run_step(work), work)

    def observe_adjusted(
        self,
        open_host: OpenHost,
        folder: str,
        deployed: DeployedProgram,
        adjust: Callable[[Command], Command],
        timeout: float,
    ) -> Observation:
        """For a debugger: one run with another command and timeout, which leaves no trace in the cell."""
        twin = copy.copy(self)
        twin.case = replace(self.case, directives=replace(self.case.directives, timeout=timeout))
        twin.refused, twin.hindered, twin._adjust = {}, {}, adjust
        twin.build_companions()
        return twin.run_step(partial(twin._observe, open_host, folder, deployed, None))[0]

    def _observe(
        self, open_host: OpenHost, folder: str, deployed: DeployedProgram, expected: Observation | None
    ) -> Observation:
        if deployed.native and not open_host.shares_disk:
            return self._observe_natively(deployed)
        run = partial(self._run_side, open_host, folder, deployed, expected)
        command = self._stage(open_host, folder, deployed)
        seen = run(command)
        if (
            command.timeout_signal
            and seen.ending.kind == "timeout"
            and (seen.sanitizer_report or seen.driver)
        ):
            # The signal may have caused that report, or changed what the driver saw.
            plain = run(replace(self._stage(open_host, folder, deployed), timeout_signal=""))
            if plain.ending.kind == "timeout":
                return replace(plain, last_words=seen.last_words)
            return replace(seen, sanitizer_report=None)
        return seen

    def _run_side(
        self,
        open_host: OpenHost,
        folder: str,
        deployed: DeployedProgram,
        expected: Observation | None,
        command: Command,
    ) -> Observation:
        case, sanitizer = self.case, self.open_target.hosts.sanitizer
        if case.fixture and case.fixture.companions:
            made, companions = self.commands(open_host, folder), self.companions(open_host)
            commands = {
                one: made.program(companions[one]) if one.source else made.companion(one.run)
                for one in case.fixture.companions
                if not one.shared
            }
            shared = [
                self.shared_services.running(open_host, one, companions.get(one))
                for one in case.fixture.services
                if one.shared
            ]
            launched = {one for one, program in companions.items() if not program.native}
            start = open_host.connection.start if deployed.native else open_host.start_program
            seen = run_fixture(open_host, case.fixture, command, start, commands, launched, shared)
            seen = _interpreted(open_host, deployed, seen)
        else:
            seen = _run(open_host, deployed, command)
        self.note_refusals(seen.refused + (seen.driver.refused if seen.driver else ()))
        if sanitizer:
            is_binary = deployed.program.toolchain is self.tools.compiler
            inspect = sanitizer.inspect_merged if command.merge_stderr else sanitizer.inspect
            seen = inspect(seen, folder, expected if is_binary else seen)
        if case.suite.settings.effects:
            seen = replace(seen, effects=self.case_files.effects(open_host, folder))
        normalized = normalize(seen, case.suite.rules)
        if case.suite.expects_in in ("comments", "file") and not case.suite.needs_oracle:
            # No file can expect the path of one run's copy. A rule that deals with it goes first.
            copy_path, name = self.source_paths.steady_name(folder)
            if mentions(normalized, copy_path):
                return normalize(_renamed(seen, copy_path, name), case.suite.rules)
        return normalized

    def _observe_natively(self, deployed: DeployedProgram) -> Observation:
        def work(open_host: OpenHost) -> Observation:
            with open_host.folder() as folder:
                seen = self._observe(open_host, folder, deployed, None)
                open_host.connection.confirm()
                return seen

        assert self.open_target.hosts.native
        return self.open_target.hosts.native.attempt(work)

    def run_once(self, deployed: DeployedProgram) -> Observation:
        """In a folder of its own. The run is no fact of the cell."""

        def work(open_host: OpenHost) -> Observation:
            with open_host.folder() as folder:
                seen = self.observe(open_host, folder, deployed)
                open_host.connection.confirm()
                return seen

        return self.open_target.hosts.main.attempt(work)

    def paths(self, folder: str = "") -> dict[str, str]:
        """What must not enter a signature."""
        return self.source_paths.masks(folder)

    def forget(self) -> None:
        """Lets the host drop this case's files."""
        open_host = self.open_target.hosts.main.current
        if open_host.shares_disk:  # which stores none
            return
        with suppress(ConnectionLostError):
            self.case_files.forget(open_host)
            for deployed in self.built.values():
                open_host.connection.forget(deployed.tree)


def _declared_outputs(case: Case) -> dict[str, Output]:
    """Normalized, as what a program prints is."""
    declared = case.directives.outputs
    if not declared:
        return {}
    stdout, stderr = (Output(declared.get(stream, b"")) for stream in ("stdout", "stderr"))
    normalized = normalize(Observation(stdout, stderr, SUCCESS), case.suite.rules)
    return {stream: getattr(normalized, stream) for stream in declared}


def _undeclared_imports(case: Case, tools: SuiteTools, began: int) -> list[File]:
    """An interpreter looks for them beside the source's copy."""
    if not _interprets_without_uses(case, tools):
        return []
    found = {file.path: file for file in (*runtime_settings(case), *likely_imports(case, began))}
    own = {file.path for file in case.files}
    return [file for path, file in found.items() if path not in tools.suite_files.digests and path not in own]


def _interprets_without_uses(case: Case, tools: SuiteTools) -> bool:
    engines = case.suite.project.settings.engines.values()
    used = (tools.compiler.tool, *([tools.oracle.tool] if tools.oracle else ()), *engines)
    return case.suite.settings.uses is None and any(tool.run_has("source") for tool in used)


def _renamed(seen: Observation, path: str, name: str) -> Observation:
    stdout, stderr = (Output(b"".join(masked(one, {path: name}))) for one in (seen.stdout, seen.stderr))
    return replace(seen, stdout=stdout, stderr=stderr)


def _launched(open_host: OpenHost, deployed: DeployedProgram, command: Command) -> Command:
    return command if deployed.native else open_host.launched(command)


def _run(open_host: OpenHost, deployed: DeployedProgram, command: Command) -> Observation:
    return open_host.connection.run(command) if deployed.native else open_host.run_program(command)


def _interpreted(open_host: OpenHost, deployed: DeployedProgram, seen: Observation) -> Observation:
    return seen if deployed.native else open_host.interpreted(seen)
