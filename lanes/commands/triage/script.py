"""A reduction's check as a script, for reducers such as C-Vise and Shrink Ray."""

import shlex
import sys
from contextlib import closing
from pathlib import Path

import msgspec

from lanes.core.errors import CrosslaneError, Status, UsageError
from lanes.core.files import write_atomically
from lanes.core.terminal_text import say
from lanes.run.open_target import OpenTarget
from lanes.tasks.guard import complain
from lanes.commands.triage.check import Check
from lanes.commands.triage.failure import Subject
from lanes.judge.fingerprint import Manner

FORMAT = 1


class Wanted(msgspec.Struct, frozen=True):
    subject: Subject
    manner: Manner
    deadline: float | None
    format: int = FORMAT


def write_script(path: Path, wanted: Wanted, name: str) -> None:
    """C-Vise runs it beside a copy called `name`, and Shrink Ray gives it the candidate's path."""
    # With -P, no file beside the candidate can stand in for a module.
    command = shlex.join([sys.executable, "-P", "-m", __spec__.name, msgspec.json.encode(wanted).decode()])
    text = f"""#!/bin/sh
# Exits 0 if the file still fails in the way that Crosslane reduced.
[ $# -gt 0 ] || set -- {shlex.quote(name)}
exec {command} "$1"
"""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode(errors="surrogateescape"))
    path.chmod(0o755)


def still_fails(wanted: Wanted, content: bytes) -> bool:
    """Other reducers rewrite values too, so only a project's validity check lets the wrong ones change."""
    if wanted.format != FORMAT:
        raise UsageError("This script is from another release of Crosslane.", "Write it again.")
    plan = wanted.subject.plan()
    with closing(OpenTarget(plan, plan.targets[0], say)) as open_target:
        check = Check(open_target, wanted.subject.find(open_target))
        check.deadline = wanted.deadline
        manner = check.manner(content, wanted.manner.kind) if check.admits(content) else None
    return manner is not None and (check.has_validity_check or manner == wanted.manner)


def _main(wanted: str, path: str) -> Status:
    try:
        found = still_fails(msgspec.json.decode(wanted, type=Wanted), Path(path).read_bytes())
    except (CrosslaneError, OSError) as error:
        return complain(error)
    return Status.FINE if found else Status.FAILED


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
