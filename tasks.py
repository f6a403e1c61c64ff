"""Crosslane's tasks, and those for working on Crosslane itself."""

import os
import shlex
import sys
from typing import Any, cast

from invoke import Context, Exit, Task, task

from lanes.tasks import ns

ROOT = os.path.dirname(os.path.abspath(__file__))


def _python(*commands: list[str]) -> None:
    import subprocess

    statuses = [subprocess.call([sys.executable, "-m", *command], cwd=ROOT) for command in commands]
    if any(statuses):
        raise Exit(code=1)


@task(auto_shortflags=False, help={"only": "More arguments for pytest, such as a file or '-k name'."})
def test(context: Context, only: str = "") -> None:
    """Run the tests. Those that need the lab say so when it is down."""
    workers = min((os.cpu_count() or 1) + 1, 4)  # one to spare, since many tests wait for a deadline
    _python(["pytest", f"--numprocesses={workers}", "--dist=worksteal", *shlex.split(only)])


@task
def lint(context: Context) -> None:
    """Run ruff on all the code, and strict mypy on the source."""
    _python(["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"])


@task(auto_shortflags=False, help={"only": "Names of benchmarks, such as 'local listing'. Default: all."})
def speed(context: Context, only: str = "") -> None:
    """Measure Crosslane against its peers. Some of the benchmarks need the lab."""
    _python(["benchmarks.speed", *only.split()])


for collection, own in ((ns, test), (ns, lint), (ns.collections["bench"], speed)):
    collection.add_task(cast("Task[Any]", own))

if __name__ == "__main__":
    from lanes.cli import main

    main(tasks=ns, binary="./inv")
