"""Tells the files that a run wrote from the user's own, so that `--out` replaces only the first kind.

A file is known by how it starts, so a folder needs no list of its files and may come from any release.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lanes.core.disk import PARTIAL_PREFIX, open_file, replace_file
from lanes.core.errors import UsageError

REPORT_FILES = ("report.json", "junit.xml", "summary.md", "index.html")
OUTPUTS = "outputs"
_HEAD_BYTES = 1 << 16
_OPENINGS = {
    "report.json": r'\{\s*"schema":\s*\d+,\s*"runs":\s*\[',
    "junit.xml": r'<\?xml version="1.0" encoding="UTF-8"\?>\n'
    r'<testsuites name="[^"]*" tests="\d+" failures="\d+" errors="\d+" skipped="\d+" time="[\d.]+">\n'
    r'(?:</testsuites>|<testsuite name="(?:crosslane"|[^"\s]+ [^"\s]+ ).*>\n<testcase classname=)',
    "summary.md": r"## (?:✅|❌|📊|⚠️) .+: .+\n\n`* ?(?:no cells|\d+ [\w-]+(?:, \d+ [\w-]+)*) ?`*\n\n",
    "index.html": r"<!doctype html>\n(?:.*\n){1,20}<title>.* · Crosslane</title>",
    "qualification.json": r'\{\s*"format":\s*\d+,\s*"made":\s*"[^"]*",\s*"qualified":',
    "qualification.sha256": r"[0-9a-f]{64}  qualification\.json\n\Z",
    "survey.json": r'\{\s*"version":\s*\d+,\s*"survey":\s*\{',
    "campaign.json": r'\{\s*"format":\s*\d+,\s*"options":\s*\{',
    "repro.txt": r"[\w-]+: (?s:.*)\nsignature: .*\nhost: .*\nCrosslane: ",
}


def written_by_a_run(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with open_file(path) as stream:
        head = (stream.read(_HEAD_BYTES) or b"").decode("utf-8-sig", "replace")
    return bool(re.match(_OPENINGS[path.name], head.replace("\r\n", "\n")))


def not_ours(path: Path) -> UsageError:
    problem = "is a symbolic link, which a run does not write through" if path.is_symlink() else ""
    return UsageError(
        f"{path} {problem or 'was not written by a run, and would be lost'}.",
        "Move it away, or name another folder with --out.",
    )


def check_replaceable(path: Path) -> None:
    if os.path.lexists(path) and not written_by_a_run(path):
        raise not_ours(path)


def write_own(path: Path, content: bytes) -> None:
    check_replaceable(path)
    replace_file(path, [content])


def subfolder(folder: Path, name: str) -> Path:
    """A folder for a run to write to inside `--out`. It need not exist, and no part of `name` is a link."""
    for part in Path(name).parts:
        folder /= part
        if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
            raise not_ours(folder)
    return folder


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"Cannot write to {folder}: {error.strerror}.", "Name another folder with --out."
        ) from None


def remove_old_run(folder: Path, names: Iterable[str] = REPORT_FILES) -> None:
    """Removes an older run, whose pass must not stand for a new run that fails to start or is killed.

    Then it refuses the folder if a file of the user's has one of the names.
    """
    with writing_to(folder):
        paths = [folder / name for name in names]
        for path in filter(written_by_a_run, paths):
            path.unlink()
        for path in paths:
            check_replaceable(path)
        outputs = subfolder(folder, OUTPUTS)
        for path in [*folder.glob(f"{PARTIAL_PREFIX}*"), *filter(_is_output, outputs.glob("*"))]:
            path.unlink(missing_ok=True)


def _is_output(path: Path) -> bool:
    """An output is named by its own digest."""
    if path.name.startswith(PARTIAL_PREFIX):
        return True
    if not re.fullmatch("[0-9a-f]{32}", path.name) or path.is_symlink() or not path.is_file():
        return False
    with open_file(path) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest().startswith(path.name)
