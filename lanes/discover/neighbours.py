"""The files behind a case or a tool, as far as they can be known without building."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from lanes.config.project import Project
from lanes.config.schema import Tool, listed
from lanes.core import globs
from lanes.core.files import File, describe
from lanes.discover.case import Case

_QUOTED = re.compile(rb"""["']([^"'\s\x00/][^"'\n\x00]{0,200})["']""")
_READ_BYTES = 1 << 20


def with_neighbours(case: Case) -> Case:
    """Where a suite has no `uses`, adds the files that the case names in quotes, and those that they name."""
    if case.suite.settings.uses is not None:
        return case
    found: dict[str, File] = {file.origin: file for file in (case.source, *case.files)}
    unread = list(found.values())
    for file in unread:
        with open(file.origin, "rb") as stream:
            names = dict.fromkeys(_QUOTED.findall(stream.read(_READ_BYTES)))
        for name in (name.decode(errors="replace") for name in names):
            origin, path = (
                os.path.normpath(os.path.join(os.path.dirname(one), name)) for one in (file.origin, file.path)
            )
            inside = Path(origin).is_relative_to(case.suite.project.root)
            if inside and origin not in found and os.path.isfile(origin):
                found[origin] = describe(origin, path)
                unread.append(found[origin])
    return replace(case, files=tuple(found.values())[1:])


def tool_paths(project: Project, tool: Tool) -> set[str]:
    """Its `inputs`, its `uses`, and the files that its commands name."""
    named = (os.path.normpath(project.root / word) for word in (*tool.build_words, *tool.run))
    patterns = listed(tool.inputs) + listed(tool.uses)
    return {*globs.expand(project.root, patterns), *filter(os.path.isfile, named)}
