"""Finds the paths of this machine in a program's arguments, its variables and its own data."""

import mmap
import os
import re
import struct
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lanes.build.places import is_within
from lanes.core.errors import UsageError
from lanes.core.files import collapse

CACHE_TAG = "CACHEDIR.TAG"  # by which build tools mark their output, for backup programs
# A program that is given /etc/passwd or /bin/sh means the host's.
_SYSTEM_FOLDERS = (
    *("/bin", "/boot", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/proc", "/run", "/sbin", "/sys", "/usr"),
    *("/Library", "/System", "/private/etc"),
)
_BEFORE_A_PATH = re.compile(r"\A(?:[^=/]*=|-\w(?=[./])|@)")
_OPEN_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(?:[3-9]|\d\d+)")
_SHT_PROGBITS, _SHF_ALLOC = 1, 2
_LONGEST_PATH = 4096


class NamedPath(NamedTuple):
    path: str  # absolute. It may not exist yet
    written: str  # as it stands at the end of the argument or the variable
    argument: int | None = None
    variable: str = ""

    @property
    def is_absolute(self) -> bool:
        return self.written.startswith("/")


def in_arguments(directory: str, args: Sequence[str]) -> Iterator[NamedPath]:
    """A whole argument, or else what follows the `=` of `--out=PATH`, the `-o` of `-o/PATH`, or an `@`."""
    for index, word in enumerate(args):
        written = word if os.path.exists(os.path.join(directory, word)) else _BEFORE_A_PATH.sub("", word)
        if _OPEN_DESCRIPTOR.fullmatch(_BEFORE_A_PATH.sub("", word)):
            raise UsageError(
                f"The argument '{word}' names an open file of the caller's, as <(...) does. "
                "The program gets only stdin, stdout and stderr.",
                "Use a regular file, or a pipe to stdin.",
            )
        path = collapse(os.path.join(directory, written))
        if written and _can_travel(path, directory):
            yield NamedPath(path, written, argument=index)


def in_variables(directory: str, env: Mapping[str, str], own: Sequence[str]) -> Iterator[NamedPath]:
    """Only in the `own` folders, and nothing hidden: many a variable leads to a folder with credentials."""
    for name, value in env.items():
        path = collapse(os.path.join(directory, value))
        looks_like_a_path = value.startswith("/") or ("/" in value and os.path.exists(path))
        if not (looks_like_a_path or os.path.isfile(path)) or name.endswith("LIBRARY_PATH"):
            continue
        if _is_in_plain_view(path, own) and _can_travel(path, directory):
            yield NamedPath(path, value, variable=name)


def in_program(program: str, own: Sequence[str]) -> list[str]:
    """The paths in the `own` folders that were compiled into an ELF program, apart from debug information."""
    found = set()
    with (
        suppress(OSError, ValueError, OverflowError, IndexError, struct.error),
        open(program, "rb") as stream,
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        for start, end in _loaded_sections(data):
            for folder in own:
                prefix = os.fsencode(folder)
                at = data.find(prefix, start, end)
                while at >= 0:
                    rest = data[at + len(prefix) : min(end, at + _LONGEST_PATH)].partition(b"\0")[0]
                    text = os.fsdecode(rest)
                    is_a_sibling = text[:1] not in ("", "/") and os.path.exists(
                        folder + text.partition("/")[0]
                    )
                    found.update([] if is_a_sibling else [_longest_existing(folder, text)])
                    at = data.find(prefix, at + len(prefix), end)
    return sorted(path for path in found if path != program and _is_in_plain_view(path, own))


def own_folders(directory: str, program: str, project: str) -> list[str]:
    """Where a program's own files are: its repository, its project, and the build folder that holds it.

    With no repository, the outermost folder around `directory` that is not shared stands in for one.
    """
    around = [str(folder) for folder in (Path(directory), *Path(directory).parents)]
    around = [folder for folder in around if folder == directory or not _is_in_system(folder, directory)]
    around = [folder for folder in around if not is_shared(folder)]
    repositories = [folder for folder in around if os.path.exists(f"{folder}/.git")]
    builds = [str(folder) for folder in Path(program).parents if (folder / CACHE_TAG).is_file()]
    folders = [*(repositories[:1] or around[-1:]), *builds[:1], project]
    return [folder for folder in dict.fromkeys(folders) if folder and not is_shared(folder)]


def is_shared(folder: str) -> bool:
    """Whether it holds the files of everything else too, as the home and the temporary folder do."""
    shared = (os.path.expanduser("~"), tempfile.gettempdir(), "/tmp", "/var/tmp")
    return folder == "/" or any(
        is_within(spelling, folder) for one in shared for spelling in (one, os.path.realpath(one))
    )


def nearest_folder(path: str) -> str:
    """The path itself, or the closest folder above it that exists."""
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    return path


def _can_travel(path: str, directory: str) -> bool:
    if is_shared(path) or _is_in_system(path, directory):
        return False
    if os.path.exists(path):
        return os.path.isdir(path) or (os.path.isfile(path) and os.access(path, os.R_OK))
    return nearest_folder(path) != "/"  # or it is other text, such as /pattern/


def _is_in_system(path: str, directory: str) -> bool:
    """A project may itself be in such a place, as in /usr/src/app."""
    is_near = os.path.commonpath([path, directory]).count("/") > 2 or is_within(path, directory)
    return any(is_within(path, folder) for folder in _SYSTEM_FOLDERS) and not (is_near and directory != "/")


def _is_in_plain_view(path: str, own: Sequence[str]) -> bool:
    return any(is_within(path, folder) and "/." not in path[len(folder) :] for folder in own)


def _longest_existing(folder: str, text: str) -> str:
    """`text` follows the folder's name. In some languages nothing marks where a string ends."""
    while text.startswith("/") and os.path.isdir(folder):
        name, slash, _ = text[1:].partition("/")
        if slash and name and os.path.isdir(f"{folder}/{name}"):
            fitting = [name]
        else:
            fitting = [entry for entry in os.listdir(folder) if name.startswith(entry)]
        if not fitting:
            break
        name = max(fitting, key=len)
        folder, text = f"{folder}/{name}", text[1 + len(name) :]
    return collapse(folder)


def _loaded_sections(data: mmap.mmap) -> Iterator[tuple[int, int]]:
    """Where each starts and ends in the file."""
    if data[:4] != b"\x7fELF":
        return
    order = ">" if data[5] == 2 else "<"
    header, section = ("40xQ10xHH", "4xIQ8xQQ") if data[4] == 2 else ("32xI10xHH", "4xII4xII")
    first, step, count = struct.unpack_from(order + header, data)
    for number in range(count):
        kind, flags, offset, size = struct.unpack_from(order + section, data, first + step * number)
        if kind == _SHT_PROGBITS and flags & _SHF_ALLOC:
            yield offset, offset + size
