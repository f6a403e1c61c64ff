"""The task `lane`."""

from invoke import Context, task

from lanes.tasks.flags import help_for, options_from, out_folder


@task(
    iterable=["target", "mode", "suite", "select"],
    help=help_for(
        *("project", "target", "mode", "filter", "jobs", "out", "host"),
        *("suite", "select", "list_name", "seed", "count", "no_cache"),
        name="plain, sanitized, linux, windows or library-cross.",
        repeat="Run both sides this many times, to shake out races.",
        shard="I/N: run the I-th of N parts, from 1.",
        failed="Run only what failed last time.",
        fail_fast="Stop at the first failure.",
        watch="Keep running, and rerun what a saved file affects.",
        scheduler="The address of a Dask scheduler whose workers run the lane.",
        live="Take no build or oracle result from the cache or a recording, as a qualification demands.",
        execute="library-cross: also run each probe on its target.",
        recorded="Judge against recordings, in place of the oracle.",
    ),
)
def lane(
    context: Context,
    name: str,
    project: str = "",
    target: list[str] | None = None,
    mode: list[str] | None = None,
    filter: str = "",  # noqa: A002 - the flag's name
    jobs: str = "",
    out: str = "",
    host: str = "",
    repeat: str = "1",
    shard: str = "",
    no_cache: bool = False,
    suite: list[str] | None = None,
    select: list[str] | None = None,
    list_name: str = "",
    failed: bool = False,
    fail_fast: bool = False,
    execute: bool = False,
    recorded: bool = False,
    live: bool = False,
    seed: str = "",
    count: str = "",
    watch: bool = False,
    scheduler: str = "",
) -> int:
    """Build each case, run it beside the oracle on the target, and compare the bytes.

    For example:

      lane plain
      lane linux --target aarch64-linux-musl
      lane windows --filter 'string|exit'

    Exit status: 0 all is fine, 1 a cell failed, 2 bad usage or configuration,
    3 the harness or a host broke, 130 interrupted.
    """
    if name in ("--help", "-h"):  # a plain `inv` takes it for the lane's name
        from lanes.cli import main

        main(["inv", "--help", "lane"])
    folder = out_folder(out)
    options = options_from(name, locals())
    from lanes.config.project import load_project
    from lanes.pipeline import run_lane

    if watch:
        from lanes.commands.watch import watch_lane

        return watch_lane(project, options, folder)
    if scheduler:
        from lanes.commands.cluster import run_on_cluster

        return run_on_cluster(load_project(project), options, scheduler, folder).status
    return run_lane(load_project(project), options, folder).status
