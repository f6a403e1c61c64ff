"""Finds out which of the files that a case names it really reads, by trying it without each."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from lanes.case.context import CaseContext
from lanes.case.outcome import Outcome
from lanes.core.files import File
from lanes.core.terminal_text import say
from lanes.discover.case import Case
from lanes.discover.neighbours import with_neighbours
from lanes.discover.staging import discard, restage
from lanes.target.open_target import OpenTarget

View = Callable[[Outcome], object]


def _exact_failure(outcome: Outcome) -> object:
    return outcome.fingerprint()


def _kind_of_failure(outcome: Outcome) -> object:
    fingerprint = outcome.fingerprint()
    return fingerprint and fingerprint.kind


def _ran(outcome: Outcome) -> object:
    return bool(outcome.trials)


def _can_try_variants(open_target: OpenTarget) -> bool:
    """A case that has lost a file is a program that nobody wrote."""
    open_host = open_target.hosts.main.current
    return (
        open_target.workload.options.unconfined
        or open_host.isolated
        or not open_host.confinement.cannot_confine
    )


def unread_neighbours(open_target: OpenTarget, case: Case, mode: str) -> set[str]:
    """The paths of the files that the case names in quotes, and that make no difference to its outcome.

    A name may stand in a comment or in a string, and be that of a file with secrets.
    """
    own = {file.origin for file in case.files}
    named = [file for file in with_neighbours(case).files if file.origin not in own]
    if not named:
        return set()
    if not _can_try_variants(open_target):
        paths = sorted(file.path for file in named)
        say(
            f"Left out {', '.join(paths)}: this host cannot confine a try without them, which would show "
            f"whether the case reads them. If it does, list them as `uses` under [suites.{case.suite.name}]."
        )
        return set(paths)

    def seen_with(files: Sequence[File], views: Sequence[View], empty: Sequence[File] = ()) -> list[object]:
        emptied = {file.path: b"" for file in empty}
        copy = restage(replace(case, files=(*case.files, *files)), emptied, private=True)
        try:
            with CaseContext.open(open_target, copy) as context:
                outcome = context.outcome(mode)
                by_chance = outcome.finding is None or outcome.finding.verdict == "flaky"
                return [None if by_chance and view is not _ran else view(outcome) for view in views]
        finally:
            discard(copy)

    # What varies from run to run says nothing about a file, so take the closest view that is steady.
    views = (_exact_failure, _kind_of_failure, _ran)
    twice = zip(views, seen_with(named, views), seen_with(named, views), strict=True)
    steady = [(view, first) for view, first, second in twice if first is not None and first == second]
    view, wanted = steady[0] if steady else (_ran, True)

    def is_enough(files: Sequence[File]) -> bool:
        """The rest are also left empty, since a search path may find the original of one that is gone."""
        rest = [file for file in named if file not in files]
        return all(any(seen_with(files, [view], empty) == [wanted] for _ in range(2)) for empty in ((), rest))

    needed = [] if is_enough([]) else named
    for file in list(needed):
        others = [other for other in needed if other is not file]
        if others and is_enough(others):
            needed = others
    return {file.path for file in named if file not in needed}
