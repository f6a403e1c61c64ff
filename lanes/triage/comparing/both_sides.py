"""Tests one job with the base and with the new compiler, each through its kind."""

from contextlib import ExitStack
from functools import partial

import msgspec
from msgspec.structs import replace

from lanes.case.context import CaseContext
from lanes.case.results import with_outcome
from lanes.discover.case import Job
from lanes.judge.finding import Finding
from lanes.judge.trials import Trial
from lanes.report.folder import RunFolder
from lanes.report.model import Result
from lanes.session.cell_runner import CellRunner
from lanes.target.workload import base_is_reference
from lanes.triage.comparing.tested import Tested, UnsteadyError
from lanes.triage.comparing.todays_files import refuse_todays_files


class Side(msgspec.Struct):
    """What came of a job with one compiler, by mode."""

    results: dict[str, Result] = {}
    passed: dict[str, Tested] = {}


def try_side(
    runner: CellRunner, job: Job, keep: ExitStack, folder: RunFolder | None = None, base: Side | None = None
) -> Side:
    """Where the suite has no oracle, `base` is the reference. Without one, this is the base."""
    side = Side()
    contexts: dict[int, CaseContext] = {}
    has_no_oracle = base_is_reference(runner.open_target.workload.options, job.case.suite)

    def test(context: CaseContext, cell: Result) -> Result:
        if has_no_oracle:
            context.stand_in = partial(_against, base.passed.get(cell.mode), context) if base else _as_it_is
        outcome = context.outcome(cell.mode)
        contexts[id(context)] = context
        result = with_outcome(cell, outcome, folder)
        if result.verdict == "pass":
            side.passed[cell.mode] = Tested(context, outcome)
        return result

    side.results = {result.mode: result for result in runner.results(job, test, keep)}
    for context in contexts.values():
        refuse_todays_files(context)
    return side


def _as_it_is(trial: Trial) -> Trial:
    return replace(trial, oracle=trial.binary)


def _against(base: Tested | None, context: CaseContext, trial: Trial) -> Trial | Finding:
    if base is None or not base.runs:
        return Finding("oracle-failed", "nothing to compare with: there is no oracle, and the base fails")
    assert trial.binary
    # The two ran in different folders, and a program may print its own.
    if context.conduct(trial.binary, trial.directory) in base.conduct:
        return _as_it_is(trial)
    try:
        base.run_again()
    except UnsteadyError:
        return Finding("oracle-unstable", "there is no oracle, and the base disagrees with itself")
    return replace(trial, oracle=base.runs[0][1])
