"""A reduction's check as a script, for reducers such as C-Vise and Shrink Ray."""

import shlex
import sys
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lanes.core.files import write_atomically
from lanes.core.formats import check_version
from lanes.core.guard import guarded
from lanes.core.terminal_text import say
from lanes.judge.fingerprint import Fingerprint, without_data
from lanes.run.open_target import OpenTarget
from lanes.run.outcome import Outcome
from lanes.triage.diagnostics_check import make_check
from lanes.triage.failure import Subject

FORMAT = 2


class Wanted(msgspec.Struct, frozen=True):
    subject: Subject
    fingerprint: Fingerprint = msgspec.field(name="manner")
    deadline: float | None
    format: int = FORMAT


def write_script(path: Path, wanted: Wanted, name: str) -> None:
    """C-Vise runs it beside a copy called `name`, and Shrink Ray gives it the candidate's path."""
    # With -P, no file beside the candidate can stand in for a module.
    command = shlex.join(
        [sys.executable, "-P", "-m", "lanes.triage.script", msgspec.json.encode(wanted).decode()]
    )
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
    check_version(Path("This script"), {"format": wanted.format}, "format", FORMAT)
    wanted = _upgraded(wanted) if wanted.format == 1 else wanted
    plan = wanted.subject.plan()
    with OpenTarget(plan, plan.targets[0], say) as open_target:
        check = make_check(
            open_target, wanted.subject.find(open_target), plan.options.modes[0], Outcome.fingerprint
        )
        check.deadline = wanted.deadline
        fingerprint = (
            check.fingerprint(check.files | {check.case.source.path: content}, wanted.fingerprint.kind)
            if check.admits(content)
            else None
        )
    return fingerprint is not None and (check.has_validity_check or fingerprint == wanted.fingerprint)


def _upgraded(wanted: Wanted) -> Wanted:
    """Format 1 wrote a message's numbers as # and its paths as PATH, and kept its strings."""
    verdict, symptom, *clues = wanted.fingerprint.kind
    clues = [without_data(clue.replace("#", "0").replace("PATH", "/")) for clue in clues]
    kind = (verdict, without_data(symptom) if verdict == "refused" else symptom, *clues)
    return replace(wanted, fingerprint=Fingerprint(kind, wanted.fingerprint.detail))


def main(wanted: str, path: str) -> int:
    return guarded(
        lambda: int(not still_fails(msgspec.json.decode(wanted, type=Wanted), Path(path).read_bytes()))
    )


if __name__ == "__main__":  # saved scripts name this module
    sys.exit(main(*sys.argv[1:]))
