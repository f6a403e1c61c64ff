"""The task `compat`."""

from invoke import Context, task

from lanes.tasks.flags import help_for, options_from, out_folder


@task(
    iterable=["target", "mode", "status"],
    help=help_for(
        *("project", "target", "mode", "jobs", "out", "host", "no_cache"),
        lane="plain, sanitized, linux or windows. Default: plain.",
        write="Write the surface manifest, if the profile holds.",
        status="Only list the rows that are static, dynamic-only, unsupported or out-of-scope. Repeatable.",
        owner="Only list the rows of this owner.",
    ),
)
def compat(
    context: Context,
    project: str = "",
    write: bool = False,
    status: list[str] | None = None,
    owner: str = "",
    lane: str = "plain",
    target: list[str] | None = None,
    mode: list[str] | None = None,
    jobs: str = "",
    out: str = "",
    host: str = "",
    no_cache: bool = False,
) -> int:
    """Check the compatibility profile against the oracle and the compiler, or list its rows.

    Exit status: 0 it holds, 1 it does not, 2 bad usage or configuration,
    3 the harness or a host broke, 130 interrupted.
    """
    folder = None if status or owner else out_folder(out)
    options = options_from(lane, locals())
    from lanes.commands.compat.check import check_profile, list_rows
    from lanes.config.project import load_project
    from lanes.core.errors import UsageError

    if not (status or owner):
        return check_profile(load_project(project), options, folder, write=write)
    if write:
        raise UsageError("--status and --owner only list rows, and check nothing.", "Use --write alone.")
    list_rows(load_project(project), status or [], owner)
    return 0
