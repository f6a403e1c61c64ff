"""An oracle's results as files in the project, for targets where the oracle cannot run."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from lanes.config import placeholders
from lanes.core.disk import read_file
from lanes.core.errors import UsageError
from lanes.core.files import digest_of, tree_digest, write_atomically
from lanes.core.formats import check_version
from lanes.core.observation import Observation
from lanes.discover.case import Case
from lanes.judge.stored_observation import StoredObservation, restore

FORMAT = 1
MAX_BYTES = 16 << 20
_NAME_BYTES = 240  # of the 255 that a file system takes, this leaves room for a hash and `.json`


class Recording(msgspec.Struct, frozen=True):
    format: int
    case: str
    target: str
    version: str  # the oracle's
    source: str  # one digest of the case's files, what it uses, and its suite's variables and rules
    oracle: StoredObservation
    # Recordings from before these were covered have none.
    lane: str = ""
    env: str = ""  # a digest of the lane's `env`
    command: str = ""  # a digest of how that lane builds and runs the oracle


class RefusedError(Exception):
    """No recording can stand in for the oracle."""


def source_digest(case: Case) -> str:
    suite = case.suite
    rules = [(rule.settings.pattern, rule.settings.replace, rule.settings.stream) for rule in suite.rules]
    own = tree_digest((case.source, *case.files))
    merged = ["merge_stderr"] if suite.settings.merge_stderr else []  # older recordings stay valid without it
    return digest_of([own, suite.uses_digest, suite.settings.env, suite.settings.effects, rules, *merged])


def env_digest(case: Case, lane: str) -> str:
    return digest_of(case.suite.project.lane(lane).env)[:16]


def command_digest(case: Case, lane: str) -> str:
    """Empty where the project has no oracle for the lane."""
    tool = case.suite.tool("oracle", lane)
    if tool is None:
        return ""
    parts: list[object] = [tool.build, tool.run, tool.env, list(tool.modes.values()), case.directives.oracle]
    used, params = placeholders.names_in(tool.words), case.suite.project.settings.params
    return digest_of(parts + [item for item in sorted(params.items()) if f"param:{item[0]}" in used])[:16]


def recording_path(case: Case, triple: str, lane: str = "") -> Path:
    """`recordings/SUITE/TRIPLE/ID.json`, with a name that every file system takes.

    With a `lane`, the folder is `TRIPLE+LANE`: for a second lane on one target, whose `env` differs.
    """
    name = f"{case.suite.name}/{triple}{f'+{lane}' if lane else ''}/{case.id}"
    safe = re.sub(r'[<>:"\\|?*\x00-\x1f]|\.\.(?=/)', "_", name)
    folder, _, file = safe.rpartition("/")
    safe = f"{folder}/{file.encode()[:_NAME_BYTES].decode(errors='ignore')}"
    unique = "" if safe == name else f"-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return case.suite.project.root / "recordings" / f"{safe}{unique}.json"


def read_recording(path: Path) -> tuple[Recording, Observation]:
    try:
        document = msgspec.json.decode(read_file(path).decode("utf-8-sig"), type=dict)
        check_version(path, document, "format", FORMAT)
        recording = msgspec.convert(document, Recording)
        return recording, restore(recording.oracle)
    except ValueError as error:
        raise RefusedError(f"the recording {path} is damaged: {error}") from None


def write_recording(path: Path, recording: Recording) -> None:
    """Recordings are checked in, with no manifest. One is known by its start, which damage seldom reaches."""
    if path.exists() and not re.match(rb'\W*\{\s*"format":\s*\d+,\s*"case":|\Z', read_file(path)):
        raise UsageError(f"{path} is not a recording, and would be lost.", "Move it away, and record again.")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, msgspec.json.format(msgspec.json.encode(recording), indent=1) + b"\n")


def path_for_lane(case: Case, lane: str, triple: str) -> Path:
    """Where a lane reads and writes its recording. Lanes with the same `env` share one."""
    shared, own = recording_path(case, triple), recording_path(case, triple, lane)
    if own.is_file():
        return own
    with suppress(OSError, RefusedError):
        recording, _ = read_recording(shared)
        if recording.lane not in ("", lane) and env_digest(case, recording.lane) != env_digest(case, lane):
            return own
    return shared


def find_recording(case: Case, lane: str, triple: str) -> tuple[Recording, Observation]:
    """The target's own recording, or else another's, provided that all the others agree."""
    paths = [path_for_lane(case, lane, triple)]
    if not paths[0].is_file():
        others = (recording_path(case, other) for other in case.suite.project.targets)
        paths = [path for path in others if path.is_file()]
    found = [read_recording(path) for path in paths]
    if not found:
        raise RefusedError("there is no recording of this case; make one with the task `record`")
    for recording, _ in found:
        if recording.source != source_digest(case):
            raise RefusedError(
                f"its source has changed since it was recorded on {recording.target} (if only in its line "
                "ends, see .gitattributes); run the task `record` again"
            )
        if recording.env not in ("", env_digest(case, lane)):
            raise RefusedError(
                f"the `env` of the {lane} lane is not the one that it was recorded with; "
                f"run the task `record` with --lane {lane}"
            )
        if recording.command and command_digest(case, recording.lane) not in ("", recording.command):
            raise RefusedError(
                "the oracle's command has changed since it was recorded; run the task `record` again"
            )
        if recording.oracle != found[0][0].oracle:
            raise RefusedError(f"it has no recording for {triple}, and those of other targets disagree")
    return found[0]
