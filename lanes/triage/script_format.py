"""A reduction's check as a script, for reducers such as C-Vise and Shrink Ray."""

import shlex
import sys
from pathlib import Path

import msgspec

from lanes.core.errors import UsageError
from lanes.core.formats import check_version
from lanes.judge.fingerprint import Fingerprint
from lanes.report.manifest import Manifest
from lanes.triage.failure import Subject

FORMAT = 4
_OLDEST_FORMAT = 3  # its fingerprint has no message, so any message counts


class Wanted(msgspec.Struct, frozen=True):
    subject: Subject
    fingerprint: Fingerprint = msgspec.field(name="manner")
    deadline: float | None
    files: dict[str, str] | None  # where the case's other files are, if they have been reduced
    tmp: str  # a reducer may set TMPDIR to a folder that lasts for one candidate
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
    Manifest.of_file(path, "--script").write(path.name, text.encode(errors="surrogateescape"))
    path.chmod(0o755)


def read_wanted(text: str) -> Wanted:
    document = msgspec.json.decode(text, type=dict)
    check_version(Path("This script"), document, "format", FORMAT)
    version = document.get("format", 1)
    if version < _OLDEST_FORMAT:
        raise UsageError(
            f"This script has format {version}, from an earlier Crosslane.",
            "Write it again with `reduce --script`.",
        )
    return msgspec.convert(document, Wanted)
