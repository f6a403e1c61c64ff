"""The tasks that run cases."""

from pathlib import Path

from lanes.cli.declare import task
from lanes.cli.flags import Flags


@task(
    "name! project target mode filter jobs out host repeat shard no_cache suite select list_name failed "
    "fail_fast execute recorded live seed count watch scheduler param timeout_factor verbose no_prepare "
    "unconfined changed timings events show_output",
    name="The lane: plain, sanitized, linux, windows, macos, emulated, library-cross, or the project's own.",
)
def lane(flags: Flags) -> int:
    """Build the test cases, run them on the lane's targets, and check what they do.

    For example:

      lane plain
      lane linux --target aarch64-linux-musl
      lane emulated --target wasm32-wasi
      lane windows --filter 'string|exit'

    Exit status: 0 all is fine, 1 a cell failed, 2 bad usage or configuration,
    3 the harness or a host broke, 130 interrupted.
    """
    out, options = flags.out_folder(), flags.options(flags.name)
    flags.refuse_together("watch", "scheduler")
    flags.refuse_together("changed", "scheduler")
    flags.refuse_together("timings", "scheduler")
    if flags.watch:
        from lanes.commands.watch.watcher import watch_lane

        return watch_lane(flags.project, options, out)
    if flags.scheduler:
        from lanes.commands.cluster import run_on_cluster

        return run_on_cluster(flags.load(), options, flags.scheduler, out).status
    from lanes.commands.lane import run

    return run(flags.project, options, out)


@task("lane project target mode filter suite select list_name shard timings failed seed count")
def cases(flags: Flags) -> None:
    """List the cases that a lane would run with the same flags."""
    from lanes.commands.cases import print_cases

    options = flags.options()
    print_cases(flags.load(), options)


@task(
    "project jobs out filter no_cache param timeout_factor verbose events show_output",
    jobs="How many cases at once, in both lanes together. Default: one for each core.",
    out="The folder for plain/ and sanitized/, the two reports. Default: reports/<run id>.",
)
def gate(flags: Flags) -> int:
    """Run the plain and the sanitized lane together, and pass only if both do.

    The exit status is the worse of the two.
    """
    from lanes.commands.gate import remove_old_gate, run_gate

    if out := flags.path("out"):
        remove_old_gate(out)
    return run_gate(flags.load(), flags.options(), out)


@task(
    "base base_param tolerance budget lane project target mode filter suite select list_name jobs out host "
    "execute recorded seed count param timeout_factor verbose no_prepare unconfined events",
    unconfined="Let the base's build write to your repository, and generated programs write anywhere.",
)
def compare(flags: Flags) -> int:
    """Say whether the compiler is worse than another revision: in behaviour, time, memory or size.

    For example:

      compare --base main
      compare --base-param cc=gcc-12 --lane linux

    Exit status: 0 nothing is surely worse, 1 behaviour regressed or a measure is surely worse,
    2 bad usage or configuration, 3 something could not be tested, 130 interrupted.
    """
    from lanes.commands.compare.command import compare
    from lanes.triage.comparing.limits import parse_limits

    out = flags.out_folder()
    limits = parse_limits(flags.tolerance, flags.budget)
    return compare(flags.load(), flags.options(), flags.base, tuple(flags.base_param or ()), limits, out)


@task("lane project target suite filter jobs host select param timeout_factor verbose events")
def record(flags: Flags) -> int:
    """Store the results of the oracle (the reference), for targets where it cannot run."""
    from lanes.commands.record import record

    return record(flags.load(), flags.options())


@task("lane project target suite filter jobs host out select param timeout_factor verbose events")
def scoreboard(flags: Flags) -> int:
    """Run the cases on every engine, and show which engines agree."""
    from lanes.commands.scoreboard import scoreboard

    out = flags.out_folder()
    return scoreboard(flags.load(), flags.options(), out)


@task(
    "lane project suite target mode filter select list_name jobs out host no_cache events",
    defaults={"suite": ""},
    suite="The Test262 suite, where the project has several.",
    out="The survey's folder. One that holds a survey is resumed. Default: reports/<run id>.",
)
def test262__survey(flags: Flags) -> int:
    """Run all of Test262, and count the outcomes by directory, feature and error.

    It fails only when the harness does.
    """
    from lanes.commands.survey.survey import run_survey

    return run_survey(flags.load(), flags.options(), flags.path("out"))


@task("run! project", run="The folder that a survey wrote.")
def test262__promote(flags: Flags) -> None:
    """Add the passes of a survey to the regression profile."""
    from lanes.commands.survey.promote import promote

    promote(flags.load(), Path(flags.run))


@task("iterations project")
def bench__builds(flags: Flags) -> None:
    """Time the compiler on a generated program: with an empty cache, unchanged, and after an edit.

    Samples and medians go to stdout as JSON, and progress to stderr.
    """
    from lanes.commands.bench import print_measurement

    print_measurement(flags.load(), flags.iterations)
