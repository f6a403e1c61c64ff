"""Finds the files that the globs of `lanes.toml` name."""

import os

from lanes.config.project import Project
from lanes.config.schema import Strings, listed
from lanes.core import globs
from lanes.core.errors import UsageError
from lanes.core.files import File, describe


def relative_path(project: Project, path: str) -> str:
    """A file's path from the project folder, which is also a case's id."""
    prefix = f"{project.root}/"
    relative = path[len(prefix) :] if path.startswith(prefix) else os.path.relpath(path, project.root)
    if not relative.isascii() and any("\ud800" <= letter <= "\udfff" for letter in relative):
        raise UsageError(f"The name of {os.fsencode(path)!r} is not UTF-8.", "Rename the file.")
    return relative


def project_paths(project: Project, patterns: Strings | None, key: str) -> list[str]:
    """The files that the globs under `key` match. A plain name that matches nothing is a mistake."""
    for pattern in listed(patterns):
        if not globs.is_glob(pattern) and not (project.root / pattern).exists():
            problem = f"{project.where(key)} names '{pattern}', which is not there."
            raise UsageError(problem, "Correct the path, and its letter case.")
    return globs.expand(project.root, listed(patterns))


def project_files(project: Project, patterns: Strings | None, key: str) -> tuple[File, ...]:
    return tuple(
        describe(path, relative_path(project, path)) for path in project_paths(project, patterns, key)
    )
