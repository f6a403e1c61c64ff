"""Runs all of a snapshot, or what the flags select of it, to count outcomes rather than to judge them."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import msgspec
from msgspec.structs import replace

from lanes.build.prepare import run_prepare
from lanes.commands.survey import journal as journals
from lanes.commands.survey import summary as summaries
from lanes.commands.survey.journal import Cell, EngineRecord, Header, Journal
from lanes.commands.survey.settings_digest import SettingsDigest
from lanes.config.options import Options
from lanes.config.project import Project
from lanes.core.disk import locked_folder
from lanes.core.errors import HarnessError, Status, UsageError, suggest
from lanes.core.files import digest_of
from lanes.core.terminal_text import counted, say
from lanes.core.verdicts import status_of
from lanes.discover.case import Job
from lanes.kinds.base import Suite
from lanes.kinds.loading import lane_suites, load_suites
from lanes.kinds.test262.suite import Test262
from lanes.report.events import Event, Note, Tick
from lanes.report.folder import default_folder, new_run_id
from lanes.report.model import Report, Result, TargetRecord
from lanes.report.ownership import check_replaceable, not_ours, write_own, writing_to
from lanes.session.lock import lane_lock
from lanes.session.plan import Plan, make_plan
from lanes.session.session import Session
from lanes.session.targets import targets_of_run

_PROGRESS_SECONDS = 10
_AFRESH = "Name another folder with --out, to start a new survey."
_DIFFERENCES = {"settings": "the suite, its compiler's table or its harness"}


def find_suite(project: Project, name: str) -> str:
    names = [one for one, table in project.settings.suites.items() if table.get("kind") == "test262"]
    if not names:
        raise UsageError(f"{project.file} has no Test262 suite.", 'Add one, with kind = "test262".')
    if name not in names and (name or len(names) > 1):
        raise UsageError(f"Name a Test262 suite of {project.file} with --suite.", suggest(name, names))
    return name or names[0]


def suite_named(suites: Iterable[Suite], name: str) -> Test262:
    """For a name that `find_suite` gave."""
    return cast("Test262", next(suite for suite in suites if suite.name == name))


def run_survey(project: Project, options: Options, out: Path | None) -> Status:
    name = find_suite(project, next(iter(options.suites), ""))
    table = {key: value for key, value in project.settings.suites[name].items() if key != "profile"}
    project = replace(
        project, settings=replace(project.settings, suites=project.settings.suites | {name: table})
    )
    suites = load_suites(project)
    suite = _Snapshot(name, suite_named(suites, name).settings, project)
    options = replace(options, suites=(name,))
    targets = targets_of_run(project, options)
    run_prepare(project, [(replace(options, suites=(suite.name,)), targets)])
    plan = replace(
        make_plan(project, options, lane_suites(project, options, [suite]), suites), targets=targets
    )
    out = out or default_folder(project.root, new_run_id("survey"))
    with _sole_writer(out), lane_lock(plan, say):
        settings = SettingsDigest(plan, suite, table)
        journal = _open_journal(out, _header(plan, suite, settings.value), settings)
        survey = _Survey(plan, journal)
        say(f"Surveying {survey.left()} cells, with {len(journal.cells)} done before, into {out}")
        reports = survey.run(out)
        summary = summaries.summarize(journal, survey.left())
        write_own(out / summaries.FILE_NAME, msgspec.json.format(msgspec.json.encode(summary)) + b"\n")
    say("\n".join(summaries.summary_lines(summary)))
    if not summary.left and all(report.status <= Status.FAILED for report in reports):
        return Status.FINE
    resume = f"{counted(summary.left, 'cell')} left. The same command with --out {out} goes on from here."
    if any(report.status == Status.INTERRUPTED for report in reports):
        say(resume)
        return Status.INTERRUPTED
    problems = [problem for report in reports for problem in report.runs[0].problems]
    problems += [
        f"{one.case}: {one.reason}" for report in reports for one in report.results if one.verdict == "error"
    ]
    raise HarnessError(f"The survey is incomplete. {next(iter(problems), '')}", resume)


@contextmanager
def _sole_writer(out: Path) -> Iterator[None]:
    def refuse() -> None:
        raise UsageError(
            f"Another survey is writing to {out}.", "Wait for it to end, or name another folder with --out."
        )

    with writing_to(out):
        out.mkdir(parents=True, exist_ok=True)
    with locked_folder(out, refuse):
        check_replaceable(out / summaries.FILE_NAME)
        if (out / journals.FILE_NAME).is_symlink():
            raise not_ours(out / journals.FILE_NAME)
        yield


def _header(plan: Plan, suite: Test262, settings: str) -> Header:
    return Header(
        journals.VERSION,
        suite.name,
        suite.checkout.commit,
        plan.lane.name,
        tuple(sorted(target.triple for target in plan.targets)),
        tuple(sorted(plan.selected[0].modes)),
        settings,
        tuple(suite.settings.harness),
    )


def _open_journal(out: Path, header: Header, settings: SettingsDigest) -> Journal:
    if not (path := out / journals.FILE_NAME).exists():
        return Journal(path, header)
    journal = Journal.read(out)
    journal.header = settings.upgraded(journal.header)
    for field in Header.__struct_fields__:
        if getattr(journal.header, field) != getattr(header, field):
            what = _DIFFERENCES.get(field, f"the {field}")
            raise UsageError(f"Since the survey in {out} began, there is a change in {what}.", _AFRESH)
    return journal


class _Snapshot(Test262):
    stages_privately = True  # the staged tests of a whole snapshot would take gigabytes


class _Survey:
    def __init__(self, plan: Plan, journal: Journal) -> None:
        self._plan = plan
        self._journal = journal
        self._tests = {job.case.id: job.case.detail for job in plan.selected}
        self._shown = time.monotonic()

    def _waiting(self, triple: str) -> Iterator[Job]:
        done = self._journal.cells
        for job in self._plan.selected:
            if modes := tuple(mode for mode in job.modes if (job.case.detail.name, triple, mode) not in done):
                yield Job(job.case, modes)

    def left(self) -> int:
        return sum(len(job.modes) for target in self._plan.targets for job in self._waiting(target.triple))

    def run(self, out: Path) -> list[Report]:
        """Each sitting on each target keeps a report of its own, with the evidence."""
        reports = []
        for target in self._plan.targets:
            # With nothing left, one case still runs: an old survey must not speak for a new compiler.
            jobs = tuple(self._waiting(target.triple)) or self._plan.selected[:1]
            plan = replace(self._plan, targets=(target,), selected=jobs)
            folder = out / new_run_id(target.triple)
            reports.append(Session.with_plan(plan).run(folder, [self._listen], expect_failures=False))
            if reports[-1].status == Status.INTERRUPTED:
                break
        return reports

    def _listen(self, event: Event) -> None:
        journal = self._journal
        match event:
            case Result() if status_of(event.verdict) != Status.BROKEN:
                test = self._tests[event.case]
                code = event.symptom if event.verdict == "refused" else ""
                features = test.matter.features
                journal.add(
                    Cell(test.name, event.target, event.mode, event.verdict, features, code, event.reason)
                )
            case TargetRecord():
                digest = digest_of([tool.digest for tool in event.tools])
                if journal.engines.get(event.triple, digest) != digest:
                    raise UsageError(f"The compiler has changed since {journal.path} began.", _AFRESH)
                journal.add(EngineRecord(event.triple, digest))
                say(f"{event.triple}: {event.host}")
            case Note(text):
                say(text)
            case Tick() if time.monotonic() - self._shown >= _PROGRESS_SECONDS:
                self._shown = time.monotonic()
                say(f"{len(journal.cells)} cells done")
