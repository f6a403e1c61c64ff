"""`inv record`: stores what the oracle does, once two runs of it agree."""

import tempfile
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from lanes.config.options import Options
from lanes.config.project import Project
from lanes.core.errors import Status, UsageError
from lanes.core.inputs import RECORDING
from lanes.core.observation import Observation
from lanes.core.terminal_text import changed_lines, say
from lanes.discover.case import Case
from lanes.judge.finding import Finding
from lanes.judge.stored_observation import mentions, outputs, store
from lanes.judge.trials import Trial, judge
from lanes.kinds.loading import plan_run
from lanes.pipeline import Pipeline
from lanes.report.events import Event
from lanes.report.model import Result
from lanes.report.terminal import show_notes
from lanes.report.text import explanation
from lanes.run.context import CaseContext
from lanes.run.outcome import Outcome
from lanes.run.recordings import (
    MAX_BYTES,
    RefusedError,
    new_recording,
    path_for_lane,
    read_recording,
    write_recording,
)

_PARTS = ("stdout", "stderr", "files", "the driver's stdout", "the driver's stderr")


class _Recorder(Pipeline):
    applies_expectations = False

    def execute(self, context: CaseContext, case: Case, mode: str) -> Outcome:
        first, oracle = context.reference(mode), context.tools.oracle
        if first.finding or not (oracle and first.trial and (seen := first.trial.oracle)):
            return first
        runs = (seen, context.run(context.build(oracle, mode)))
        finding, trial = judge(context.rules, [Trial("", one, one) for one in runs])
        if finding := finding or self._unfit(context, seen):
            return Outcome(finding, None, first.oracle, trial)
        version = context.open_target.identities[oracle].record.version.partition("\n")[0]
        return Outcome(
            None, fields={"reason": self._write(case, context.open_target.target.triple, seen, version)}
        )

    def _unfit(self, context: CaseContext, seen: Observation) -> Finding | None:
        if mentions(seen, context.open_target.host.session.machine.root):
            return Finding("oracle-unstable", "its output names the temporary folder, which differs each run")
        if any(output.size > MAX_BYTES for output in outputs(seen)):
            return Finding("oracle-failed", f"its output is over the {MAX_BYTES >> 20} MB of a recording")
        return None

    def _write(self, case: Case, triple: str, seen: Observation, version: str) -> str:
        """Says what changed. The bytes are stored normalized, so that nothing changes by chance."""
        lane = self.plan.lane.name
        recording = new_recording(case, lane, triple, version, store(seen))
        path, lines = path_for_lane(case, lane, triple), ["new"]
        with suppress(FileNotFoundError, RefusedError):
            old, before = read_recording(path, case, lane)
            if old == recording:
                return "unchanged"
            if replace(old, format=recording.format) == recording:
                lines = ["upgraded"]
            else:
                lines = ["changed", *RECORDING.changes(old.inputs, recording.inputs)]
            lines += [f"the oracle, from {old.version} to {version}"] if old.version != version else []
            lines += [f"from {before.ending} to {seen.ending}"] if before.ending != seen.ending else []
            for part, ours, theirs in zip(_PARTS, outputs(before), outputs(seen), strict=False):
                lines += [f"{part}:", *changed_lines(ours.read(), theirs.read())] if ours != theirs else []
        write_recording(path, recording)
        return "\n".join(lines)


def record(project: Project, options: Options) -> Status:
    plan = plan_run(project, replace(options, live=True))
    jobs = [replace(job, modes=job.modes[:1]) for job in plan.selected if job.case.suite.needs_oracle]
    if not jobs or not all(job.case.suite.tool("oracle", plan.lane.name) for job in jobs):
        raise UsageError("The selected cases have no oracle to record.", "Add [oracle], or select others.")
    plan = replace(plan, selected=tuple(jobs))
    with tempfile.TemporaryDirectory() as out:
        report = _Recorder(plan, Path(out), [show_notes, _show]).run()
    for problem in report.runs[0].problems:
        say(f"error: {problem}")
    say(f"Recorded {report.counts['pass']} of {len(report.results)} in {project.root / 'recordings'}.")
    return report.status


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
