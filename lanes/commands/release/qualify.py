"""Runs or gathers the lanes that a release requires, answers yes or no, and leaves the record."""

import os
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lanes.commands.release import changes
from lanes.commands.release.decision import Decision
from lanes.commands.release.doubts import project_doubts
from lanes.commands.release.model import FORMAT, Place, Qualification, Requirement, Requirements
from lanes.commands.release.presentation import headline, requirement_lines, scope_lines
from lanes.commands.release.provenance import artifact_faults
from lanes.commands.release.record import forget_record, sign_record, write_record
from lanes.commands.release.requirements import (
    describe_artifacts,
    find_requirements,
    prepare_release,
    required_plans,
)
from lanes.commands.release.signing import check_key
from lanes.config.project import Project, load_project
from lanes.core.disk import read_file
from lanes.core.errors import CrosslaneError, Status, UsageError
from lanes.core.files import describe
from lanes.core.interrupts import interrupt_deferred
from lanes.core.passwords import redacted
from lanes.core.terminal_text import one_line, say
from lanes.kinds.loading import plan_afresh
from lanes.plan import Plan
from lanes.report.folder import FILE_NAME, RunFolder, default_folder, new_run_id, read_report
from lanes.report.merging import check_apart, copy_outputs, joined
from lanes.report.model import Report
from lanes.report.overview import tally
from lanes.report.ownership import remove_old_run, subfolder, write_own
from lanes.run.open_target import OpenTarget
from lanes.runs import LaneRun, lane_locks, run_together

_CHANGES_SHOWN = 50


class Request(msgspec.Struct, frozen=True):
    out: Path | None = None
    runs: tuple[Path, ...] = ()
    resume: bool = False
    artifacts: tuple[Path, ...] = ()
    baseline: Path | None = None
    jobs: int = 0
    key: Path | None = None  # to sign the record with


def remove_old_answer(request: Request) -> None:
    """An older pass must not stand for a qualification that fails to start, or is killed."""
    if request.out:
        check_apart(request.out, [*request.runs, *filter(None, [request.baseline])])
        forget_record(request.out, signing=bool(request.key))


def qualify(project: Project, request: Request) -> Status:
    """What `inv qualify` does."""
    if request.resume and (request.runs or not request.out):
        raise UsageError(
            "--resume needs --out, and no --run.", "Give --out the unfinished qualification's folder."
        )
    out = request.out or default_folder(project.root, new_run_id("qualify"))
    remove_old_answer(request)
    if request.key:
        check_key(request.key)
    baseline = changes.comparable(request.baseline) if request.baseline else None
    describe_artifacts(request.artifacts)
    given = [run for path in request.runs for run in read_report(path).runs]
    prepare_release(project)
    plans = required_plans(project)
    required = find_requirements(plans, given, request.artifacts)
    folder = RunFolder(out)
    names, interrupted = [_take(path, folder) for path in request.runs], False
    if not request.runs and (required.obstacles or not _is_hopeless(required)):
        try:
            _run_lanes(plans, required, request, folder, names)
            # The answer is about the project as it is at the end, whatever was edited meanwhile.
            required = find_requirements(required_plans(load_project(project.root)), (), request.artifacts)
        except KeyboardInterrupt:
            interrupted = True
        except UsageError as error:
            required = replace(required, obstacles=(*required.obstacles, error.problem))
    if interrupted:
        stopped = "The qualification was interrupted; --resume goes on from here."
        required = replace(required, obstacles=(*required.obstacles, stopped))
    status = _conclude(folder, required, names, baseline, None if interrupted else request.key)
    return Status.INTERRUPTED if interrupted else status


def _is_hopeless(required: Requirements) -> bool:
    """Whether the answer is no whatever the lanes say. They may take hours."""
    in_doubt = any(not doubt.is_allowed(required.policy) for doubt in project_doubts(required))
    return in_doubt or any(artifact_faults(required))


def _take(path: Path, folder: RunFolder) -> str:
    """Copies a report that was made elsewhere, byte for byte."""
    file = path if path.is_file() else path / FILE_NAME
    name = f"runs/{describe(file, '').digest[:16]}/{FILE_NAME}"
    subfolder(folder.path, os.path.dirname(name)).mkdir(parents=True, exist_ok=True)
    content = read_file(file)
    if not ((copy := folder.path / name).is_file() and read_file(copy) == content):
        write_own(copy, content)
    copy_outputs(read_report(file), file.parent, folder)
    return name


