"""A reduction's check as a script, for reducers such as C-Vise and Shrink Ray."""

import shlex
import sys
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lanes.core.formats import check_version
from lanes.judge.fingerprint import Fingerprint, without_data
from lanes.report.manifest import Manifest
from lanes.triage.failure import Subject

FORMAT = 4  # up to 3 a fingerprint has no message, so any message counts


class Wanted(msgspec.Struct, frozen=True):
    subject: Subject
    fingerprint: Fingerprint = msgspec.field(name="manner")
    deadline: float | None
    format: int = FORMAT
    files: dict[str, str] | None = None  # where the case's other files are, if they have been reduced
    tmp: str = ""  # a reducer may set TMPDIR to a folder that lasts for one candidate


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
    Manifest.of_file(path, "--script").write(path.name, text.encode(errors="surrogateescape"))
    path.chmod(0o755)


def read_wanted(text: str) -> Wanted:
    wanted = msgspec.json.decode(text, type=Wanted)
    check_version(Path("This script"), {"format": wanted.format}, "format", FORMAT)
    return _upgraded(wanted) if wanted.format == 1 else wanted


def _upgraded(wanted: Wanted) -> Wanted:
    """Format 1 wrote a message's numbers as # and its paths as PATH, and kept its strings."""
    verdict, symptom, *clues = wanted.fingerprint.kind
    clues = [without_data(clue.replace("#", "0").replace("PATH", "/")) for clue in clues]
    kind = (verdict, without_data(symptom) if verdict == "refused" else symptom, *clues)
    return replace(wanted, fingerprint=Fingerprint(kind, wanted.fingerprint.detail))
