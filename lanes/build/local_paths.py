"""Finds the paths by which a program or a command may reach the user's own files as it runs.

No trace covers a run. So a program with such a path is not shared between checkouts, nor left out by
`--changed`.
"""

import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache

from lanes.build.binary_format import loaded_parts
from lanes.build.places import Places, is_within
from lanes.core.disk import read_file
from lanes.core.zig import zig_cache

# The folders of / that belong to the operating system.
_SYSTEM = re.compile(r"s?bin|lib\w*|usr|etc|dev|proc|sys|run|var|nix|snap|System|Library|private")
_MOST_UNPACKED_BYTES = 64 << 20
# Zig's cache serves every copy of one release, so its objects name the copy that first compiled them.
_IN_A_ZIG = re.compile(rb"""[^\0\s"':;,=]{0,1000}?/site-packages/ziglang/lib/""")
_WORD_END = re.compile(rb"""[\s"':;,)]""")


def is_the_systems(path: str) -> bool:
    return bool(_SYSTEM.fullmatch(path.lstrip("/").partition("/")[0]))


def is_the_users(path: str, places: Places) -> bool:
    """Of an absolute path. Packs and zig are not, since their content is pinned."""
    if is_within(path, places.work_tree):
        return os.path.exists(path)
    is_pinned = any(is_within(path, folder) for folder in places.folders.values())
    is_below_the_top = "/" in path.strip("/")
    return is_below_the_top and not (is_pinned or is_the_systems(path)) and os.path.exists(path)


def holds_a_local_path(files: Iterable[str], places: Places, harmless: Sequence[str]) -> bool:
    """Such as an RPATH. Debug information does not count, nor does a path that begins with a harmless one."""
    ignored = tuple(map(os.fsencode, (*harmless, *places.folders.values(), zig_cache())))
    tree = os.fsencode(places.work_tree)
    for part in (part for file in files for part in _readable_parts(read_file(file))):
        for found in _path_starts(places.work_tree).finditer(part):
            if part.startswith(ignored, found.start()) or _IN_A_ZIG.match(part, found.start()):
                continue
            spellings = found[0], _WORD_END.split(found[0])[0]
            if found[0].startswith(tree) or any(map(os.path.exists, spellings)):
                return True
    return False


@cache
def _path_starts(work_tree: str) -> re.Pattern[bytes]:
    """Matches the work tree, or two levels of a path: the rest of one may be made up as the program runs."""
    tops = {name for name in os.listdir("/") if not is_the_systems(name)}
    tops.add(os.path.dirname(os.path.dirname(work_tree)).lstrip("/") or work_tree.split("/")[1])
    folders = b"|".join(re.escape(os.fsencode(top)) for top in sorted(tops))
    tree = re.escape(os.fsencode(work_tree[1:]))
    return re.compile(rb"/(?:%b|(?:%b)/[^/\s\"'\0][^/\0\n]{0,254})" % (tree, folders))


def _readable_parts(content: bytes) -> Iterator[bytes]:
    """With the members of a zip archive, such as a JAR."""
    yield from loaded_parts(content)
    if b"PK\5\6" not in content[-1024:]:
        return
    unreadable = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError)
    with suppress(*unreadable), zipfile.ZipFile(io.BytesIO(content)) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                yield stream.read(_MOST_UNPACKED_BYTES)
