"""Finds the shared libraries of this machine that an ELF program needs, as its loader would."""

import mmap
import os
import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

from lanes.build.binary_format import read_header, wrong_target
from lanes.core.files import collapse
from lanes.core.targets import Target

_PT_LOAD, _PT_DYNAMIC = 1, 2
_DT_NULL, _DT_NEEDED, _DT_STRTAB, _DT_RPATH, _DT_RUNPATH = 0, 1, 5, 15, 29
_ORIGIN = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}")
# The target's own libraries are the ones to test with.
_SYSTEM_FOLDER = re.compile(r"(?:/usr)?/lib(?:32|64)?(?:/[\w.]+-linux-\w+)?|/usr/[\w.]+-linux-\w+/lib(?:64)?")
# These must match the target's loader, wherever a toolchain keeps its copies.
_C_LIBRARY = re.compile(r"ld[-.6].*|libc\.musl-.*|lib(?:c|m|dl|rt|pthread|util|resolv)\.so(?:\.\d+)?")


class Library(NamedTuple):
    path: str
    is_relative: bool  # the program finds it through $ORIGIN, wherever the two are copied together


def needed_libraries(program: str, target: Target, library_path: Sequence[str] = ()) -> list[Library]:
    """`library_path` has the folders of LD_LIBRARY_PATH."""
    found: dict[str, Library] = {}
    from_variable = [Library(folder, False) for folder in library_path]
    waiting: list[tuple[Library, list[Library]]] = [(Library(program, True), [])]
    while waiting:
        user, inherited = waiting.pop(0)
        strings = _dynamic_strings(user.path)
        runpath = _folders(user, strings[_DT_RUNPATH])
        rpath = [] if runpath else [*_folders(user, strings[_DT_RPATH]), *inherited]
        for name in strings[_DT_NEEDED]:
            if name in found or "/" in name or _C_LIBRARY.fullmatch(name):
                continue
            for folder in (*rpath, *from_variable, *runpath):
                path = collapse(os.path.join(folder.path, name))
                if _is_own_library(path, target):
                    found[name] = Library(path, folder.is_relative)
                    waiting.append((found[name], rpath or inherited))
                    break
    return list(found.values())


def _folders(user: Library, lists: Sequence[str]) -> list[Library]:
    origin = os.path.dirname(user.path)
    return [
        Library(_ORIGIN.sub(lambda _: origin, entry), user.is_relative and bool(_ORIGIN.match(entry)))
        for text in lists
        for entry in text.split(":")
    ]


def _is_own_library(path: str, target: Target) -> bool:
    if not os.path.isabs(path) or _SYSTEM_FOLDER.fullmatch(os.path.dirname(path)):
        return False
    return os.path.isfile(path) and not wrong_target(read_header(path), target)


def _dynamic_strings(path: str) -> dict[int, list[str]]:
    """By their tag. A file that is no well-formed dynamic ELF has none, and is left to the loader."""
    strings: dict[int, list[str]] = {_DT_NEEDED: [], _DT_RPATH: [], _DT_RUNPATH: []}
    try:
        with open(path, "rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            entries, table = _dynamic_section(data)
            for tag, value in entries:
                if tag in strings:
                    strings[tag].append(os.fsdecode(data[table + value : data.find(b"\0", table + value)]))
    except (struct.error, LookupError, ValueError, OverflowError):
        pass
    return strings


def _dynamic_section(data: mmap.mmap) -> tuple[list[tuple[int, int]], int]:
    """Its tags with their values, and where in the file its strings start."""
    if data[:4] != b"\x7fELF":
        return [], 0
    order = ">" if data[5] == 2 else "<"
    header, segment, entry = (
        ("32xQ14xHH", "I4xQQ8xQ", "QQ") if data[4] == 2 else ("28xI10xHH", "III4xI", "II")
    )
    first, step, count = struct.unpack_from(order + header, data)
    segments = [struct.unpack_from(order + segment, data, first + step * number) for number in range(count)]
    entries = []
    for kind, offset, _, size in segments:
        if kind == _PT_DYNAMIC:
            for tag, value in struct.iter_unpack(order + entry, data[offset : offset + size]):
                if tag == _DT_NULL:
                    break
                entries.append((tag, value))
    table = dict(entries).get(_DT_STRTAB, -1)
    for kind, offset, address, size in segments:
        if kind == _PT_LOAD and address <= table < address + size:
            return entries, offset + table - address
    return [], 0
