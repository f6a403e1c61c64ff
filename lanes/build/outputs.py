"""Finds the files of a program in the folder that its build wrote to."""

import os
import re
from pathlib import Path

import msgspec

from lanes.core import globs
from lanes.core.files import File, describe

_OWN = ("tmp", "zig", "dependencies.d")
_DEBUG_INFORMATION = re.compile(r"\.(?:pdb|dSYM|dwo|dwp)$")
_MOST_NAMED = 10


class Outputs(msgspec.Struct, frozen=True):
    artifact: File | None  # `{output}`, unless that is a folder
    files: tuple[File, ...]  # the rest, by their paths from the build's folder
    unshipped: tuple[str, ...]  # some of what else the build left there


def find_outputs(folder: str, output_name: str, patterns: tuple[str, ...]) -> Outputs | None:
    """None if there is no `{output}`, or it is an empty folder."""
    output = f"{folder}/{output_name}"
    is_file = os.path.isfile(output)
    inside = [] if is_file or not os.path.isdir(output) else _files_below(output, ())
    if not (is_file or inside):
        return None
    # On a Mac the debug information lies beside the program, where sanitizers and debuggers look for it.
    symbols = _files_below(f"{output}.dSYM", ()) if os.path.isdir(f"{output}.dSYM") else []
    names = {path[len(folder) + 1 :] for path in (*inside, *symbols, *globs.expand(Path(folder), patterns))}
    names = {name for name in names if name != output_name and name.partition("/")[0] not in _OWN}
    left = {*os.listdir(folder)} - {output_name, *_OWN, *(name.partition("/")[0] for name in names)}
    return Outputs(
        describe(output, output_name) if is_file else None,
        tuple(describe(f"{folder}/{name}", name) for name in sorted(names)),
        tuple(sorted(name for name in left if not _DEBUG_INFORMATION.search(name))[:_MOST_NAMED]),
    )


def _files_below(folder: str, above: tuple[str, ...]) -> list[str]:
    """Dot files too. A link is shipped as what it points to."""
    if (real := os.path.realpath(folder)) in above:
        return []
    entries = list(os.scandir(folder))
    below = (path for entry in entries if entry.is_dir() for path in _files_below(entry.path, (*above, real)))
    return [*(entry.path for entry in entries if entry.is_file()), *below]
