"""The tasks `qualify`, `verify` and `diff`."""

from invoke import Context, task

from lanes.tasks.flags import help_for

_ARTIFACT = "A release archive that must be the compiler's pack. Repeatable."


@task(
    iterable=["run", "artifact"],
    help=help_for(
        *("project", "jobs", "out"),
        run="Judge this run's folder, made anywhere, and run nothing. Repeatable.",
        resume="Keep the lanes in --out that finished and are still current.",
        artifact=_ARTIFACT,
        sign="An SSH key to sign the record with: a private key, or a public one that ssh-agent holds.",
        baseline="An earlier run or qualification: list what changed since.",
    ),
)
def qualify(
    context: Context,
    project: str = "",
    out: str = "",
    run: list[str] | None = None,
    resume: bool = False,
    artifact: list[str] | None = None,
    baseline: str = "",
    jobs: str = "",
    sign: str = "",
) -> int:
    """Run all that [[release.require]] demands, answer yes or no, and leave a record.

    For example:

      qualify --out release --artifact dist/compiler.tar.gz
      qualify --run shard-1 --run shard-2

    Exit status: 0 yes, 1 no, 2 bad usage or configuration,
    3 no, because a lane could not run, 130 interrupted.
    """
    from pathlib import Path

    from msgspec.structs import replace

    from lanes.config.options import MAX_JOBS, whole_number
    from lanes.config.project import load_project
    from lanes.commands.release.qualify import Request, qualify, remove_old_answer

    request = Request(
        out=Path(out) if out else None,
        runs=tuple(map(Path, run or ())),
        resume=resume,
        artifacts=tuple(map(Path, artifact or ())),
        baseline=Path(baseline) if baseline else None,
        key=Path(sign) if sign else None,
    )
    remove_old_answer(request)
    request = replace(request, jobs=whole_number(jobs, "--jobs", MAX_JOBS) if jobs else 0)
    return qualify(load_project(project), request)


@task(
    iterable=["artifact"],
    help={
        "folder": "The folder that `qualify` wrote.",
        "artifact": _ARTIFACT,
        "allowed_signers": "A file of keys, in ssh-keygen's format. One of them must have signed the record.",
    },
)
def verify(
    context: Context, folder: str, artifact: list[str] | None = None, allowed_signers: str = ""
) -> int:
    """Check a qualification's record, offline and without the project.

    Exit status: 0 it is intact and says yes, 1 it was changed, says no or lacks an allowed
    signature, 2 bad usage.
    """
    from pathlib import Path

    from lanes.commands.release.record import verify

    signers = Path(allowed_signers) if allowed_signers else None
    return verify(Path(folder), [Path(path) for path in artifact or ()], signers)


@task(help={"before": "The folder of the earlier run.", "after": "The folder of the later run."})
def diff(context: Context, before: str, after: str) -> int:
    """List the cells that regressed, were fixed or disappeared between two runs.

    Exit status: 1 if a cell regressed, disappeared, or is new and fails; 2 bad usage; otherwise 0.
    """
    from pathlib import Path

    from lanes.commands.release.changes import diff_runs

    return diff_runs(Path(before), Path(after))
