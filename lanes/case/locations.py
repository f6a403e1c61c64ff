"""Finds the file and the line to which a failure points, for annotations and `junit.xml`."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from lanes.core.disk import read_file
from lanes.core.verdicts import ORACLE_FAULTS
from lanes.discover.case import Case
from lanes.discover.staging import staging_folder
from lanes.report.model import Evidence, Result, Side

# What follows a file's name, as in a.c:3, a.cs(3,1), "a.py", line 3 and a.sh: line 3.
_LINE = r"""(?::|\(|["']?[,:] line |: (?=\d+: ))(?P<line>\d{1,9})\b"""
_ANY_PLACE = re.compile(rf"""(?<![^\s"'(\[])(?P<path>[^\s"'()\[\]:]{{1,400}}){_LINE}""")
_REMARK = re.compile(r"\b(?:warning|note|remark)\b[^:]{0,40}:|included from", re.IGNORECASE)


def with_location(result: Result, case: Case) -> Result:
    """A case that is no file of the repository, such as a generated one, gets none."""
    if result.ok:
        return result
    project = case.suite.project.root
    with suppress(OSError, ValueError):
        root = repository_root(project)
        for path, line in _candidates(result, case):
            file = Path(os.path.normpath(project / path))
            if file.is_relative_to(root) and _has_line(file, line):
                return replace(result, file=file.relative_to(root).as_posix(), line=line)
    return result


def file_of(case: Case) -> str:
    """Its source, from the repository's root, if it is a file there."""
    project = case.suite.project.root
    file = Path(os.path.normpath(project / case.source.path))
    with suppress(OSError, ValueError):
        return file.relative_to(repository_root(project)).as_posix() if os.path.isfile(file) else ""
    return ""


def _has_line(file: Path, line: int) -> bool:
    return os.path.isfile(file) and (line <= 1 or line <= len(read_file(file).splitlines()))


def repository_root(project: Path) -> Path:
    """A submodule counts as part of the repository that holds it."""
    for folder in (project, *project.parents):
        mark = folder / ".git"
        if mark.is_dir() or (mark.is_file() and b".git/modules/" not in read_file(mark)):
            return folder
    # Where git is missing, GitHub's checkout unpacks an archive there.
    workspace = os.environ.get("GITHUB_WORKSPACE")
    if workspace and project.is_relative_to(os.path.realpath(workspace)):
        return Path(os.path.realpath(workspace))
    return project


def _candidates(result: Result, case: Case) -> Iterator[tuple[str, int]]:
    """Paths from the project folder, the best first. The line 0 stands for the whole file."""
    said = [text for text in _said(result) if str(staging_folder()) not in text]  # a copy has other lines
    whole = "\n".join(said)
    own = [file.path for file in (case.source, *case.files) if posixpath.basename(file.path) in whole]
    errors = [text for text in said if not _REMARK.search(text)]
    # A compiler's warning is not why a build failed, but a test of diagnostics may fail for one.
    for text in (*result.reason.split("\n"), *errors):
        for path in own:
            yield from ((path, line) for line in _lines_named(path, text))
    if case.suite.lists_tests:  # its tests are in files that only their messages name
        for text in errors:
            yield from ((place["path"], int(place["line"])) for place in _ANY_PLACE.finditer(text))
    yield case.source.path, 0


def _said(result: Result) -> list[str]:
    evidence = result.evidence or Evidence()
    side = (evidence.oracle if result.verdict in ORACLE_FAULTS else evidence.binary) or Side()
    streams = [side.stderr] if evidence.difference else [side.stderr, side.stdout]
    printed = [(one.head + one.tail).decode(errors="replace") for one in streams if one]
    texts = [result.reason, evidence.sanitizer.text if evidence.sanitizer else "", evidence.log, *printed]
    return "\n".join(texts).split("\n")


def _lines_named(path: str, text: str) -> Iterator[int]:
    """The text may give the path in full or only its end, but not another file of the same name."""
    folder, name = posixpath.split(path)
    ours = [part for part in folder.split("/") if part not in ("", "..")]
    for place in re.finditer(rf"(?<![\w.-]){re.escape(name)}{_LINE}", text):
        before = text[: place.start()].replace("\\", "/")
        last_word = re.split(r"""[\s"'(\[]""", before)[-1]
        theirs = [part for part in last_word.split("/") if part not in ("", ".", "..")]
        shared = min(len(ours), len(theirs))
        if before.endswith(f"{folder}/") or ours[len(ours) - shared :] == theirs[len(theirs) - shared :]:
            yield int(place["line"])
