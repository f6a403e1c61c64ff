"""The regression profile: a snapshot's commit, and the cases of it that must pass."""

import json
from collections.abc import Iterable
from pathlib import Path

from lanes.core.documents import Table, convert, read_toml
from lanes.core.errors import UsageError
from lanes.core.files import write_atomically
from lanes.core.formats import check_version

VERSION = 1


class Profile(Table, frozen=True):
    """A case is named by its path from test/, with a `#variant` unless all of them are meant."""

    version: int
    commit: str
    cases: tuple[str, ...]


def read_profile(path: Path) -> Profile:
    if not path.exists():
        raise UsageError(
            f"The profile {path} is not there.", "The tasks `test262.survey` and `test262.promote` make one."
        )
    data = read_toml(path)
    check_version(path, data, "version", VERSION)
    return convert(data, Profile, path)


def write_profile(path: Path, commit: str, cases: Iterable[str]) -> None:
    """One case a line, in order, so that a diff shows what was gained."""
    lines = [
        "# The Test262 cases that must pass. The task `test262.promote` writes this file anew.",
        f"version = {VERSION}",
        f'commit = "{commit}"',
        "cases = [",
        *(f"    {json.dumps(case, ensure_ascii=False)}," for case in sorted(cases)),
        "]\n",
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, "\n".join(lines).encode())
