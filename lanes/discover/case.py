"""A case, the suite that holds it, and the kind that says what passing means."""

import os
from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar

import msgspec

from lanes.config.project import Project
from lanes.config.schema import Strings, SuiteSettings, listed
from lanes.discover import globs
from lanes.discover.directives import NONE, Directives
from lanes.discover.fixture import Fixture
from lanes.errors import UsageError
from lanes.files import File, describe
from lanes.judge.finding import Finding
from lanes.observation import Observation


class Case(msgspec.Struct, frozen=True):
    id: str
    suite: "Suite"
    source: File
    directives: Directives = NONE
    files: tuple[File, ...] = ()  # shipped with it, beside its source and the suite's `uses`
    fixture: Fixture | None = None
    detail: Any = None  # the kind's own

    @property
    def sources(self) -> tuple[str, ...]:
        return self.fixture.sources if self.fixture else (self.source.origin,)


class Suite:
    """The cases of one `[suites.NAME]`. A kind is a subclass; this base compares with the oracle."""

    Settings: ClassVar[type[SuiteSettings]] = SuiteSettings
    needs_oracle: ClassVar[bool] = True

    def __init__(self, name: str, settings: SuiteSettings, project: Project) -> None:
        self.name = name
        self.settings = settings
        self.project = project

    def variants(self, case: Case) -> Iterable[Case]:
        """The ways in which one file runs."""
        return (case,)

    def check(self, case: Case, binary: Observation) -> Finding | None:
        """The kind's own test of a run that ended as declared."""
        return None

    @cached_property
    def uses(self) -> tuple[File, ...]:
        return project_files(self.project, self.settings.uses, f"suites.{self.name}.uses")


def relative_path(project: Project, path: str) -> str:
    """A file's path from the project folder, which is also a case's id."""
    prefix = f"{project.root}/"
    relative = path[len(prefix) :] if path.startswith(prefix) else os.path.relpath(path, project.root)
    if not relative.isascii() and any("\ud800" <= letter <= "\udfff" for letter in relative):
        raise UsageError(f"The name of {os.fsencode(path)!r} is not UTF-8.", "Rename the file.")
    return relative


def project_files(project: Project, patterns: Strings | None, key: str) -> tuple[File, ...]:
    """The files that the globs under `key` match. A plain name that matches nothing is a mistake."""
    for pattern in listed(patterns):
        if not globs.is_glob(pattern) and not (project.root / pattern).exists():
            raise UsageError(
                f"{project.where(key)} names '{pattern}', which is not there.", "Correct the path."
            )
    return tuple(
        describe(path, relative_path(project, path)) for path in globs.expand(project.root, listed(patterns))
    )
