"""The kind `diagnostics`: the compiler gives the messages that the case expects, and no others."""

import os
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from lanes.build.toolchain import Program
from lanes.case.context import CaseContext
from lanes.case.outcome import Outcome
from lanes.config.options import Options
from lanes.config.paths import relative_path
from lanes.config.project import Project, Role
from lanes.config.schema import Tool, listed
from lanes.core.disk import read_file
from lanes.core.errors import UsageError
from lanes.core.files import File, describe
from lanes.core.observation import SUCCESS, Observation, Output
from lanes.core.saved_text import unconverted
from lanes.core.targets import Target
from lanes.discover.case import Case
from lanes.judge.crashes import crash_evidence
from lanes.judge.finding import Finding, Log, compare
from lanes.judge.fingerprint import without_data
from lanes.judge.normalize import rewrite
from lanes.judge.trials import Trial
from lanes.kinds.base import Suite
from lanes.kinds.diagnostics.comments import Expected, NotUnderstoodError, Source, read_expected
from lanes.kinds.diagnostics.matching import match_messages
from lanes.kinds.diagnostics.messages import Message, portable_log, read_messages
from lanes.kinds.diagnostics.problems import (
    SHOWN_LOG_BYTES,
    Problem,
    finding_of,
    message_problems,
    status_problems,
)
from lanes.kinds.diagnostics.settings import DiagnosticsSettings, Syntax
from lanes.kinds.golden_names import GoldenNames
from lanes.target.launch import DeployedProgram
from lanes.target.open_target import OpenTarget


class Compilation(msgspec.Struct, frozen=True):
    """What a case expects, beside what the compiler did with it."""

    deployed: DeployedProgram
    sources: dict[str, Source]  # the main one first
    expected: list[Expected]
    log: bytes
    messages: list[Message]
    failure: Finding | None  # a crash, a hang, or no program where one must run

    @property
    def main(self) -> Source:
        return next(iter(self.sources.values()))


