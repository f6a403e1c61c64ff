"""The tasks that keep verdicts useful: `bless`, `worklist`, `record` and `scoreboard`."""

from invoke import Context, task

from lanes.tasks.flags import help_for, options_from, out_folder, required

_SELECTION = ("lane", "project", "target", "suite", "select", "filter", "jobs", "host")


@task(help=help_for("run", "project", "filter", reason="Why the failures are expected."))
def bless(context: Context, run: str = "", reason: str = "", project: str = "", filter: str = "") -> None:  # noqa: A002
    """Add, update and remove expectations, and update golden files, to match a run."""
    from lanes.commands.bless.command import bless

    bless(required(run, "--run"), reason, project, filter)


@task(help=help_for("project", target="A target triple. Default: this machine's.", run="List from this run."))
def worklist(context: Context, target: str = "", project: str = "", run: str = "") -> None:
    """List what is skipped or expected to fail on a target, by reason."""
    from lanes.config.project import load_project
    from lanes.commands.worklist import show_worklist

    show_worklist(load_project(project), target, run)


@task(iterable=["target", "suite", "select"], help=help_for(*_SELECTION))
def record(
    context: Context,
    lane: str = "plain",
    project: str = "",
    target: list[str] | None = None,
    suite: list[str] | None = None,
    filter: str = "",  # noqa: A002
    jobs: str = "",
    host: str = "",
    select: list[str] | None = None,
) -> int:
    """Store the oracle's results, for targets where it cannot run."""
    options = options_from(lane, locals())
    from lanes.config.project import load_project
    from lanes.commands.record import record

    return record(load_project(project), options)


@task(iterable=["target", "suite", "select"], help=help_for(*_SELECTION, "out"))
def scoreboard(
    context: Context,
    lane: str = "plain",
    project: str = "",
    target: list[str] | None = None,
    suite: list[str] | None = None,
    filter: str = "",  # noqa: A002
    jobs: str = "",
    host: str = "",
    out: str = "",
    select: list[str] | None = None,
) -> int:
    """Run the cases on every engine, and show who agrees with whom."""
    folder = out_folder(out)
    options = options_from(lane, locals())
    from lanes.config.project import load_project
    from lanes.commands.scoreboard import scoreboard

    return scoreboard(load_project(project), options, folder)
