"""Edits `expectations.toml` one entry at a time, so that the user's comments, order and line ends stay."""

import re
from collections.abc import Mapping
from pathlib import Path

import tomlkit
from tomlkit.items import Table

from lanes.core.disk import read_file
from lanes.core.documents import read_text
from lanes.core.errors import UsageError
from lanes.core.files import write_atomically
from lanes.core.saved_text import mark_of
from lanes.judge.expectations import FORMAT

_HEADER = re.compile(r"""^(?=[ \t]*\[\[\s*["']?(?:skip|xfail)["']?\s*\]\])""", re.MULTILINE)
_NEW_FILE = f"# What is known to fail, and why. The task `bless` edits this file.\nformat = {FORMAT}\n"


class Editor:
    """tomlkit alone would gather the `[[skip]]` and `[[xfail]]` tables of a mixed file."""

    def __init__(self, path: Path, xfails: int) -> None:
        self._path = path
        self._saved = read_file(path) if path.exists() else b""
        self._chunks = _HEADER.split(read_text(path) if self._saved else _NEW_FILE)
        self._xfails = [
            at for at, chunk in enumerate(self._chunks) if at and "xfail" in chunk.partition("]")[0]
        ]
        if len(self._xfails) != xfails:
            raise UsageError(
                f"Cannot edit {path}.", "Write each entry as a table of its own, under [[xfail]]."
            )

    def change(self, number: int, values: Mapping[str, object]) -> None:
        document = tomlkit.parse(self._chunks[self._xfails[number]])
        table = document["xfail"][0]
        for key, value in values.items():
            _put(table, key, value)
        self._chunks[self._xfails[number]] = document.as_string()

    def update_format(self) -> None:
        """For the whole file, so that no entry needs a format of its own."""
        for at in self._xfails:
            if re.search(r"(?m)^[ \t]*format[ \t]*=", self._chunks[at]):
                entry = tomlkit.parse(self._chunks[at])
                entry["xfail"][0].pop("format", None)
                self._chunks[at] = entry.as_string()
        document = tomlkit.parse(self._chunks[0])
        document["format"] = FORMAT
        self._chunks[0] = document.as_string()

    def remove(self, number: int) -> None:
        """Comments on lines of their own stay: they may speak of the next entry."""
        lines = self._chunks[self._xfails[number]].splitlines(keepends=True)
        comments = "".join(line for line in lines if line.lstrip().startswith("#"))
        self._chunks[self._xfails[number]] = comments + ("\n" if comments and not lines[-1].strip() else "")

    def add(self, values: Mapping[str, object]) -> None:
        text = "".join(self._chunks[-1:])
        gap = "" if text.endswith("\n\n") or not text else "\n" if text.endswith("\n") else "\n\n"
        self._chunks.append(f"{gap}[[xfail]]\n{tomlkit.dumps(values)}")

    def save(self) -> None:
        text = "".join(self._chunks).rstrip("\n") + "\n"
        text = text.replace("\n", "\r\n") if b"\r\n" in self._saved else text
        mark = mark_of(self._saved)
        write_atomically(self._path, mark + text.encode())


def _put(table: Table, key: str, value: object) -> None:
    if key == "unless" and isinstance(value, list):
        scopes = table.setdefault(key, tomlkit.array().multiline(True))
        for scope in value:
            scopes.append(scope)
    else:
        table[key] = value
