"""The task that other harnesses call."""

import os
import sys

from lanes.core.errors import Status
from lanes.core.guard import guarded
from lanes.tasks.declare import task
from lanes.tasks.flags import Flags

EXEC_BROKEN = 125  # any smaller status could be the program's


@task(
    "target host lane project file env timeout",
    defaults={"target": "", "lane": "", "file": None, "env": None, "timeout": ""},
    target="The triple that the program is built for.",
    lane="The lane whose host and variables to use. Default: linux, windows or emulated, by the target.",
    project="A folder with lanes.toml, for its targets and lanes. Default: the nearest one, if any.",
    file="A file, a folder or a glob to ship with the program. Repeatable.",
    env="NAME=VALUE, or a NAME or a pattern such as 'CARGO_*' to pass on from here. Repeatable.",
    timeout="End the program after this many seconds. Default: never.",
)
def exec(flags: Flags) -> int:  # noqa: A001 - the function's name is the task's
    """Run one program on a target, and pass on its stdin, stdout, stderr and exit status.

    For example:

      exec --target aarch64-linux-musl -- ./hello one two
      exec --target x86_64-windows-gnu --file testdata --env SEED=1 -- ./test.exe

    If the program dies of a signal, so does this command.
    Exit status: the program's, 255 for a Windows code that does not fit, 124 after --timeout,
    125 if Crosslane or the host failed, 126 if the target would not start it or it lacks a library.
    """
    statuses: list[int] = []

    def run() -> None:
        from lanes.commands.exec import run_program
        from lanes.run.exec.client import die_of
        from lanes.run.exec.request import make_request
        from lanes.run.exec.status import exit_status, fatal_signal

        flags.require("target")
        command = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
        request = make_request(
            os.getcwd(), os.environ, command, flags.file or (), flags.env or (), flags.timeout
        )
        seen = run_program(request, flags.target, flags.lane, flags.host, flags.project)
        if number := fatal_signal(seen.ending):
            die_of(number)
        statuses.append(exit_status(seen))

    if failure := guarded(run):
        return failure if failure == Status.INTERRUPTED else EXEC_BROKEN
    return statuses[0]