def _run_lanes(
    plans: Sequence[Plan], required: Requirements, request: Request, folder: RunFolder, names: list[str]
) -> None:
    """Each target is a run of its own, so that little is lost to an interruption. Adds each to `names`."""
    runs, files, first = [], {}, plans[0].options
    jobs = {"jobs": request.jobs or first.jobs, "all_cores": first.all_cores and not request.jobs}
    with lane_locks(plans):
        for number, (plan, requirement) in enumerate(zip(plans, required.needs, strict=True), 1):
            for place, target in zip(requirement.places, plan.targets, strict=True):
                name = f"runs/{number}-{requirement.lane}-{place.triple}/{FILE_NAME}"
                files[name] = file = subfolder(folder.path, os.path.dirname(name)) / FILE_NAME
                if (
                    request.resume
                    and file.exists()
                    and _still_stands(file, plan, required, requirement, place)
                ):
                    continue
                remove_old_run(file.parent)
                options = replace(plan.options, targets=(place.triple,), **jobs)
                plan_now = partial(plan_afresh, plan.project.root, options)
                runs.append(LaneRun(plan_now, file.parent, bool(plan.boxes(target))))
        try:
            run_together(replace(first, **jobs), runs)
        finally:
            for name, file in files.items():
                if file.exists():
                    names.append(name)
                    copy_outputs(read_report(file), file.parent, folder)
    say("")


def _still_stands(
    file: Path, plan: Plan, required: Requirements, requirement: Requirement, place: Place
) -> bool:
    """A failure stands too, or resuming would be a way to try until it passes."""
    alone = replace(requirement, places=(place,))
    wanted = redacted(replace(required, needs=(alone,), obstacles=()))
    try:
        faults = Decision(wanted, [read_report(file)]).faults
        reasons = [fault.text for fault in faults if fault.kind != "failed"]
    except UsageError as error:
        reasons = [error.problem]
    reasons += [
        f"A change to the suite '{cases.suite}' could go unseen: {cases.undeclared}."
        for cases in requirement.cases
        if cases.undeclared
    ]
    reasons = reasons or _host_changes(read_report(file), plan, place)
    subject = f"{requirement.lane} on {place.triple}"
    say(one_line(f"Running {subject} again. {reasons[0]}" if reasons else f"Keeping {subject}: it finished."))
    return not reasons


def _host_changes(report: Report, plan: Plan, place: Place) -> list[str]:
    """Only the host knows its image and its oracle. If it cannot be reached now, the finished run stands."""
    target = next(target for target in plan.targets if target.triple == place.triple)
    for then in (record for run in report.runs for record in run.targets):
        box = then.host.name if then.host and then.host.name in plan.boxes(target) else ""
        try:
            with OpenTarget(plan, target, say, box=box) as open_target:
                now = redacted(open_target.record)
        except CrosslaneError:
            continue
        if then.host != now.host:
            return ["Its host or image has changed."]
        if changed := {*now.tools} - {*then.tools}:
            return [f"Its {min(tool.role for tool in changed)} has changed."]
    return []


def _conclude(
    folder: RunFolder, required: Requirements, names: Sequence[str], baseline: Report | None, key: Path | None
) -> Status:
    reports = [read_report(folder.path / name) for name in names]
    required = redacted(required)  # as the reports are
    decision, merged = Decision(required, reports), joined(reports)
    record = Qualification(
        format=FORMAT,
        made=datetime.now(UTC).isoformat(timespec="seconds"),
        qualified=not decision.faults,
        reasons=tuple(fault.text for fault in decision.faults),
        demand=required,
        ran=decision.ran,
        waivers=decision.waivers,
        reports=tuple(names),
        changes=changes.changes(baseline, merged) if baseline else None,
    )
    top = headline(record, decision)
    with interrupt_deferred():
        folder.write(merged, top)
        digest, content = write_record(folder.path, record, merged)
    lines = [*requirement_lines(record, decision), *scope_lines(record, decision)]
    if key:
        lines += [f"Signature: {sign_record(folder.path, content, key)}"]
    if extra := len(merged.results) - len(decision.required):
        lines += [f"Cells in the reports that are not required, and do not count: {extra}."]
    if record.changes is not None:
        lines += [
            *list(changes.change_lines(record.changes))[:_CHANGES_SHOWN],
            changes.summary(record.changes),
        ]
    lines += [f"- {' '.join(reason.splitlines())}" for reason in record.reasons]
    counts = tally(Counter(result.verdict for result in decision.required))
    lines += [f"Record: SHA-256 {digest}", f"{top.answer.upper()}: {counts}. Report: {folder.path}"]
    for line in lines:
        say(one_line(line))
    return decision.status
