"""Finds the cases of a suite."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from lanes.config.options import Options
from lanes.config.paths import relative_path
from lanes.config.project import Project
from lanes.config.schema import listed
from lanes.core import globs
from lanes.core.disk import read_file
from lanes.core.errors import UsageError
from lanes.core.files import describe, describe_with_head
from lanes.discover.case import BaseSuite, Case
from lanes.discover.directives import ineffective_directives, read_directives, undeclared_names
from lanes.discover.fixture import read_fixture
from lanes.discover.generated_cases import generated_cases


def discover(
    suite: BaseSuite, options: Options, wanted: Callable[[str], bool], may_hold: Callable[[str], bool] = bool
) -> Iterator[Case]:
    """The suite's cases whose id is `wanted`. `may_hold` says whether a file may have such a variant."""
    # Where an id may grow a `#variant`, the file must be read to know it.
    worth_reading = (
        wanted if type(suite).variants is BaseSuite.variants and not suite.lists_tests else may_hold
    )
    found = suite.own_cases(worth_reading)
    if suite.settings.generator:
        found = generated_cases(suite.make_generator(), options, worth_reading)
    if found is None:
        found = (read_case(suite, path) for name, path in matching_files(suite) if worth_reading(name))
    variants = (variant for case in found if case.is_test for variant in suite.variants(case))
    return (case for case in variants if suite.lists_tests or wanted(case.id))


def case_paths(project: Project, suites: Iterable[BaseSuite]) -> list[str]:
    """The ids of every lane's cases, less their variants. It reads none of them."""
    ids = list(project.settings.libraries)

    def noted(name: str) -> bool:
        ids.append(name)
        return False

    for suite in suites:
        ids += [case.id for case in suite.own_cases(noted) or ()]
        if suite.settings.generator:
            generator = suite.make_generator()
            ids += (name for seed in generator.settings.seeds() for name in generator.ids(seed))
        ids += (name for name, _ in matching_files(suite)) if suite.settings.files else ()
    return ids


def matching_files(suite: BaseSuite) -> Iterator[tuple[str, str]]:
    """The id and the path of each match of `files`."""
    project, settings = suite.project, suite.settings
    paths = globs.expand(project.root, listed(settings.files), folders=True)
    if not paths:
        # Left quiet, a misspelt glob would let the other suites pass for the whole.
        raise UsageError(
            f"{project.where(f'suites.{suite.name}.files')} matches no case: {settings.files!r}.",
            "Globs start at the folder of lanes.toml; one that ends in / matches folders.",
        )
    excluded = globs.Globs(listed(settings.exclude))
    named = ((relative_path(project, path), path) for path in paths)
    return (one for one in named if not excluded.cover(one[0])) if settings.exclude else named


def read_case(suite: BaseSuite, path: str) -> Case:
    project = suite.project
    name = relative_path(project, path)
    try:
        fixture = read_fixture(Path(path)) if os.path.isdir(path) else None
        main = fixture.sources[0] if fixture else path
        others = {*globs.expand(Path(path), ["**", "**/.*"]), *fixture.sources} if fixture else set()
        others |= {companion.source for companion in fixture.companions} if fixture else set()
        source, head = describe_with_head(main, relative_path(project, main) if fixture else name)
        files = tuple(describe(other, relative_path(project, other)) for other in sorted(others - {main, ""}))
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.", "Fix or exclude it.") from None
    directives = read_directives(
        head if suite.reads_directives else b"", project.settings.directives, source.path
    )
    why_unread = "" if suite.reads_directives else f"the kind '{suite.settings.kind}' reads no directives"
    warnings = ineffective_directives(head, project.settings.directives, source.path, why_unread)
    if fixture:
        programs = {*fixture.sources, *(companion.source for companion in fixture.companions)}
        for file in (file for file in files if file.origin in programs):
            why_unread = f"a fixture's directives belong in {source.path}"
            text = describe_with_head(file.origin, "")[1]
            warnings += ineffective_directives(text, project.settings.directives, file.path, why_unread)
    declared = (*project.settings.directives, *suite.own_directives)
    undeclared = undeclared_names(head, declared) if suite.reads_directives else ()
    case = Case(name, suite, source, directives, files, fixture, warnings=warnings, undeclared=undeclared)
    if not suite.foreign_directives:
        return case
    return case.with_foreign_directives(head if len(head) == source.size else read_file(main))
