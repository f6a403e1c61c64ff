"""The tasks `init` and `doctor`."""

from invoke import Context, task

from lanes.tasks.flags import help_for


@task(help={"project": "The folder to write. Default: this one."})
def init(context: Context, project: str = ".") -> None:
    """Write a small project that passes at once."""
    from lanes.commands.init import write_starter

    write_starter(project)


@task(help=help_for("project", host="An SSH alias: prove that this box can serve a lane."))
def doctor(context: Context, project: str = "", host: str = "") -> int:
    """Say which lanes can run here, and how to mend the rest."""
    from lanes.commands.doctor.box import prove_box
    from lanes.commands.doctor.lanes import check_lanes

    return prove_box(host, project) if host else check_lanes(project)
