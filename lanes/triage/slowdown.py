"""Finds the commit that made a case slower, by comparing revisions with the good one."""

import math

from msgspec.structs import replace

from lanes.core.errors import HarnessError, Status, UnbuiltError, UsageError
from lanes.core.git import git
from lanes.core.terminal_text import one_line, progress
from lanes.report.comparison import CellFigures, Figure
from lanes.report.comparison_text import describe_change, describe_figure
from lanes.report.terminal import show_notes_on_stderr
from lanes.session.plan import Plan
from lanes.session.planning import with_target_of_host
from lanes.session.session import Session
from lanes.triage.bisection import Culprits, find_ends, find_repository, prepare_oracle
from lanes.triage.comparing.bases import at_commit
from lanes.triage.comparing.comparer import Comparer, for_comparing
from lanes.triage.comparing.limits import Limits
from lanes.triage.failure import Subject


def find_slowdown(subject: Subject, good: str, bad: str, limits: Limits) -> tuple[Culprits, str]:
    """A revision is bad if it has surely lost over half as much as `bad`, and good if surely not.

    So a good one may have lost time too, which the text then says.
    """
    subject = replace(subject, options=replace(subject.options, against_base=True))
    plan = for_comparing(with_target_of_host(subject.plan()))
    plan = replace(plan, targets=plan.targets[:1])
    repository = find_repository(plan.project)
    first, last = find_ends(repository, good, bad)
    prepare_oracle(plan)
    try:
        with at_commit(plan, repository, first) as base:
            cells = _compare(plan, base, repository, last, limits)
            mode, figure = _worst_slowdown(subject.case, cells, limits)
            progress(
                f"Bisecting {subject.case} [{mode}, {plan.targets[0].triple}]: {describe_figure(figure)}"
            )
            selected = tuple(replace(job, modes=(mode,)) for job in plan.selected if mode in job.modes)
            plan, base = replace(plan, selected=selected), replace(base, selected=selected)
            assert figure.ratio
            halfway = replace(limits, tolerance=math.sqrt(figure.ratio) - 1)
            candidates, good_figures = _search(plan, base, repository, first, last, figure.measure, halfway)
    except UnbuiltError as error:
        raise UsageError(f"--good and --bad must both build. {error}", error.advice) from None
    changes = git(
        repository, "show", "--no-show-signature", "--stat", "--format=%an, %as%n%s", candidates[-1]
    )
    names = [_name(repository, commit) for commit in candidates]
    losses = {_name(repository, commit): one for commit, one in good_figures.items()}
    return Culprits(candidates, names, changes, ""), earlier_loss(losses, limits.tolerance)


def earlier_loss(good: dict[str, Figure], tolerance: float) -> str:
    """`good` has the figures of the revisions that counted as good, by name."""
    slower = [name for name, one in good.items() if (one.ratio or 0) > 1 + tolerance]
    if not slower:
        return ""
    name = max(slower, key=lambda name: ((good[name].low or 0) > 1, good[name].ratio))
    lost = "lost" if (good[name].low or 0) > 1 else "may have lost"
    return (
        f"Earlier commits {lost} time too: {describe_change(good[name])} at {name}. "
        "To find them, bisect again with that commit as --bad."
    )


def describe_step(figure: Figure, threshold: float) -> str:
    """A step is held to the search's threshold, so `same` would be untrue of it."""
    words = {"same": "under", "worse": "over", "too noisy to tell": "not surely over or under"}
    if figure.answer not in words:
        return describe_figure(figure)
    return f"{describe_change(figure)}: {words[figure.answer]} the threshold of {threshold:+.1%}"


def _compare(plan: Plan, base: Plan, repository: str, commit: str, limits: Limits) -> tuple[CellFigures, ...]:
    with (
        at_commit(plan, repository, commit) as new,
        Session.with_plan(new, [show_notes_on_stderr]) as session,
    ):
        comparer = Comparer(session, limits)
        comparer.compare_on(plan.targets[0], base)
        cells = comparer.conclude("").cells
        report = session.report(plan.as_run(""), session.blank_results())
    has_passes = any(one.verdict == "pass" for one in comparer.before.values())
    if report.status == Status.BROKEN and (has_passes or "error" in report.counts):
        raise HarnessError("The bisection stopped before its end.", "\n".join(report.runs[0].problems))
    return cells


def _worst_slowdown(case: str, cells: tuple[CellFigures, ...], limits: Limits) -> tuple[str, Figure]:
    times = [(cell.mode, one) for cell in cells for one in cell.figures if one.unit != "bytes"]
    if not times:
        raise UsageError(
            f"{case} was not timed.", "It must pass at both --good and --bad, and be no harness."
        )
    slower = [(mode, one) for mode, one in times if one.answer == "worse"]
    if not slower:
        found = "; ".join(describe_figure(one) for _, one in times)
        raise UsageError(
            f"{case} is not surely over {limits.tolerance:.0%} slower at --bad than at --good: {found}.",
            "Lower --tolerance, or raise --budget. Changes that are not committed take no part.",
        )
    return max(slower, key=lambda pair: pair[1].ratio or 0)


def _search(
    plan: Plan, base: Plan, repository: str, first: str, bad: str, measure: str, limits: Limits
) -> tuple[list[str], dict[str, Figure]]:
    """The commits that may be the first slow one, oldest first, and the figures of the good ones."""
    good, skipped, figures = [first], set[str](), dict[str, Figure]()
    while True:
        best_first = git(repository, "rev-list", "--bisect-all", bad, "--not", *good).splitlines()
        commits = (line.split()[0] for line in best_first)
        commit = next((one for one in commits if one != bad and one not in skipped), "")
        if not commit:
            left = git(repository, "rev-list", "--topo-order", "--reverse", bad, "--not", *good)
            return left.split(), figures
        try:
            cells = _compare(plan, base, repository, commit, limits)
            figure = next((one for cell in cells for one in cell.figures if one.measure == measure), None)
            said = describe_step(figure, limits.tolerance) if figure else "the case fails"
        except UnbuiltError:
            figure, said = None, "it does not build"
        if figure is None or figure.answer == "too noisy to tell":
            skipped.add(commit)
            word = "skipped"
        elif figure.answer == "worse":
            bad, word = commit, "bad"
        else:
            good.append(commit)
            figures[commit], word = figure, "good"
        progress(f"  {_name(repository, commit)}: {word} ({said})")


def _name(repository: str, commit: str) -> str:
    return one_line(git(repository, "log", "-1", "--no-show-signature", "--format=%h %s", commit))
