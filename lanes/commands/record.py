"""`inv record`: stores what the oracle does, once two runs of it agree."""

from contextlib import suppress

from msgspec.structs import replace

from lanes.case.context import CaseContext
from lanes.case.outcome import Outcome
from lanes.case.recordings import (
    MAX_BYTES,
    RefusedError,
    new_recording,
    path_for_lane,
    read_recording,
    write_recording,
)
from lanes.case.results import with_outcome
from lanes.config.options import Options
from lanes.config.project import Project
from lanes.core.errors import HarnessError, Status, UsageError
from lanes.core.inputs import RECORDING
from lanes.core.observation import Observation
from lanes.core.terminal_text import changed_lines, say
from lanes.discover.case import Case
from lanes.judge.finding import Finding
from lanes.judge.stored_observation import mentions, outputs, store
from lanes.judge.trials import Trial, judge
from lanes.report.events import Event, Finished, Started
from lanes.report.folder import new_run_id
from lanes.report.model import Result
from lanes.report.terminal import show_notes
from lanes.report.text import explanation
from lanes.session.planning import plan_run
from lanes.session.session import Session

_PARTS = ("stdout", "stderr", "files", "the driver's stdout", "the driver's stderr")


def record(project: Project, options: Options) -> Status:
    plan = plan_run(project, replace(options, live=True))
    jobs = [replace(job, modes=job.modes[:1]) for job in plan.selected if job.case.suite.needs_oracle]
    if not jobs or not all(job.case.suite.tool("oracle", plan.lane.name) for job in jobs):
        raise UsageError("The selected cases have no oracle to record.", "Add [oracle], or select others.")
    plan = replace(plan, selected=tuple(jobs))
    with Session.with_plan(plan, [show_notes, _show]) as session:
        run = plan.as_run(new_run_id("record"))
        session.log.emit(Started(run))
        session.work_on_each_job(lambda job, runner: runner.visit(job, _record))
        report = session.report(run, session.blank_results())
    if session.log.fault:
        raise session.log.fault
    session.log.emit(Finished(report))
    for problem in report.runs[0].problems:
        say(f"error: {problem}")
    say(f"Recorded {report.counts['pass']} of {len(report.results)} in {project.root / 'recordings'}.")
    return report.status


def _record(context: CaseContext, cell: Result) -> Result:
    """A `pass` here says only that the recording is written. It enters no report."""
    oracle = context.tools.oracle
    assert oracle, "`record` has checked"
    doubt = "" if oracle.tool.native else context.launcher_doubt()
    if doubt:
        raise HarnessError(doubt)
    first = context.reference(cell.mode)
    if first.finding or not (first.trial and first.trial.oracle):
        _check_launcher(context, first)
        return with_outcome(cell, first, None)
    seen = first.trial.oracle
    runs = (seen, context.run_once(context.build(oracle, cell.mode)))
    finding, trial = judge(context.rules, [Trial("", one, one) for one in runs])
    _check_launcher(context, first)
    finding = finding or _unfit(context, seen)
    if finding:
        return with_outcome(cell, Outcome(finding, None, first.oracle, trial), None)
    version = context.open_target.toolchains.identities[oracle].record.version.partition("\n")[0]
    return replace(cell, verdict="pass", reason=_write(context.case, cell, seen, version))


def _check_launcher(context: CaseContext, reference: Outcome) -> None:
    """A recording outlasts the run, so the launcher is tried again for each."""
    if reference.oracle and not reference.oracle.toolchain.tool.native:
        fault = context.launcher_fault(reference, [reference.oracle])
        if fault or context.open_target.hosts.launcher_proof.recheck():
            raise HarnessError(fault or context.open_target.hosts.launcher_proof.stopped)


def _unfit(context: CaseContext, seen: Observation) -> Finding | None:
    if context.hindered:
        return Finding("error", context.explain_refusals(context.hindered))
    if mentions(seen, context.open_target.hosts.main.current.machine.root):
        return Finding("oracle-unstable", "its output names the temporary folder, which differs each run")
    if any(output.size > MAX_BYTES for output in outputs(seen)):
        return Finding("oracle-failed", f"its output is over the {MAX_BYTES >> 20} MB of a recording")
    return None


def _write(case: Case, cell: Result, seen: Observation, version: str) -> str:
    """Says what changed. The bytes are stored normalized, so that nothing changes by chance."""
    recording = new_recording(case, cell.lane, cell.target, version, store(seen))
    path, lines = path_for_lane(case, cell.lane, cell.target), ["new"]
    with suppress(FileNotFoundError, RefusedError):
        old, before = read_recording(path, case, cell.lane)
        if old == recording:
            return "unchanged"
        if replace(old, format=recording.format) == recording:
            lines = ["upgraded"]
        else:
            lines = ["changed", *RECORDING.changes(old.inputs, recording.inputs)]
        if old.version != version:
            lines.append(f"the oracle, from {old.version} to {version}")
        if before.ending != seen.ending:
            lines.append(f"from {before.ending} to {seen.ending}")
        for part, ours, theirs in zip(_PARTS, outputs(before), outputs(seen), strict=False):
            if ours != theirs:
                lines += [f"{part}:", *changed_lines(ours.read(), theirs.read())]
    write_recording(path, recording)
    return "\n".join(lines)


def _show(event: Event) -> None:
    if isinstance(event, Result) and event.verdict == "pass":
        state, *details = event.reason.split("\n")
        say("\n    ".join([f"{state:9} {event.case} [{event.target}]", *details]))
    elif isinstance(event, Result):
        say(
            "\n    ".join(
                [f"NOT RECORDED, {event.verdict}: {event.case} [{event.target}]", *explanation(event)]
            )
        )
