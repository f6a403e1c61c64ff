"""Tries another source in a case's place, and says whether it is a proper program and how it fails."""

import codecs
import os
import shutil
from pathlib import Path

import msgspec

from lanes.config.schema import Argv, Seconds
from lanes.discover.case import Case
from lanes.discover.directives import read_directives
from lanes.discover.staging import restage, staging_folder
from lanes.core.documents import Table, convert
from lanes.core.errors import UsageError
from lanes.judge.trials import oracle_failure
from lanes.core.observation import SUCCESS
from lanes.run.context import CaseContext, unbuilt_reference
from lanes.run.executor import Outcome
from lanes.run.open_target import OpenTarget
from lanes.build.project_command import ProjectCommand
from lanes.judge.fingerprint import Manner, manner_of
from lanes.commands.triage.passes import leading_comments
from lanes.discover.neighbours import with_neighbours


class Settings(Table, frozen=True):
    valid: Argv = ()
    packs: Argv = ()
    timeout: Seconds = 60


class Check:
    """Any number of threads may use it."""

    def __init__(self, open_target: OpenTarget, case: Case) -> None:
        project = open_target.project
        self._open_target = open_target
        self._mode = open_target.plan.options.modes[0]
        self._settings = settings = convert(project.settings.reduce, Settings, project.file, "reduce")
        self._valid = ProjectCommand(
            project, open_target.build_machine, "reduce.valid", settings.valid, settings.packs, ("source", "tmp")
        )
        self.has_validity_check = bool(settings.valid)
        self.case = with_neighbours(case)
        self.original = Path(case.source.origin).read_bytes()
        self.deadline: float | None = None  # for each run of a candidate, in place of the case's own
        self._head = self._fixed_part(self.original)

    def _fixed_part(self, content: bytes) -> object:
        """The directives. A kind that has none may read anything in the comments at the top."""
        if self.case.suite.reads_directives:
            return read_directives(content, self._open_target.project.settings.directives, self.case.id)
        content = content.removeprefix(codecs.BOM_UTF8)
        return content[: leading_comments(content)].strip()

    def admits(self, content: bytes) -> bool:
        """Whether it has the case's directives, and something after them. This builds nothing."""
        body = content.removeprefix(codecs.BOM_UTF8)
        try:
            return leading_comments(body) < len(body) and self._fixed_part(content) == self._head
        except UsageError:  # the cut made a faulty directive of a comment further down
            return False

    def manner(self, content: bytes, kind: tuple[str, ...]) -> Manner | None:
        """None unless it is a proper program whose failure is of that kind."""
        outcome, complaint = self.examine(content, kind)
        manner = manner_of(outcome)
        return manner if manner and manner.kind == kind and not complaint else None

    def examine(self, content: bytes, kind: tuple[str, ...] = ()) -> tuple[Outcome, UsageError | None]:
        """What comes of it, and what `[reduce] valid` has against it, which is asked only if it matters."""
        case = restage(self.case, {self.case.source.path: content}, f"{os.urandom(4).hex()}-")
        if self.deadline:
            directives = msgspec.structs.replace(case.directives, timeout=self.deadline)
            case = msgspec.structs.replace(case, directives=directives)
        staged = {case.source.origin}
        try:
            with CaseContext.of(self._open_target, case) as context:
                if content != self.original:  # other runs may be using what a kind makes of the original
                    staged.add(context.case.source.origin)
                outcome = self._oracle_fault(context) or context.outcome(self._mode)
                manner = manner_of(outcome)
                matters = self.has_validity_check and manner and kind in ((), manner.kind)
                return outcome, self._complaint(context) if matters else None
        finally:
            for path in map(Path, staged):
                if path.is_relative_to(root := staging_folder()):
                    shutil.rmtree(root / path.relative_to(root).parts[0], ignore_errors=True)

    def _oracle_fault(self, context: CaseContext) -> Outcome | None:
        """The oracle goes first: it vouches for what the compiler will not build, and saves most builds."""
        if context.sides.oracle is None:
            return None
        oracle = context.build(context.sides.oracle, self._mode)
        if failure := oracle.program.failure:
            return Outcome(unbuilt_reference(failure))
        finding = oracle_failure(context.rules, context.run_alone(oracle))
        return Outcome(finding) if finding else None

    def _complaint(self, context: CaseContext) -> UsageError | None:
        os.makedirs(tmp := context.new_folder())
        source = context.case.source.origin
        seen = self._valid.run(self._open_target.project.root, self._settings.timeout, source=source, tmp=tmp)
        return None if seen.ending == SUCCESS else self._valid.failed(seen, self.case.id)
