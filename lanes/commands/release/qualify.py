"""Runs or gathers the lanes that a release requires, answers yes or no, and leaves the record."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lanes.commands.release import changes
from lanes.commands.release.decision import Decision
from lanes.commands.release.doubts import project_doubts
from lanes.commands.release.model import FORMAT, Qualification, Requirements
from lanes.commands.release.presentation import headline, requirement_lines, scope_lines
from lanes.commands.release.provenance import artifact_faults
from lanes.commands.release.record import forget_record, sign_record, write_record
from lanes.commands.release.requirements import (
    describe_artifacts,
    find_requirements,
    prepare_release,
    required_plans,
)
from lanes.commands.release.running import RequiredLanes
from lanes.commands.release.signing import check_key
from lanes.config.project import Project, load_project
from lanes.core.disk import read_file
from lanes.core.errors import CrosslaneError, Status, UsageError
from lanes.core.files import describe
from lanes.core.interrupts import interrupt_deferred
from lanes.core.passwords import redacted
from lanes.core.terminal_text import one_line, say
from lanes.report.folder import FILE_NAME, RunFolder, default_folder, new_run_id, read_report
from lanes.report.merging import check_apart, copy_outputs, joined
from lanes.report.model import Report
from lanes.report.overview import tally
from lanes.report.ownership import subfolder, write_own
from lanes.session.local_tools import Tools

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
    preparer = prepare_release(project)
    plans, interrupted = required_plans(project), False
    with closing(Tools(project)) as tools:
        lanes = RequiredLanes(plans, preparer, tools)
        lanes.identify_tools(given)
        required = find_requirements(plans, tools, given, request.artifacts)
        folder = RunFolder(out)
        names = [_take(path, folder) for path in request.runs]
        if not request.runs and (required.obstacles or not _is_hopeless(required)):
            try:
                lanes.run(required, folder, jobs=request.jobs, resume=request.resume)
                # The answer is about the project as it is at the end, whatever was edited meanwhile.
                plans = required_plans(load_project(project.root))
                required = find_requirements(plans, tools, (), request.artifacts)
            except KeyboardInterrupt:
                interrupted = True
            except CrosslaneError as error:
                required = replace(required, obstacles=(*required.obstacles, error.problem))
            names = lanes.reports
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
        builders=decision.builders,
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
    lines += [f"- {' '.join(reason.splitlines())}" for reason in top.reasons]
    counts = tally(Counter(result.verdict for result in decision.required))
    lines += [f"Record: SHA-256 {digest}", f"{top.answer.upper()}: {counts}. Report: {folder.path}"]
    for line in lines:
        say(one_line(line))
    return decision.status
