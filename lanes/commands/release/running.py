"""Runs the required lanes, each with what its own `prepare` builds, and keeps what can be resumed."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from lanes.build.prepare import Preparer
from lanes.commands.release.current_runs import changes, unseen_changes
from lanes.commands.release.decision import Decision
from lanes.commands.release.model import Requirements
from lanes.core.errors import CrosslaneError, UsageError
from lanes.core.inputs import RESUME
from lanes.core.targets import Target
from lanes.core.terminal_text import one_line, say
from lanes.report.folder import FILE_NAME, RunFolder, read_report
from lanes.report.merging import copy_outputs
from lanes.report.model import Report, Run, TargetRecord
from lanes.report.ownership import remove_old_run, subfolder
from lanes.report.terminal import show_notes
from lanes.session.local_tools import Tools, changed_read
from lanes.session.plan import Plan
from lanes.session.planning import plan_afresh
from lanes.session.session import Session
from lanes.session.several_lanes import QueuedLane, lane_locks, run_together


class RequiredLanes:
    """Each target of each plan is a run of its own, so that little is lost to an interruption."""

    def __init__(self, plans: Sequence[Plan], preparer: Preparer, tools: Tools) -> None:
        self._plans, self._preparer, self._tools = plans, preparer, tools
        self._places = {
            f"runs/{number}-{plan.lane.name}-{target.triple}/{FILE_NAME}": (plan, target)
            for number, plan in enumerate(plans, 1)
            for target in plan.targets
            if not plan.project.other_builder
        }
        self.reports: list[str] = []  # the paths in the folder of those that `run` made or kept

    def identify_tools(self, earlier: Sequence[Run]) -> None:
        """Opens a host only where one of the `earlier` runs tested a program that is installed there."""
        elsewhere = {plan.project.builder.triple for plan in self._plans if plan.project.other_builder}
        for run in earlier:
            if run.builder in elsewhere:
                self._tools.check_reads(run, only_the_projects=True)
        for turn in self._turns():
            self._tools.look_at(turn.values())
            for plan, target in turn.values():
                for run in earlier:
                    if any(_records([run], plan, target)):
                        self._tools.check_reads(run)
                for record in _records(earlier, plan, target):
                    if any(inputs.compiler.installed for inputs in record.inputs.values()):
                        self._tools.ask_host(plan, target, _alias(record, plan, target))
                        break

    def run(self, required: Requirements, folder: RunFolder, *, jobs: int, resume: bool) -> None:
        first = self._plans[0].options
        cores = {"jobs": jobs or first.jobs, "all_cores": first.all_cores and not jobs}
        files = {name: subfolder(folder.path, os.path.dirname(name)) / FILE_NAME for name in self._places}
        reached = set()  # the reports of a later turn are an older command's until then
        try:
            with lane_locks([plan for plan in self._plans if not plan.project.other_builder], self._preparer):
                for turn in self._turns():
                    runs = []
                    for name, (plan, target) in turn.items():
                        file = files[name]
                        if not (
                            resume and file.exists() and self._still_stands(file, plan, target, required)
                        ):
                            remove_old_run(file.parent)
                            options = replace(plan.options, targets=(target.triple,), **cores)
                            plan_now = partial(plan_afresh, plan.project.root, options)
                            runs.append(QueuedLane(plan_now, file.parent, bool(plan.host_aliases(target))))
                        reached.add(name)
                    run_together(replace(first, **cores), runs)
                    self._tools.look_at(turn.values())
        finally:
            for name, file in files.items():
                if name in reached and file.exists():
                    self.reports.append(name)
                    copy_outputs(read_report(file), file.parent, folder)
        say("")

    def _turns(self) -> Iterator[dict[str, tuple[Plan, Target]]]:
        runs = {name: (plan.options, target) for name, (plan, target) in self._places.items()}
        for names in self._preparer.turns(runs):
            yield {name: self._places[name] for name in names}

    def _still_stands(self, file: Path, plan: Plan, target: Target, required: Requirements) -> bool:
        """A failure stands too, or resuming would be a way to try until it passes."""
        requirement = next(need for one, need in zip(self._plans, required.needs, strict=True) if one is plan)
        places = tuple(place for place in requirement.places if place.triple == target.triple)
        alone = replace(required, needs=(replace(requirement, places=places),), obstacles=())
        try:
            report = read_report(file)
            faults = (fault.text for fault in Decision(alone, [report]).faults if fault.kind != "failed")
            reason = next(faults, "") or next(_changes_since(report, plan, target), "")
        except UsageError as error:
            reason = error.problem
        subject = f"{plan.lane.name} on {target.triple}"
        say(one_line(f"Running {subject} again. {reason}" if reason else f"Keeping {subject}: it finished."))
        return not reason


def _changes_since(report: Report, plan: Plan, target: Target) -> Iterator[str]:
    """Opens the host, since only it knows its image and its programs."""
    for run in report.runs:
        if changed := changed_read(plan.project, run.read):
            yield f"Since it ran, this file that its builds read has changed: {changed}."
    for record in _records(report.runs, plan, target):
        try:
            with Session.with_plan(plan, [show_notes]) as session:
                current = session.open(target, _alias(record, plan, target)).record.inputs
        except CrosslaneError as error:
            yield error.problem
            continue
        for suite, now in current.items():
            then = record.inputs[suite]
            for text in (*unseen_changes(suite, then, now), *changes(suite, then, now, RESUME)):
                yield f"{text[0].upper()}{text[1:]}."


def _records(runs: Sequence[Run], plan: Plan, target: Target) -> Iterator[TargetRecord]:
    of_lane = (run for run in runs if run.options.lane == plan.lane.name)
    return (record for run in of_lane for record in run.targets if record.triple == target.triple)


def _alias(record: TargetRecord, plan: Plan, target: Target) -> str:
    """The SSH host that it ran on, if the lane still has it. No other name from a report is connected to."""
    return record.host.name if record.host and record.host.name in plan.host_aliases(target) else ""
