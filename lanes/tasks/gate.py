"""The task `gate`."""

from invoke import Context, task

from lanes.tasks.flags import help_for, options_from


@task(
    help=help_for(
        *("project", "filter", "no_cache"),
        jobs="How many cases at once, in both lanes together. Default: one for each core.",
        out="The folder for plain/ and sanitized/, the two reports. Default: reports/<run id>.",
    )
)
def gate(
    context: Context,
    project: str = "",
    jobs: str = "",
    out: str = "",
    filter: str = "",  # noqa: A002 - the flag's name
    no_cache: bool = False,
) -> int:
    """Run the plain and the sanitized lane together, and pass only if both do.

    The exit status is the worse of the two.
    """
    from pathlib import Path

    from lanes.config.project import load_project
    from lanes.commands.gate import remove_old_gate, run_gate

    if out:
        remove_old_gate(Path(out))
    options = options_from("plain", locals())
    return run_gate(load_project(project), options, Path(out) if out else None)
