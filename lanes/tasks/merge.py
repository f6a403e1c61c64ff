"""The task `merge`."""

from invoke import Context, task

from lanes.tasks.flags import help_for


@task(iterable=["run"], help=help_for("out", run="The folder that a run wrote. Repeatable."))
def merge(context: Context, run: list[str] | None = None, out: str = "") -> int:
    """Join the reports of shards, targets or lanes into one.

    For example:

      merge --run shard-1 --run shard-2 --out whole

    It refuses a missing or repeated shard, and runs that had different compilers,
    cases or settings (exit 2). Otherwise its exit status is that of the whole run.
    """
    from pathlib import Path

    from lanes.report.merging import merge_runs

    return merge_runs([Path(path) for path in run or ()], Path(out) if out else None)
