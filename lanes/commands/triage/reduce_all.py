"""`reduce --all`: takes every failure of an ordinary run to a few bugs."""

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lanes.case.outcome import Outcome
from lanes.config.project import load_project
from lanes.core.disk import locked_folder
from lanes.core.errors import Status, UsageError, suggest
from lanes.core.interrupts import interrupt_deferred
from lanes.core.terminal_text import counted, one_line, say
from lanes.core.verdicts import ORACLE_FAULTS
from lanes.discover.case import Case
from lanes.report.events import Event, Note
from lanes.report.folder import RunFolder, default_folder, new_run_id, read_report
from lanes.report.merging import check_apart
from lanes.report.model import Report, Result, Run
from lanes.report.ownership import writing_to
from lanes.report.terminal import show_notes
from lanes.report.text import failures, title
from lanes.session.log import RunLog
from lanes.session.plan import Plan
from lanes.session.planning import plan_run
from lanes.session.session import Session
from lanes.triage.case_files import MAX_BYTES
from lanes.triage.failure import Failure, exactly, subject_in
from lanes.triage.grouping.bug_text import has_bug
from lanes.triage.grouping.bugs import Bugs
from lanes.triage.grouping.findings import Findings
from lanes.triage.grouping.parts import failure_parts
from lanes.triage.grouping.reducing import SuspectReducer
from lanes.triage.grouping.state import (
    FINISHED_FILE_NAME,
    CampaignFolder,
    Group,
    State,
    Suspect,
    Unexplained,
    check_no_campaign,
)
from lanes.triage.grouping.summary import finish, show
from lanes.triage.grouping.targets import TriageTargets

_NO_LIMIT_MB = 1 << 30
_NOT_REACHED = "The task ended before it came to this one."


class Request(msgspec.Struct, frozen=True):
    run: Path
    out: Path | None
    project: str
    target: str
    mode: str
    jobs: int
    unconfined: bool


def reduce_all(request: Request) -> Status:
    """Each failure begins as unexplained, so that the report accounts for it however the task ends."""
    stored, began = read_report(request.run), time.monotonic()
    chosen = _chosen(stored, request)
    first = subject_in(stored, chosen.results[0], request.project)
    project, run_id = load_project(first.project), new_run_id(f"reduce-{first.options.lane}")
    out = request.out or default_folder(project.root, run_id)
    check_apart(out, [request.run])
    check_no_campaign(out)
    with writing_to(out):
        out.mkdir(parents=True, exist_ok=True)

    def refuse() -> None:
        raise UsageError(f"Another task is writing to {out}.", "Name another folder with --out.")

    state = State(options=first.options, reduce=True, max_mb=_NO_LIMIT_MB, of_run=True)
    failed = [*failures(chosen), *(one for one in chosen.results if one.verdict == "not-run")]
    state.unexplained = [Unexplained(one, _why_not(one) or _NOT_REACHED) for one in failed]
    log = RunLog([])
    with locked_folder(out, refuse):
        folder, evidence = (
            CampaignFolder(out, state, FINISHED_FILE_NAME),
            RunFolder(out, keeps_long_outputs=False),
        )
        for result in (one for one in chosen.results if one.verdict == "xfail"):
            folder.note_known(f"expected: {result.expected}", result.case)
        say(f"{request.run} has {counted(len(failed), 'failure')}.")
        with log.keeping_results():
            for lane in dict.fromkeys(one.lane for one in failed):
                _LaneReducer(stored, request, lane, folder, evidence, log).run()
        with interrupt_deferred():
            ended = log.report(Run(run_id, "", "", first.options, ""), ()).runs[0]
            runs = [_as_ended(one, ended, time.monotonic() - began) for one in stored.runs or [ended]]
            report, headline = finish(folder, runs, evidence)
    show(report, headline, folder)
    if log.fault:
        raise log.fault
    if report.status in (Status.BROKEN, Status.INTERRUPTED):
        return report.status
    return Status.FAILED if state.unexplained else Status.FINE


def _chosen(report: Report, request: Request) -> Report:
    results = report.results
    if any(one.bug_folder for one in results):
        raise UsageError(
            f"The failures in {request.run} are reduced already.", "Name the folder of a lane's run."
        )
    for field, wanted in (("target", request.target), ("mode", request.mode)):
        known = {getattr(one, field) for one in results}
        if wanted and wanted not in known:
            raise UsageError(f"The run has no {field} '{wanted}'.", suggest(wanted, known))
        results = [one for one in results if wanted in ("", getattr(one, field))]
    if not results:
        raise UsageError(f"{request.run} has no cells.", "Name the folder of a lane's run.")
    return replace(report, results=results)


def _as_ended(stored: Run, ended: Run, seconds: float) -> Run:
    """The stored run says how to run each case again, and the rest is this task's."""
    return replace(
        stored,
        id=ended.id,
        seconds=round(seconds, 3),
        notes=ended.notes,
        problems=ended.problems,
        interrupted=ended.interrupted,
        stopped_early=False,
        comparison=None,
        options=replace(stored.options, shard=None),
    )


