"""A campaign's bugs: merges the reduced programs that show the same one, and writes a folder for each."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lanes.case.context import CaseContext
from lanes.case.results import with_outcome
from lanes.core.errors import CrosslaneError
from lanes.core.terminal_text import counted, one_line, say
from lanes.discover.case import Case
from lanes.judge.expectations import Cell
from lanes.judge.votes import confirmed_side
from lanes.report.folder import new_run_id
from lanes.report.manifest import Manifest
from lanes.report.model import Result, TargetRecord
from lanes.session.expectations import Expectations
from lanes.session.plan import Plan
from lanes.triage.bisection import find_culprits
from lanes.triage.check import leading_comments
from lanes.triage.failure import Subject
from lanes.triage.grouping.bug_text import add_file, describe, describe_in_new_place, has_bug
from lanes.triage.grouping.findings import Findings
from lanes.triage.grouping.likeness import Likeness
from lanes.triage.grouping.state import Bug, CampaignFolder, Group, Suspect
from lanes.triage.grouping.targets import TriageTargets
from lanes.triage.grouping.votes import doubt_of, with_all_votes
from lanes.triage.mutation.printing_line import PrintingLine
from lanes.triage.repro_folder import sources_folder, write_repro
from lanes.triage.revision import settings_of

_MOST_DUPLICATES = 5


def _code(text: bytes) -> bytes:
    return text[leading_comments(text) :].strip()


class Reduced(msgspec.Struct, frozen=True):
    case: Case
    results: list[Result]  # in each target and mode
    likeness: Likeness
    title: str
    validity: str  # what the validity check left unchecked


class Bugs:
    """A bug that the expectations already have goes by the id of its case."""

    def __init__(
        self, plan: Plan, folder: CampaignFolder, findings: Findings, expectations: Expectations
    ) -> None:
        self._plan, self._folder, self._state = plan, folder, folder.state
        self._findings, self._expectations = findings, expectations
        self._adding = threading.Lock()
        self._records: dict[str, TargetRecord] = {}
        self._names: set[bytes] = set()
        self.pinned: dict[Cell, Likeness] = {}

    def is_generated(self, suite: str) -> bool:
        """Whether a generator writes the suite's programs, and not a person."""
        return any(one.settings.generator for one in self._plan.suites if one.name == suite)

    @property
    def has_any(self) -> bool:
        return bool(self._state.bugs)

    def has_new_name(self, program: bytes) -> bool:
        """Whether it is one line with a name that no line before it had. That may well be another bug."""
        line = PrintingLine.of(program)
        names = {token.text for token in line.inside if token.kind == "word"} if line else set()
        with self._folder.lock:
            is_new = not names <= self._names
            self._names |= names
        return is_new

    def likenesses(self) -> Iterator[tuple[Bug | str, Likeness]]:
        yield from ((cell[3], likeness) for cell, likeness in list(self.pinned.items()))
        yield from ((bug, bug.likeness) for bug in list(self._state.bugs))

    def unexamined_pinned(self, cell: tuple[str, str]) -> list[tuple[Case, Result]]:
        return [
            (case, result)
            for case, result in self._findings.pinned_cells
            if (result.target, result.mode) == cell and result.cell not in self.pinned
        ]

    def with_program(self, text: bytes, cell: tuple[str, str]) -> Bug | None:
        """The bug whose reduced program this is, but for the comments at the top."""
        code = _code(text)
        for bug in list(self._state.bugs):
            with suppress(OSError):
                reduced = (self._folder.path / bug.file).read_bytes()
                if cell in bug.likeness.cells and _code(reduced) == code:
                    return bug
        return None

    def count_unexamined(self) -> None:
        with self._folder.lock:
            self._state.unexamined += 1

    def attribute(
        self, bug: Bug | str, group: Group, suspect: Suspect, cells: list[tuple[str, str]], program: Case
    ) -> None:
        with self._folder.lock:
            group.explained_on += [cell for cell in cells if cell not in group.explained_on]
            if isinstance(bug, Bug):
                bug.programs.add(suspect.cell.case)
                if self._state.of_run and suspect.cell.case not in bug.cases:
                    bug.cases.append(suspect.cell.case)
            else:
                self._folder.note_known(f"like {bug}", suspect.cell.case, program)

    def excuse(self, cause: str, group: Group, suspect: Suspect, program: Case) -> None:
        """For a reduced mutant whose difference is left to the implementation."""
        cell = suspect.cell.target, suspect.cell.mode
        with self._folder.lock:
            group.explained_on += [] if cell in group.explained_on else [cell]
            self._folder.note_excused(cause, suspect.cell.case, program)

    def try_everywhere(
        self, case: Case, targets: TriageTargets, check_stop: Callable[[], None]
    ) -> list[Result]:
        results = []
        for target in self._plan.targets:
            cells = [self._plan.blank_result(target.triple, case, mode) for mode in self._plan.modes_of(case)]
            try:
                session = targets.get(target.triple, votes=True)
                self._records[target.triple] = session.open().record
                with session.context(case) as context:
                    results += [self._result(context, cell) for cell in cells]
            except CrosslaneError as error:
                results += [replace(cell, verdict="not-run", reason=error.problem) for cell in cells]
            check_stop()
        return results

    def _result(self, context: CaseContext, cell: Result) -> Result:
        if reason := self._expectations.skip_reason(context.case, cell, context.open_target.hosts.emulated):
            return replace(cell, verdict="skipped", reason=reason)
        return with_outcome(cell, context.outcome(cell.mode), self._findings.evidence)

    def add(
        self,
        reduced: Reduced,
        group: Group,
        suspect: Suspect,
        targets: TriageTargets,
        check_stop: Callable[[], None],
    ) -> None:
        own = suspect.cell.target, suspect.cell.mode
        cells = list(
            dict.fromkeys([own, *((one.target, one.mode) for one in reduced.results if has_bug(one))])
        )
        likeness = replace(reduced.likeness, cells=cells)
        with self._adding:
            bugs = sorted(self._state.bugs, key=lambda bug: not bug.likeness.misread_texts)
            others = (bug for bug in bugs if likeness.matches(bug.likeness))
            bug = self._expected_as(reduced.case, likeness) or next(others, None)
            group.fruitless = group.fruitless + 1 if isinstance(bug, Bug) else 0
            if isinstance(bug, Bug):
                self._merge(bug, likeness, reduced.case)
                for other in others if likeness.traits and not likeness.traits[0].is_generated else ():
                    if other.likeness.matches(bug.likeness):  # or else the program has both
                        self._join(bug, other)
            bug = bug or self._report(reduced, likeness, suspect, targets, check_stop)
            self.attribute(bug, group, suspect, cells, reduced.case)

    def _expected_as(self, case: Case, likeness: Likeness) -> str:
        """The id of the case in the expectations that is this very program, or surely has its bug."""
        words = Path(case.source.origin).read_bytes().split()
        for pinned, result in self._findings.pinned_cells:
            other = self.pinned.get(result.cell)
            is_alike = (
                result.target,
                result.mode,
            ) in likeness.cells and result.verdict == likeness.fingerprint.kind[0]
            is_copy = is_alike and Path(pinned.source.origin).read_bytes().split() == words
            if is_copy or (other and likeness.is_surely(other)):
                return result.case
        return ""

    def _merge(self, bug: Bug, likeness: Likeness, case: Case) -> None:
        """The program is kept, in case the merge is wrong."""
        say(f"{case.id} reduces to {bug.folder}.")
        with self._folder.lock:
            bug.likeness.absorb(likeness)
            bug.duplicates += 1
        if bug.duplicates <= _MOST_DUPLICATES and self._folder.has_room_for(case.source.size):
            name = f"duplicates/{bug.duplicates}-{Path(case.source.path).name}"
            add_file(self._folder.path / bug.folder, name, Path(case.source.origin))

    def _join(self, bug: Bug, other: Bug) -> None:
        """For two reports that a third program has shown to be of one bug."""
        with self._folder.lock:
            self._state.bugs.remove(other)
            bug.absorb(other)
            name = self._folder.new_folder(f"{bug.folder}/duplicates")
            with suppress(FileNotFoundError):
                (self._folder.path / other.folder).rename(self._folder.path / name)
            self._folder.save()
        say(f"{other.folder} is {bug.folder} too, and is now {name}.")
        other.file = f"{name}/{Path(other.file).name}"
        describe_in_new_place(other, self._folder.path)

    def _report(
        self,
        reduced: Reduced,
        likeness: Likeness,
        suspect: Suspect,
        targets: TriageTargets,
        check_stop: Callable[[], None],
    ) -> Bug:
        case, cell, plan = reduced.case, suspect.cell, self._plan
        run = plan.as_run(new_run_id(plan.lane.name))
        options = replace(run.options, suites=(cell.suite,), filter="")
        if not self._state.of_run:
            options = replace(options, seed=suspect.seed, count=1)
        run = replace(run, options=options, targets=tuple(self._records.values()))
        others = [one for one in reduced.results if one.cell != cell.cell]
        name = self._folder.new_folder("bugs")
        out, file = self._folder.path / name, f"{name}/{Path(case.source.path).name}"
        manifest = Manifest(out)
        try:
            with targets.get(cell.target, votes=True).context(case) as context:
                outcome = with_all_votes(context, context.outcome(cell.mode), cell.mode)
                family = context.tools.compiler.tool.family
                check_stop()
                write_repro(out, context, outcome, cell.mode, run, others=others, is_bug=True)
                results = [with_outcome(cell, outcome, self._findings.evidence), *others]
            text = Path(case.source.origin).read_bytes()
            manifest.write(Path(file).name, text)
            self._folder.has_room_for(sum(path.lstat().st_size for path in out.rglob("*")))
            check_stop()
        except BaseException:
            with suppress(OSError):  # the folder stays if someone has put a file in it
                manifest.remove(manifest.names())
                out.rmdir()
            raise
        bug = Bug(reduced.title, file, len(text.splitlines()), suspect.seed, results, likeness)
        bug.reference_mode = case.suite.reference_mode if results[0].verdict == "diverged" else ""
        if bug.reference_mode:  # one of the two is wrong, whatever the engines say
            wrong = {"oracle": cell.mode, "binary": bug.reference_mode}
            bug.wrong_mode = wrong.get(confirmed_side(outcome.votes), "")
        else:
            bug.doubt = doubt_of(results[0].verdict, outcome.votes, family)
        bug.validity = reduced.validity
        with self._folder.lock:
            self._state.bugs.append(bug)
        describe(bug, self._folder.path)
        say(f"New bug in {counted(bug.lines, 'line')}: {self._folder.path / file}")
        return bug

    def bisect(self, bug: Bug, check_stop: Callable[[], None]) -> None:
        cell, project = bug.results[0], self._plan.project
        options = replace(
            self._plan.options,
            seed=bug.seed,
            count=1,
            targets=(cell.target,),
            modes=(cell.mode,),
            suites=(cell.suite,),
            no_prepare=True,
        )
        try:
            sources = sources_folder(self._folder.path.absolute() / bug.folder, project.root, cell.case)
            subject = Subject(str(project.root), options, cell.case, str(sources))
            commit = find_culprits(subject, settings_of(project).good, "HEAD", check_stop).summary
        except CrosslaneError as error:
            check_stop()
            commit = f"not found. {one_line(error.problem)}"
        bug.commit = commit
        describe(bug, self._folder.path)
        say(f"First bad commit of {bug.folder}: {commit}")
