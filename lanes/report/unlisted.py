"""Works out the manifest of a run's folder that has none: an earlier release wrote it, or a copy lost it."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from lanes.core.disk import read_file
from lanes.core.files import describe
from lanes.core.saved_text import without_mark

# Each stored document, the keys that it has, and the files that were written with it.
_DOCUMENTS = {
    "report.json": ({"schema", "runs", "results"}, ("junit.xml", "summary.md", "index.html")),
    "qualification.json": ({"format", "made", "qualified"}, ("qualification.sha256",)),
    "campaign.json": ({"format", "options", "max_mb"}, ()),
    "survey.json": ({"version", "survey"}, ()),
}
_REPRODUCTION = ("repro.txt", "bug.txt", "stdin", "sources/**/*", "binary/**/*", "oracle/**/*")


class UnlistedFile(NamedTuple):
    name: str
    sha256: str
    unproven: bool  # only an output, which is named by its digest, shows that nobody has edited it


def unlisted_files(folder: Path) -> Iterator[UnlistedFile]:
    patterns = []
    for name, (keys, companions) in _DOCUMENTS.items():
        if keys <= _keys_of(folder / name):
            patterns += [name, *companions]
    if "report.json" in patterns and (folder / "repro.txt").is_file():
        patterns += _REPRODUCTION
    for pattern in patterns:
        for path in filter(_is_plain_file, folder.glob(pattern)):
            yield UnlistedFile(path.relative_to(folder).as_posix(), describe(path, "").digest, True)
    for path in filter(_is_plain_file, folder.glob("outputs/" + "[0-9a-f]" * 32)):
        digest = describe(path, "").digest
        if digest.startswith(path.name):
            yield UnlistedFile(f"outputs/{path.name}", digest, False)


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _keys_of(path: Path) -> set[str]:
    if not _is_plain_file(path):
        return set()
    try:
        data = without_mark(read_file(path))
        return set(msgspec.json.decode(data, type=dict[str, msgspec.Raw]))
    except (ValueError, RecursionError):
        return set()
