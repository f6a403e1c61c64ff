"""The tasks `repro`, `reduce` and `bisect`."""

from invoke import Context, task

from lanes.tasks.flags import help_for

_CELL = {
    "case": "The id of a case that failed.",
    "project": "The folder with lanes.toml. Default: the run's.",
    "target": "The target, where the case failed on several.",
    "mode": "The mode, where the case failed in several.",
}


def _require(task_name: str, **flags: str) -> None:
    from lanes.core.errors import UsageError

    if missing := [f"--{name}" for name, value in flags.items() if not value]:
        raise UsageError(f"'{task_name}' needs {' and '.join(missing)}.", f"See `--help {task_name}`.")


@task(
    help=help_for(
        "run",
        **_CELL,
        output="The file for the reduced program.",
        script="Also write the check to this file, as a script for C-Vise or Shrink Ray.",
        jobs="How many candidates at once. Default: one for each core.",
    )
)
def reduce(
    context: Context,
    run: str = "",
    case: str = "",
    output: str = "",
    project: str = "",
    target: str = "",
    mode: str = "",
    script: str = "",
    jobs: str = "",
) -> int:
    """Shrink a failed case to a few lines that fail in the same way, on the host where it failed."""
    _require("reduce", run=run, case=case, output=output)
    from pathlib import Path

    from lanes.config.options import MAX_JOBS, whole_number
    from lanes.commands.triage.failure import stored_failure
    from lanes.commands.triage.reduce import reduce_failure

    return reduce_failure(
        stored_failure(run, case, project, target, mode),
        Path(output),
        script=Path(script) if script else None,
        jobs=whole_number(jobs, "--jobs", MAX_JOBS) if jobs else 0,
    )


@task(
    help=help_for(
        "run",
        **_CELL,
        out="The folder to write. Default: one under repro/ in the run's folder.",
        shell="Then open a shell on the target, with both sides in place.",
    )
)
def repro(
    context: Context,
    run: str = "",
    case: str = "",
    project: str = "",
    target: str = "",
    mode: str = "",
    out: str = "",
    shell: bool = False,
) -> None:
    """Rebuild one failure, and write a folder for a bug report: sources, commands, versions, outputs."""
    _require("repro", run=run, case=case)
    from pathlib import Path

    from lanes.commands.triage.failure import stored_failure
    from lanes.commands.triage.repro import default_folder, reproduce

    failure = stored_failure(run, case, project, target, mode)
    reproduce(failure, Path(out) if out else default_folder(run, failure), shell=shell)


@task(
    help=help_for(
        "project",
        good="A revision of the compiler at which the case passes.",
        bad="A revision at which it fails.",
        case="The id of the case. Default: the one that failed last time.",
        run="A run in which it failed, to take the lane, host, target, mode and seed from.",
        lane="Without --run, the lane. Default: plain.",
        target="The target. Default: one where it failed.",
        mode="The mode. Default: one in which it fails.",
    )
)
def bisect(
    context: Context,
    good: str = "",
    bad: str = "",
    case: str = "",
    run: str = "",
    project: str = "",
    lane: str = "",
    target: str = "",
    mode: str = "",
) -> int:
    """Find the commit of the compiler that broke a case. Your tree stays as it is.

    Exit status: 0 it found the commit, 1 skipped revisions leave several.
    """
    _require("bisect", good=good, bad=bad, **({"case": case} if run else {}))
    from lanes.config.options import Options
    from lanes.core.errors import UsageError
    from lanes.commands.triage.bisect import bisect, subject_of
    from lanes.commands.triage.failure import stored_failure

    if run and lane:
        raise UsageError("--run says which lane.", "Leave out --lane.")
    if run:
        return bisect(stored_failure(run, case, project, target, mode).subject, good, bad)
    options = Options(lane or "plain", (target,) * bool(target), (mode,) * bool(mode))
    return bisect(subject_of(project, options, case), good, bad)
