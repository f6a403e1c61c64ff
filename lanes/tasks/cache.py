"""The tasks under `cache`."""

from invoke import Context, task

from lanes.tasks.flags import help_for, options_from, required

NAMESPACE = "cache"


@task
def show(context: Context) -> None:
    """Say where the cache is, and what it holds."""
    from lanes.commands.cache.show import show_cache

    show_cache()


@task
def clear(context: Context) -> None:
    """Delete every cached build and oracle result."""
    from lanes.build.cache.store import Store

    Store().clear()
    show(context)


@task(help=help_for("run", "filter"))
def why(context: Context, run: str = "", filter: str = "") -> None:  # noqa: A002
    """Say why each case of a run missed the cache."""
    from lanes.commands.cache.show import explain_misses

    explain_misses(required(run, "--run"), filter)


@task(
    iterable=["target", "suite"],
    help=help_for("lane", "project", "target", "suite", "filter", "jobs", "host"),
)
def identity(
    context: Context,
    lane: str = "plain",
    project: str = "",
    target: list[str] | None = None,
    suite: list[str] | None = None,
    filter: str = "",  # noqa: A002
    jobs: str = "",
    host: str = "",
) -> int:
    """Run a lane uncached, populating and cached, and fail on any drift."""
    options = options_from(lane, locals())
    from lanes.commands.cache.identity import check_identity
    from lanes.config.project import load_project

    return check_identity(load_project(project), options)
