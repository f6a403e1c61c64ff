"""The task `fuzz`."""

from invoke import Context, task

from lanes.tasks.flags import help_for, options_from, out_folder


@task(
    iterable=["target", "mode", "suite"],
    help=help_for(
        *("project", "target", "mode", "jobs", "out", "host", "no_cache"),
        minutes="How long to go on, shared among the targets. Fractions are allowed. Default: 10.",
        lane="plain, sanitized, linux or windows. Default: plain.",
        suite="A suite with a generator. Repeatable. Default: all of the lane's.",
        seed="The first seed. Default: a random one, which is printed.",
        count="Stop after this many seeds, if that comes first.",
    ),
)
def fuzz(
    context: Context,
    minutes: str = "10",
    lane: str = "plain",
    project: str = "",
    suite: list[str] | None = None,
    target: list[str] | None = None,
    mode: list[str] | None = None,
    seed: str = "",
    count: str = "",
    jobs: str = "",
    out: str = "",
    host: str = "",
    no_cache: bool = False,
) -> int:
    """Run generated programs for a while, and keep one example of each new kind of failure.

    Exit status: 0 nothing new, 1 a new finding, 2 bad usage or configuration,
    3 the harness, a host or a generator broke, 130 interrupted.
    """
    folder = out_folder(out)
    options = options_from(lane, locals())
    from lanes.config.project import load_project
    from lanes.commands.fuzz.campaign import parse_minutes, run_campaign

    return run_campaign(load_project(project), options, parse_minutes(minutes), folder).status
