"""Runs generated programs on a lane until the time is up."""

import secrets
import shutil
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import msgspec

from lanes import __version__
from lanes.config.lanes import find_lane
from lanes.config.options import MAX_COUNT, Options
from lanes.config.project import Project
from lanes.config.schema import listed
from lanes.run.scheduler import blank_result
from lanes.discover.case import Case, Suite
from lanes.discover.staging import staging_folder
from lanes.discover.suites import load_suites
from lanes.core.errors import CrosslaneError, HarnessError, UsageError
from lanes.run.expectations import Expectations
from lanes.generate.cases import generator_of
from lanes.generate.oracle_alone import run_oracle
from lanes.commands.fuzz.summary import conclude
from lanes.commands.fuzz.findings import Triage
from lanes.core.interrupts import interrupted_once
from lanes.plan import Job, Plan, check_packs, make_plan
from lanes.core.terminal_text import say
from lanes.report.folder import RunFolder, default_folder, new_run_id
from lanes.report.model import Report, Result, Run, TargetRecord
from lanes.run.results import with_outcome
from lanes.run.canary import check_canary
from lanes.run.context import CaseContext
from lanes.run.executor import Outcome
from lanes.run.open_target import OpenTarget
from lanes.core.targets import Target

MAX_MINUTES = 7 * 24 * 60
_PINNED_SHARE = 0.25
_FAILED_SEEDS_IN_A_ROW = 10
_PROGRESS_SECONDS = 30

Work = Callable[[], None]


def parse_minutes(text: str) -> float:
    with suppress(ValueError):
        if 0 < (minutes := float(text)) <= MAX_MINUTES:
            return minutes
    raise UsageError(
        f"--minutes is '{text}'.", f"Give a number above 0 and at most {MAX_MINUTES}, such as 0.5."
    )


def run_campaign(project: Project, options: Options, minutes: float, out: Path | None = None) -> Report:
    """What `inv fuzz` does."""
    plan = _first_plan(project, options)
    run_id = new_run_id(f"fuzz-{plan.lane.name}")
    folder = RunFolder(out or default_folder(project.root, run_id))
    return Campaign(plan, options.count or MAX_COUNT, folder).run(run_id, minutes * 60)


def _first_plan(project: Project, options: Options) -> Plan:
    """The plan of the first seed, which proves the generators before any host is opened."""
    lane = find_lane(options.lane)
    suites = [suite for suite in load_suites(project) if suite.settings.generator and not suite.lists_tests]
    if options.suites:
        names = options.suites
    else:
        wanted = (
            suite for suite in suites if suite.settings.lanes is None or lane.name in suite.settings.lanes
        )
        names = tuple(suite.name for suite in wanted)
    if lane.libraries or not names or set(names) - {suite.name for suite in suites}:
        raise UsageError(
            f"The {lane.name} lane has no suite with a generator{' by that name' * bool(options.suites)}.",
            f"Name one with --suite, or add one to {project.file}. "
            f"It has: {', '.join(suite.name for suite in suites) or 'none'}.",
        )
    seed = secrets.randbelow(10**9) if options.seed is None else options.seed
    return make_plan(project, msgspec.structs.replace(options, suites=names, seed=seed, count=1))


