"""The task `bench.builds`."""

from invoke import Context, task

from lanes.tasks.flags import help_for

NAMESPACE = "bench"


@task(help=help_for("project", iterations="How many exact rebuilds, and how many after an edit. Default: 5."))
def builds(context: Context, iterations: str = "5", project: str = "") -> None:
    """Time the compiler on a generated program: with an empty cache, unchanged, and after an edit.

    Samples and medians go to stdout as JSON, and progress to stderr.
    """
    import msgspec

    from lanes.commands.bench import MAX_ITERATIONS, measure_builds
    from lanes.config.options import whole_number
    from lanes.config.project import load_project

    count = whole_number(iterations, "--iterations", MAX_ITERATIONS)
    print(msgspec.json.format(msgspec.json.encode(measure_builds(load_project(project), count))).decode())
