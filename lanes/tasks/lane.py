"""The task `lane`."""

from invoke import Context, task

from lanes.tasks.flags import help_for


@task(
    iterable=["target", "mode"],
    help=help_for(
        *("project", "target", "mode", "filter", "jobs", "out", "host"),
        name="plain, sanitized, linux, windows or library-cross.",
        repeat="Run both sides this many times, to shake out races.",
        shard="I/N: run the I-th of N parts, from 1.",
        no_cache="Read and write no cached build or oracle result.",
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
    from pathlib import Path

    from lanes.config.options import MAX_JOBS, MAX_REPEAT, Options, parse_shard, whole_number
    from lanes.config.project import load_project
    from lanes.pipeline import run_lane

    options = Options(
        lane=name,
        targets=tuple(target or ()),
        modes=tuple(mode or ()),
        filter=filter,
        host=host,
        jobs=whole_number(jobs, "--jobs", MAX_JOBS) if jobs else 0,
        repeat=whole_number(repeat, "--repeat", MAX_REPEAT),
        shard=parse_shard(shard) if shard else None,
        no_cache=no_cache,
    )
    return run_lane(load_project(project), options, Path(out) if out else None).status
