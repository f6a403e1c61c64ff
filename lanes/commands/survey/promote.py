"""Adds a survey's passes to the regression profile."""

from pathlib import Path

from lanes.commands.survey.journal import Journal
from lanes.commands.survey.survey import find_suite, suite_named
from lanes.config.project import Project
from lanes.core.disk import locked_folder
from lanes.core.errors import UsageError
from lanes.core.terminal_text import say
from lanes.kinds.loading import load_suites
from lanes.kinds.test262.profile import Profile, read_profile, write_profile
from lanes.kinds.test262.suite import Test262

_SHOWN = 20


def promote(project: Project, run: Path) -> None:
    """A case that is in the profile stays there, whatever the survey found, unless upstream removed it."""
    with locked_folder(project.root, lambda: say(f"Waiting for another task that edits {project.root}.")):
        _promote(project, Journal.read(run))


def _promote(project: Project, journal: Journal) -> None:
    name, commit = find_suite(project, journal.header.suite), journal.header.commit
    suite = suite_named(load_suites(project), name)
    if not suite.settings.profile:
        raise UsageError(
            f"{project.where(f'suites.{name}')} has no `profile`.", 'Add profile = "test262-profile.toml".'
        )
    if commit != suite.checkout.commit:
        raise UsageError(
            f"The survey is of {commit}, but {suite.checkout.root} is at {suite.checkout.commit}.",
            "Check out that commit, or survey again.",
        )
    path, passes = project.root / suite.settings.profile, journal.passes()
    if not passes:
        raise UsageError(f"No case passed in all of {journal.path}.", "There is nothing to promote.")
    old = read_profile(path) if path.exists() else Profile(1, commit, ())
    kept = set(old.cases) if old.commit == commit else _still_there(old, suite, journal)
    gained = sorted(case for case in passes - kept if case.partition("#")[0] not in kept)
    if gained or old.commit != commit:
        write_profile(path, commit, [*kept, *gained])
    for sign, cases in (("-", sorted(set(old.cases) - kept)), ("+", gained)):
        for line in [*cases[:_SHOWN], *([f"and {len(cases) - _SHOWN} more"] if len(cases) > _SHOWN else [])]:
            say(f"{sign} {line}")
    say(f"{path}: {len(gained)} added, {len(kept) + len(gained)} in all, at {commit[:19]}.")
    if failing := _failing(kept, journal):
        say(f"{len(failing)} of its cases did not pass in the survey, such as {min(failing)}. They stay.")


def _still_there(old: Profile, suite: Test262, journal: Journal) -> set[str]:
    """The pin moves only to a snapshot on which the survey has shown that the profile holds."""
    tests, passes = set(suite.checkout.tests), journal.passes()
    kept = {case for case in old.cases if case.partition("#")[0] in tests}
    shown = passes | {case.partition("#")[0] for case in passes}
    if unproven := (kept - shown) | _failing(kept, journal):
        raise UsageError(
            f"The profile is pinned to {old.commit}, and {len(unproven)} of its cases, such as "
            f"'{min(unproven)}', have not passed in this survey of {journal.header.commit}.",
            "Survey them into the same folder, or take them out of the profile.",
        )
    return kept


def _failing(cases: set[str], journal: Journal) -> set[str]:
    failed = {cell.case for cell in journal.cells.values() if cell.verdict != "pass"}
    return cases & (failed | {case.partition("#")[0] for case in failed})