def _why_not(result: Result) -> str:
    """Why the verdict itself rules a reduction out, if it does."""
    if has_bug(result) and result.verdict != "xpass":
        return ""
    if result.verdict == "xpass":
        return "It passes, though it is expected to fail."
    if result.verdict in ORACLE_FAULTS:
        return f"It is {result.verdict}, so the oracle cannot check a smaller program."
    return f"It is {result.verdict}, which says nothing of the compiler."


class _LaneReducer:
    """One failure is worked on at a time, since what it comes to may explain the next."""

    def __init__(
        self,
        stored: Report,
        request: Request,
        lane: str,
        folder: CampaignFolder,
        evidence: RunFolder,
        log: RunLog,
    ) -> None:
        self._stored, self._request, self._log = stored, request, log
        self._folder, self._state, self._evidence = folder, folder.state, evidence
        waiting = (one for one in self._state.unexplained if one.reason == _NOT_REACHED)
        self._waiting = [one for one in waiting if one.result.lane == lane]
        self._explained: set[tuple[str, str, str]] = set()  # each a suite, a case and a signature

    def run(self) -> None:
        if not self._waiting:
            return
        try:
            plan = self._plan()
        except UsageError as error:
            for entry in self._waiting:
                entry.reason = one_line(error.problem)
            return
        with Session.with_plan(plan) as session, closing(TriageTargets(session, self._listen)) as targets:
            findings = Findings(session.expectations, self._folder, self._evidence)
            bugs = Bugs(plan, self._folder, findings, session.expectations)
            sizes = {job.case.id: job.case.source.size for job in plan.selected}
            # A small case is soon reduced, and its bug then spares the reduction of a large one.
            for entry in sorted(self._waiting, key=lambda one: sizes.get(one.result.case, 0)):
                entry.reason = "Its host broke."
                with self._log.surviving_host_failure():
                    self._settle(entry, lambda result: self._explain(result, plan, targets, bugs))

    def _plan(self) -> Plan:
        results = [one.result for one in self._waiting]
        subject = subject_in(
            self._stored, results[0], self._request.project, unconfined=self._request.unconfined
        )
        project = load_project(subject.project)
        if project.find_lane(subject.options.lane).builds_only:
            raise UsageError("A library cannot be reduced.", "")
        cells = (one for one in self._stored.results if one.lane == results[0].lane)
        options = replace(
            subject.options,
            targets=tuple(
                dict.fromkeys(one.target for one in cells if self._request.target in ("", one.target))
            ),
            modes=(),
            suites=tuple(dict.fromkeys(one.suite for one in results)),
            filter="|".join(dict.fromkeys(exactly(one.case) for one in results)),
            jobs=self._request.jobs,
            no_cache=True,
            recorded=False,
        )
        try:
            return plan_run(project, options)
        except UsageError as error:
            if options.filter not in error.problem:
                raise
            raise UsageError("The project no longer has this case.", "") from None

    def _settle(self, entry: Unexplained, explain: Callable[[Result], str]) -> None:
        try:
            entry.reason = explain(entry.result)
        except UsageError as error:
            entry.reason = one_line(error.problem)
        except KeyboardInterrupt:
            entry.reason = _NOT_REACHED
            raise
        if not entry.reason:
            self._state.unexplained.remove(entry)

    def _explain(self, result: Result, plan: Plan, targets: TriageTargets, bugs: Bugs) -> str:
        """Why no bug explains it, if none does."""
        cell = result.target, result.mode
        same_failure = result.suite, result.case, result.signature
        own = [bug for bug in self._state.bugs if result.case in bug.cases]
        if same_failure in self._explained and all(cell in bug.likeness.cells for bug in own):
            return ""
        subject = subject_in(self._stored, result, self._request.project)
        session = targets.get(result.target)
        case = subject.find(session.open())
        if case.source.size > MAX_BYTES:
            return f"It is larger than the limit of {MAX_BYTES >> 20} MB."
        if case.suite.runs_tests_together:
            return "It is a test of an external harness, which has no source of its own."
        with session.context(replace(case, made_up=True)) as context:
            outcome = context.outcome(result.mode)
        Failure(subject, result).confirm(outcome)
        problems = [
            self._reduce(group, case, result, plan, targets, bugs)
            for group in self._groups_of(outcome, case, result)
        ]
        if not any(problems):
            self._explained.add(same_failure)
        return next(filter(None, problems), "")

    def _groups_of(self, outcome: Outcome, case: Case, result: Result) -> list[Group]:
        source, labelled = Path(case.source.origin).read_bytes(), bool(case.suite.settings.generator)
        return [Group(part, result, "", 0) for part in failure_parts(outcome, source, labelled=labelled)]

    def _reduce(
        self, group: Group, case: Case, result: Result, plan: Plan, targets: TriageTargets, bugs: Bugs
    ) -> str:
        """The group is new each time, so that no failure is passed over."""
        blank = plan.blank_result(result.target, case, result.mode)
        reducer = SuspectReducer(
            Suspect(group.fingerprint, blank, case.id, 0), group, targets, bugs, lambda: None
        )
        reducer.run(case, plan.options.jobs)
        if not group.explained_on:
            return group.problem or f"{title(result)} could not be reduced."
        reducer.look_for_more(case, plan.options.jobs)
        self._folder.save()
        return ""

    def _listen(self, event: Event) -> None:
        if isinstance(event, Note):
            show_notes(event)
            self._log.emit(event)
