"""The regression profile: a snapshot's commit, and the cases of it that must pass."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from lanes.core.documents import Table, convert, read_text, read_toml
from lanes.core.errors import UsageError
from lanes.core.files import write_atomically
from lanes.core.formats import check_version

VERSION = 1
_HEADING = "# The Test262 cases that must pass. The task `test262.promote` writes this file anew."
_STRING_OR_COMMENT = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|#.*""")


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
    comments = _comments(read_text(path)) if path.exists() else {}
    entries = []
    for case in sorted(cases):
        entries += [*comments.pop(case, ()), f"{json.dumps(case, ensure_ascii=False)},"]
    lines = [
        _HEADING,
        *(comment for others in comments.values() for comment in others),
        f"version = {VERSION}",
        f'commit = "{commit}"',
        "cases = [",
        *(f"    {entry}" for entry in entries),
        "]\n",
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, "\n".join(lines).encode())


def _comments(text: str) -> dict[str, list[str]]:
    """The user's comments, each under the string on its line, or else the next one."""
    comments: dict[str, list[str]] = {}
    waiting: list[str] = []
    for line in text.splitlines():
        tokens = _STRING_OR_COMMENT.findall(line)
        waiting += [token for token in tokens if token.startswith("#") and token != _HEADING]
        if waiting and tokens and not tokens[0].startswith("#"):
            comments.setdefault(tokens[0][1:-1], []).extend(waiting)
            waiting = []
    return comments | {"": waiting}
