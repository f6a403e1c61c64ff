"""The tasks `test262.survey` and `test262.promote`."""

from invoke import Context, task

from lanes.tasks.flags import help_for, options_from

NAMESPACE = "test262"


@task(
    iterable=["target", "mode", "select"],
    help=help_for(
        *("project", "target", "mode", "filter", "select", "list_name", "jobs", "host", "no_cache"),
        lane="The lane to survey in. Default: plain.",
        suite="The Test262 suite, where the project has several.",
        out="The survey's folder. One that holds a survey is resumed. Default: reports/<run id>.",
    ),
)
def survey(
    context: Context,
    lane: str = "plain",
    project: str = "",
    suite: str = "",
    target: list[str] | None = None,
    mode: list[str] | None = None,
    filter: str = "",  # noqa: A002 - the flag's name
    select: list[str] | None = None,
    list_name: str = "",
    jobs: str = "",
    out: str = "",
    host: str = "",
    no_cache: bool = False,
) -> int:
    """Run a whole Test262 snapshot, and count outcomes by directory, feature and refusal code.

    It fails only when the harness does.
    """
    options = options_from(lane, locals() | {"suite": [suite] if suite else []})
    from pathlib import Path

    from lanes.config.project import load_project
    from lanes.commands.survey.survey import run_survey

    return run_survey(load_project(project), options, Path(out) if out else None)


@task(help=help_for("project", run="The folder that a survey wrote."))
def promote(context: Context, run: str, project: str = "") -> None:
    """Add the passes of a survey to the regression profile."""
    from pathlib import Path

    from lanes.config.project import load_project
    from lanes.commands.survey import promote as promotion

    promotion.promote(load_project(project), Path(run))
