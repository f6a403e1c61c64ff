"""The task `cases`."""

from invoke import Context, task

from lanes.tasks.flags import help_for, options_from


@task(
    iterable=["target", "mode", "suite", "select"],
    help=help_for(
        *("project", "target", "mode", "filter", "suite", "select", "list_name", "seed", "count"),
        lane="The lane whose cases to list. Default: plain.",
        shard="I/N: list the I-th of N parts, from 1.",
        failed="List only what failed last time.",
    ),
)
def cases(
    context: Context,
    lane: str = "plain",
    project: str = "",
    target: list[str] | None = None,
    mode: list[str] | None = None,
    filter: str = "",  # noqa: A002 - the flag's name
    suite: list[str] | None = None,
    select: list[str] | None = None,
    list_name: str = "",
    shard: str = "",
    failed: bool = False,
    seed: str = "",
    count: str = "",
) -> None:
    """List the cases that a lane would run with the same flags."""
    options = options_from(lane, locals())
    from lanes.config.project import load_project
    from lanes.commands.cases import print_cases
    from lanes.plan import make_plan

    print_cases(make_plan(load_project(project), options))
