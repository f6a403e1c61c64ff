"""Tells a gap in Wine from a fault of the program, so that the compiler is not blamed for it."""

import re
from collections.abc import Callable, Iterable
from functools import cache

from lanes.core.errors import HarnessError
from lanes.core.observation import SUCCESS, Observation
from lanes.core.zig import zig_path

_API_SETS = ("api-ms-win-", "ext-ms-win-")
# MinGW lists these too, but they come with Visual Studio or an SDK. Windows would lack them as well.
_NOT_PART_OF_WINDOWS = re.compile(r"(?:msvc[pr]\d|vcruntime|ucrtbased|d3dx|d3dcsx)")
_DLL_NAME = re.compile(rb"[\w-]+\.dll\b", re.IGNORECASE)
_UNIMPLEMENTED_FUNCTION = 0x80000100  # the exception that Wine raises from a function that it only declares
_REMEDY = "Run it on real Windows or a newer Wine, or add a [[skip]] with `emulated = true`."


def check_for_gaps(
    wine: str, seen: Observation, missing: Iterable[str], has_dll: Callable[[str], bool]
) -> None:
    """Raises if `seen` failed for want of something that Windows has and this `wine` has not.

    `missing` are the imports that the loader could not find. `has_dll` looks in the system folder.
    """
    if seen.ending == SUCCESS:
        return
    lacking = [name for name in missing if _is_part_of_windows(name)] or [
        name
        for name in _named_at_startup(seen)
        if _is_part_of_windows(name) and not name.lower().startswith(_API_SETS) and not has_dll(name)
    ]
    if lacking:
        raise HarnessError(
            f"The program cannot start: {wine} lacks {', '.join(lacking)}, which is part of Windows.", _REMEDY
        )
    if seen.ending.code == _UNIMPLEMENTED_FUNCTION:
        raise HarnessError(f"The program called a function that {wine} does not implement.", _REMEDY)


def _named_at_startup(seen: Observation) -> list[str]:
    """A runtime that loads a DLL itself, as Go's does, names it and gives up before the program prints."""
    if seen.stdout.size or seen.ending.kind not in ("exit", "exception"):
        return []
    first_line = seen.stderr.read(0, 500).lstrip().partition(b"\n")[0]
    return [name.decode() for name in _DLL_NAME.findall(first_line)]


def _is_part_of_windows(dll: str) -> bool:
    name = dll.lower().removesuffix(".dll")
    return name.startswith(_API_SETS) or (name in _mingw_dlls() and not _NOT_PART_OF_WINDOWS.match(name))


@cache
def _mingw_dlls() -> frozenset[str]:
    """The system DLLs for which zig's copy of MinGW has a list of exports."""
    mingw = zig_path().parent / "lib" / "libc" / "mingw"
    files = (file for folder in ("lib-common", "lib64") for file in (mingw / folder).glob("*.def*"))
    return frozenset(file.name.partition(".def")[0].lower() for file in files)