class Campaign:
    def __init__(self, plan: Plan, most: int, folder: RunFolder) -> None:
        self._expectations = Expectations(plan.project)
        self._generators = {suite: generator_of(suite) for suite in plan.suites}
        self._pinned = self._pinned_jobs(plan)
        suites = dict.fromkeys([*plan.suites, *(job.case.suite for job in self._pinned)])
        self._plan = msgspec.structs.replace(
            plan, suites=tuple(suites), selected=plan.selected + self._pinned
        )
        check_packs(self._plan)
        self._most = most
        self._folder = folder
        self._triage = Triage(self._expectations, folder, say)
        self._stop = threading.Event()
        self._seeds_begun = 1
        self._failed_seeds = dict.fromkeys(plan.suites, 0)
        self._targets: list[TargetRecord] = []
        self._notes: dict[str, None] = {}
        self._problems: dict[str, None] = {}

    def _pinned_jobs(self, plan: Plan) -> tuple[Job, ...]:
        """The cases that the expectations pin. Running them shows what the known bugs look like."""
        globs = tuple(glob for entry in self._expectations.entries.xfail for glob in listed(entry.case))
        options = msgspec.structs.replace(plan.options, suites=(), select=globs, seed=None, count=None)
        try:
            jobs = make_plan(plan.project, options).selected if globs else ()
        except UsageError as error:  # as when this lane has none of them
            say(f"No pinned case is run: {error.problem}")
            return ()
        return tuple(job for job in jobs if not job.case.suite.lists_tests)

    def run(self, run_id: str, seconds: float) -> Report:
        plan, began, interrupted = self._plan, time.monotonic(), False
        started = datetime.now(UTC).isoformat(timespec="seconds")
        say(f"Fuzzing {', '.join(plan.options.suites)} on {plan.lane.name}, from seed {plan.options.seed}.")
        with interrupted_once(), ExitStack() as opened:
            for generator in self._generators.values():
                opened.callback(generator.close)
            try:
                for target in plan.targets:
                    self._run_target(target, seconds / len(plan.targets))
            except KeyboardInterrupt:
                interrupted = True
            except Exception as error:  # a bug of our own must not cost the findings so far
                traceback.print_exc()
                self._problems[f"Crosslane failed: {error!r}"] = None
            run = Run(
                id=run_id,
                crosslane=__version__,
                project=str(plan.project.root),
                options=msgspec.structs.replace(plan.options, count=self._seeds_begun),
                started=started,
                seconds=round(time.monotonic() - began, 3),
                targets=tuple(self._targets),
                notes=(*self._notes, *self._folder.notes()),
                problems=tuple(self._problems),
                interrupted=interrupted,
            )
            return conclude(run, self._triage, self._folder)

    def _run_target(self, target: Target, seconds: float) -> None:
        self._stop.clear()
        try:
            with closing(OpenTarget(self._plan, target, self._note)) as open_target:
                self._targets.append(open_target.record)
                say(f"{target.triple}: {open_target.record.host}")
                check_canary(open_target)
                began, compared = time.monotonic(), self._compared()
                pinned = (partial(self._learn, open_target, job) for job in self._pinned)
                if not self._work(open_target, pinned, began + seconds * _PINNED_SHARE):
                    self._note("There was no time to run every pinned case: a finding may be a known one.")
                self._work(open_target, self._programs(open_target), began + seconds)
                self._problems |= dict.fromkeys([*open_target.watcher.changes(), *open_target.stale_hits()])
                if self._compared() == compared and not self._stop.is_set():
                    raise HarnessError(
                        f"On {target.triple}, no program was compared with the oracle.",
                        "Run the suite in a lane to see why.",
                    )
        except (CrosslaneError, OSError) as error:
            if isinstance(error, UsageError) and not self._compared():  # otherwise there is work to keep
                raise
            self._problems[str(error)] = None

    def _compared(self) -> int:
        return sum(self._triage.counts[what] for what in ("pass", "known", "new"))

    def _work(self, open_target: OpenTarget, works: Iterable[Work], deadline: float) -> bool:
        """Returns whether all was done. What has begun by the deadline is finished, and so is the first."""
        queue, lock = enumerate(works), threading.Lock()
        late = threading.Event()

        def take() -> None:
            while not (self._stop.is_set() or late.is_set()):
                with lock:
                    number, work = next(queue, (0, None))
                if work is None:
                    return
                if number and time.monotonic() >= deadline:
                    late.set()
                else:
                    self._attempt(work)

        workers = [threading.Thread(target=take, daemon=True) for _ in range(self._plan.options.jobs)]
        try:
            for worker in workers:
                worker.start()
            for worker in workers:
                worker.join(_PROGRESS_SECONDS)
                while worker.is_alive():
                    say(f"[{self._seeds_begun} seeds | {len(self._triage.groups)} findings]")
                    worker.join(_PROGRESS_SECONDS)
        except KeyboardInterrupt:
            self._stop.set()
            open_target.close()  # wakes the workers that wait for a process
            raise
        return not late.is_set()

    def _attempt(self, work: Work) -> None:
        try:
            work()
        except Exception as error:  # a broken host, or a bug of our own, is no finding
            if not self._stop.is_set():
                self._problems[str(error) if isinstance(error, CrosslaneError | OSError) else repr(error)] = (
                    None
                )
                self._stop.set()

    def _programs(self, open_target: OpenTarget) -> Iterator[Work]:
        """The suites take turns, and every target gets the same seeds."""
        first = next(iter(self._generators.values())).settings
        for number, seed in enumerate(first.seeds(self._plan.options.seed, self._most), 1):
            for suite, generator in self._generators.items():
                for case_id in generator.ids(seed):
                    yield partial(self._try, open_target, suite, case_id, seed, number)

    def _try(self, open_target: OpenTarget, suite: Suite, case_id: str, seed: int, number: int) -> None:
        self._seeds_begun = max(self._seeds_begun, number)
        try:
            case = self._generators[suite].case(case_id, seed, f"{secrets.token_hex(4)}-")
        except HarnessError as error:
            self._failed_seeds[suite] += 1
            if self._stop.is_set() or self._failed_seeds[suite] >= _FAILED_SEEDS_IN_A_ROW:
                raise
            self._note(error.problem)
            return
        self._failed_seeds[suite] = 0
        try:
            self._judge(open_target, case, seed)
        finally:  # or a long campaign would fill the disk
            staged = staging_folder()
            shutil.rmtree(staged / Path(case.source.origin).relative_to(staged).parts[0], ignore_errors=True)

    def _judge(self, open_target: OpenTarget, case: Case, seed: int) -> None:
        for context, result, outcome in self._cells(open_target, self._job(case)):
            if result.verdict in ("pass", "skipped"):
                self._triage.count(result.verdict)
            elif _oracle_cannot(context, result):
                self._triage.count("unusable")
            elif not self._stop.is_set():
                self._triage.sort(result, outcome, case, seed, _emulated(open_target))

    def _job(self, case: Case) -> Job:
        compiler, asked = case.suite.tool("compiler", self._plan.lane.name), self._plan.options.modes
        assert compiler, "the plan has checked"
        allowed = compiler.mode_names if case.directives.modes is None else case.directives.modes
        modes = (mode for mode in compiler.mode_names if mode in allowed)
        return Job(case, tuple(mode for mode in modes if not asked or mode in asked))

    def _learn(self, open_target: OpenTarget, job: Job) -> None:
        for _, result, outcome in self._cells(open_target, job):
            self._triage.learn(result, outcome, _emulated(open_target))

    def _cells(self, open_target: OpenTarget, job: Job) -> Iterator[tuple[CaseContext, Result, Outcome]]:
        """The evidence goes to a scratch folder, since only that of an example is kept."""
        with CaseContext.of(open_target, job.case) as context:
            for mode in job.modes:
                cell = blank_result(self._plan, open_target.target.triple, job.case, mode)
                if not self._expectations.skip_reason(job.case, cell, _emulated(open_target)):
                    outcome = context.outcome(mode)
                    if self._stop.is_set():  # what was in flight was cut off, and proves nothing
                        return
                    scratch = RunFolder(Path(context.new_folder()))
                    yield context, with_outcome(cell, outcome, scratch), outcome

    def _note(self, text: str) -> None:
        if text not in self._notes:
            self._notes[text] = None
            say(text)


def _emulated(open_target: OpenTarget) -> bool:
    return bool(open_target.record.host and open_target.record.host.emulation)


def _oracle_cannot(context: CaseContext, result: Result) -> bool:
    """A build's verdict comes before the oracle has run, and a compiler is right to decline a bad program."""
    if result.verdict in ("refused", "build-failed") and context.sides.oracle:
        return run_oracle(context, result.mode).finding is not None
    return result.verdict in ("oracle-failed", "oracle-unstable")