class Diagnostics(Suite):
    expects_in = "diagnostics"
    ignored_hooks = ("needs_oracle", "check_build", "expected_output")
    Settings = DiagnosticsSettings
    settings: DiagnosticsSettings
    needs_oracle = False

    def __init__(self, name: str, settings: DiagnosticsSettings, project: Project) -> None:
        super().__init__(name, settings, project)
        self.syntax = Syntax(settings, lambda key: project.where(f"suites.{name}.{key}"))
        self._found_a_case_to_run = False
        templates, where = listed(settings.expected), project.where(f"suites.{name}.expected")
        self._golden_names = GoldenNames(templates, project, where) if templates else None

    def tool(self, role: Role, lane: str) -> Tool | None:
        tool = super().tool(role, lane)
        if tool and not tool.build:
            raise UsageError(
                f"The suite '{self.name}' tests the messages of a build, and its compiler has no `build`.",
                f"Give the command that checks a source as `build` under [suites.{self.name}.compiler].",
            )
        return tool

    def variants(self, case: Case) -> Iterable[Case]:
        """Its `detail` says whether it also runs. Its goldens for all targets join its `files`."""
        case = replace(case, files=tuple(dict.fromkeys((*case.files, *self._goldens(case, None)))))
        must_run = self.syntax.must_run
        if must_run and not case.skip and must_run.search(_read(case, case.source.origin).text):
            self._found_a_case_to_run = True
            case = replace(case, detail=True)
        return (case,)

    def _goldens(self, case: Case, target: Target | None) -> list[File]:
        """Those that exist, in order of preference."""
        if not (names := self._golden_names):
            return []
        paths = filter(None, map(names.existing, names.candidates(case.id, bool(case.fixture), target)))
        try:
            return [describe(path, relative_path(self.project, path)) for path in paths]
        except OSError as error:
            problem = f"Cannot read {error.filename}: {error.strerror}."
            raise UsageError(problem, "Fix or remove it.") from None

    def golden(self, case: Case) -> str | None:
        return self.golden_on(case, None)

    def golden_on(self, case: Case, target: Target | None) -> str | None:
        if not (names := self._golden_names):
            return None
        candidates = names.candidates(case.id, bool(case.fixture), target)
        return next(filter(None, map(names.existing, candidates)), candidates[-1] if candidates else None)

    def saved_log(self, case: Case, target: Target) -> bytes | None:
        """The content of its golden file, if it has one. It is text, so an editor's changes are undone."""
        if not (goldens := self._goldens(case, target)):
            return None
        return unconverted(read_file(goldens[0].origin))

    def needs_host(self, options: Options) -> bool:
        return self._found_a_case_to_run

    def runs_a_program(self, case: Case) -> bool:
        return bool(case.detail)

    def preflight(self, open_target: OpenTarget) -> None:
        """It only warns, since a suite may hold nothing but valid programs."""
        workload = open_target.workload
        if not self.syntax.rules or workload.options.filtered:
            return
        cases = (job.case for job in workload.selected if job.case.suite is self and not job.case.skip)
        paths = (path for case in cases for path in dict.fromkeys((case.source.origin, *case.sources)))
        texts = (read_file(path).decode(errors="replace").replace("\r\n", "\n") for path in paths)
        if not any(rule.pattern.search(text) for text in texts for rule in self.syntax.rules):
            where = self.project.where(f"suites.{self.name}.expect")
            open_target.notify(f"warning: {where} matches nothing in any case, so none expects a message.")

    def build_binary(self, context: CaseContext, mode: str) -> DeployedProgram:
        return context.build(context.tools.compiler, mode, log_only=not context.case.detail)

    def compile(self, context: CaseContext, mode: str) -> Compilation:
        """Raises NotUnderstoodError before it builds."""
        case = context.case
        origins = dict.fromkeys((case.source.origin, *case.sources))
        sources = {source.name: source for source in (_read(case, origin) for origin in origins)}
        expected = [one for source in sources.values() for one in read_expected(source, self.syntax)]
        deployed = self.build_binary(context, mode)
        log = rewrite(portable_log(deployed.program.log, _folders(context)), self.rules)
        messages = list(read_messages(log, self.syntax))
        return Compilation(deployed, sources, expected, log, messages, _failure(deployed.program))

    def problems(self, compilation: Compilation, *, has_golden: bool = False) -> list[Problem]:
        """A golden file answers for the messages that no comment expects."""
        matching = match_messages(compilation.expected, compilation.messages, self.syntax)
        if has_golden:
            matching = replace(matching, unexpected=matching.forbidden, matched=compilation.messages)
        status, main = compilation.deployed.program.status, compilation.main
        return message_problems(matching, main) or [
            *status_problems(status, matching.matched, matching.excused, main, self.syntax)
        ]

    def execute(self, context: CaseContext, case: Case, mode: str) -> Outcome:
        try:
            compilation = self.compile(context, mode)
        except NotUnderstoodError as error:
            return Outcome(Finding("skipped", str(error)))
        program, target = compilation.deployed.program, context.open_target.target
        if compilation.failure:
            return Outcome(compilation.failure, program)
        golden, saved = self.golden_on(case, target), self.saved_log(case, target)
        problems = self.problems(compilation, has_golden=saved is not None)
        # A case that has stated nothing yet can get its first golden file from `bless`.
        is_new = golden and saved is None and not compilation.expected
        if problems and is_new and not self.problems(compilation, has_golden=True):
            problems, saved = [], b""
        if finding := finding_of(problems, compilation.sources, compilation.log):
            return Outcome(finding, program)
        if golden and saved is not None and (finding := self._against_golden(golden, saved, compilation.log)):
            # `bless` takes the new content of a golden file from a cell's stdout.
            seen = Observation(Output(compilation.log), Output(), SUCCESS)
            return Outcome(finding, program, trial=Trial("", None, seen))
        return context.compare(compilation.deployed, mode) if case.detail else Outcome(None, program)

    def _against_golden(self, path: str, saved: bytes, log: bytes) -> Finding | None:
        if (finding := compare("stdout", Output(rewrite(saved, self.rules)), Output(log))) is None:
            return None
        name = relative_path(self.project, path)
        reason = f"{finding.reason.replace('stdout', 'the log', 1)}, from {name}"
        if not os.path.exists(path):
            reason = f"there are messages, and no {name}; if they are right, the task `bless` writes it"
        return replace(finding, reason=reason)


def _read(case: Case, origin: str) -> Source:
    return Source(os.path.relpath(origin, os.path.dirname(case.source.origin)), read_file(origin))


def _folders(context: CaseContext) -> dict[str, str]:
    """A compiler may spell the folder of a case in full, or from where it runs."""
    root, folder = context.open_target.project.root, os.path.dirname(context.case.source.origin)
    names = {path: f"{name}/" for path, name in context.paths().items() if name == "{project}"}
    relative = os.path.relpath(folder, root)
    return names | dict.fromkeys((folder, os.path.realpath(folder), relative, f"./{relative}"), "")


def _failure(program: Program) -> Finding | None:
    """A compiler can crash and still exit 0, as under a sanitizer that recovers."""
    if program.failure and not (program.spec.log_only and program.failure.crash):
        return program.failure
    crash = program.failure.crash if program.failure else ""
    crash = crash or crash_evidence(SUCCESS, program.log, program.toolchain.tool.crash, building=True)
    if not crash:
        return None
    facts = ("crash", Log(Output(program.log), dump=True, raw=True))
    log = program.log[:SHOWN_LOG_BYTES].decode(errors="replace")
    reason = f"the compiler crashed: {crash}"
    return Finding("build-failed", reason, without_data(crash), facts, log=log, crash=crash)
