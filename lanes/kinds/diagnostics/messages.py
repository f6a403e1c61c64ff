"""Splits a compiler's log into messages."""

import os
import re
from collections.abc import Iterator, Mapping

import msgspec

from lanes.kinds.diagnostics.settings import Syntax

_TERMINAL_CODES = re.compile(rb"\x1b\[[\d;]*[mK]|\x1b\]8;[^\x07\x1b]*(?:\x07|\x1b\\)")
_PLACE = ("file", "line", "column")


class Message(msgspec.Struct, frozen=True):
    text: str
    level: str = ""
    file: str | None = None  # None where the log does not say, so that it may be any
    line: int | None = None
    column: int | None = None
    with_level: str = ""  # as printed, less its place
    printed: str = ""


def portable_log(log: bytes, folders: Mapping[str, str]) -> bytes:
    """With LF line ends, no colours, and the name of each of `folders` at the start of paths into it."""
    names = {os.fsencode(f"{folder}/"): name.encode() for folder, name in folders.items() if folder}
    starts = b"|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    log = _TERMINAL_CODES.sub(b"", log).replace(b"\r\n", b"\n")
    return re.sub(rb"(?<![\w./-])(?:%s)" % starts, lambda path: names[path[0]], log) if names else log


def read_messages(log: bytes, syntax: Syntax) -> Iterator[Message]:
    text = log.decode(errors="replace")
    for match in syntax.diagnostic.finditer(text):
        groups = match.groupdict()
        file, start = groups.get("file"), match.start()
        if file and "\n" in file:  # a class such as [^:] also takes the lines of the excerpt above
            start, file = match.start("file") + file.rindex("\n") + 1, file.rpartition("\n")[2]
        if not (printed := text[start : match.end()]).strip():
            continue
        message, level = groups["message"] or "", groups.get("level") or ""
        places = (match.end(name) for name in _PLACE if groups.get(name))
        after_place = max((end for end in places if end <= match.start("message")), default=start)
        yield Message(
            text=message,
            level=level.casefold(),
            file=os.path.normpath(file) if file else None,
            line=_number(groups.get("line")),
            column=_number(groups.get("column")),
            with_level=text[after_place : match.end("message")].lstrip(": ") if level else message,
            printed=printed,
        )


def _number(digits: str | None) -> int | None:
    return int(digits) if digits and digits.isdecimal() and len(digits) < 20 else None
