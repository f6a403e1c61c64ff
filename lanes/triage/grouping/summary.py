"""Ends a campaign: writes its report, and says what it found."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from lanes.core.errors import Status
from lanes.core.terminal_text import counted, progress, say
from lanes.report.folder import RunFolder
from lanes.report.model import Report, Result, Run
from lanes.report.overview import Headline, Listing
from lanes.report.text import explanation, program_name, title
from lanes.triage.grouping.bug_text import bug_lines, cells_named, describe, has_bug, shown_result
from lanes.triage.grouping.cards import card_of
from lanes.triage.grouping.findings import is_explained
from lanes.triage.grouping.state import Bug, CampaignFolder, Group, State

_COUNTED = {
    "pass": "passed",
    "new": "failed in a new way",
    "known": "failed in a known way",
    "unusable": "had a program that the oracle cannot run",
    "invalid": "had a mutant that is no valid program",
    "excused": "had a difference that was excused",
    "uncompared": "were only checked for crashes",
    "confined": "had a program that confinement stopped",
    "skipped": "were skipped",
}
_ANSWERS = {
    Status.FINE: "NOTHING NEW",
    Status.FAILED: "FOUND",
    Status.BROKEN: "INCOMPLETE",
    Status.INTERRUPTED: "INTERRUPTED",
}


def progress_line(state: State) -> str:
    reduced = [counted(len(state.bugs), "bug"), f"{len(state.waiting)} to reduce"] if state.reduce else []
    parts = [counted(state.seeds_begun, "seed"), counted(len(state.groups), "finding"), *reduced]
    return f"[{' | '.join(parts)}]"


def _unreduced(state: State) -> list[Group]:
    return [group for group in state.groups if not group.explained_on]


def _is_all_known(state: State) -> bool:
    """Whether each failure has been shown to be an expected one."""
    groups = {group.fingerprint: group for group in state.groups}
    is_waiting = any(not is_explained(groups[one.fingerprint], one) for one in state.waiting)
    has_problem = any(group.problem for group in state.groups)
    return not (state.bugs or _unreduced(state) or state.unexamined or is_waiting or has_problem)


def _in_order(state: State) -> list[Bug]:
    return sorted(state.bugs, key=lambda bug: bool(bug.doubt))


def summarize(
    run: Run, folder: CampaignFolder, unbisected: int, *, other_runs: Sequence[Run] = ()
) -> tuple[Report, Headline]:
    """The report has a result for each bug, and an example for each group that no bug explains."""
    state = folder.state
    bugs, groups, notes = (
        _in_order(state),
        _unreduced(state),
        (*_notes(folder, unbisected), *_earlier(folder)),
    )
    found = [f"{bug.file} is {bug.title}, reduced from {_origin(bug)}." for bug in bugs]
    found += [f"{group.file} is {group.fingerprint}, with seed {group.seed}." for group in groups]
    results = _results(folder)
    if not (results or run.problems or _is_all_known(state)):
        problem = (
            "Some failures look like expected or excused ones, but were not reduced, so they may be new. "
            "Resume the campaign, or give it more time."
        )
        run = replace(run, problems=(problem,))
    run = replace(run, cells=len(results), notes=(*run.notes, *found, *_left_out(state), *notes))
    runs = [run, *(replace(one, cells=0) for one in other_runs)]
    report = Report(runs=[replace(one, folder=os.path.abspath(folder.path)) for one in runs], results=results)
    doubtful = sum(bool(bug.doubt) for bug in bugs)
    amounts = (
        [counted(len(bugs), "bug") + (f" ({doubtful} doubtful)" if doubtful else "")] if state.reduce else []
    )
    if groups or not amounts:
        amounts.append(counted(len(groups), "finding") + (" not reduced" if amounts else ""))
    if state.unexplained:
        amounts.append(f"{counted(len(state.unexplained), 'failure')} not reduced")
    answer = f"{_ANSWERS[report.status]}: {', '.join(amounts)}"
    cards = tuple(card_of(bug, folder.path) for bug in bugs)
    name = "Reduced run" if state.of_run else "Campaign"
    return report, Headline(name, answer, not report.status, notes, tuple(_listings(state)), bugs=cards)


def finish(folder: CampaignFolder, runs: Sequence[Run], evidence: RunFolder) -> tuple[Report, Headline]:
    """Writes the files of a folder that leaves nothing to resume."""
    for bug in folder.state.bugs:
        describe(bug, folder.path)
    folder.save()
    report, headline = summarize(runs[0], folder, 0, other_runs=runs[1:])
    evidence.write(report, headline)
    return report, headline


def _origin(bug: Bug) -> str:
    return bug.results[0].case if bug.cases else f"seed {bug.seed}"


def _results(folder: CampaignFolder) -> list[Result]:
    """One program may give several bugs. Each needs a cell of its own, or a CI system would show only one."""
    state = folder.state
    results: dict[tuple[str, ...], Result] = {}
    for left in (
        *(replace(group.example, seed=group.seed) for group in _unreduced(state)),
        *(
            replace(one.result, reason=f"{one.result.reason}\nnot reduced: {one.reason}".strip())
            for one in state.unexplained
        ),
    ):
        results.setdefault(left.cell, left)
    of_bugs: dict[tuple[str, ...], Result] = {}
    for bug in _in_order(state):
        result = shown_result(bug, folder.path)
        if bug.doubt:
            result = replace(result, reason=f"DOUBTFUL, as {bug.doubt}: {result.reason}")
        if result.cell in of_bugs or result.cell in results:
            result = replace(result, case=f"{result.case} ({bug.folder})")
        of_bugs[result.cell] = result
    return [*of_bugs.values(), *results.values()]


def _left_out(state: State) -> Iterator[str]:
    yield from (f"Left out as known, {what}: {programs}." for what, programs in state.known.items())
    for cause, programs in state.excused.items():
        yield f"{counted(programs.cells, 'cell')} excused, as {cause}."
    yield from (
        group.problem for group in state.groups if group.problem and not (group.explained_on and state.bugs)
    )
    yield from (f"Not reduced, {title(one.result)}: {one.reason}" for one in state.unexplained)


def _notes(folder: CampaignFolder, unbisected: int) -> Iterator[str]:
    state = folder.state
    if state.of_run:
        cases = {case for bug in state.bugs for case in bug.cases}
        yield f"The bugs explain {counted(len(cases), 'failing case')}."
        return
    counts = Counter(state.counts)
    if _is_all_known(state):
        counts["known"] += counts.pop("new", 0)
    tally = ", ".join(f"{counts[what]} {said}" for what, said in _COUNTED.items() if counts[what])
    shard = f" (shard {state.shard[0]}/{state.shard[1]})" if state.shard else ""
    origin = f"in {state.campaigns} campaigns" if state.campaigns > 1 else f"from {state.options.seed}{shard}"
    yield f"{counted(state.seeds_begun, 'seed')} {origin}. Cells: {tally or 'none'}."
    if (folder.path / "known").is_dir() and (state.known or state.excused):
        yield "The first programs of each excuse and known failure are in known/."
    if state.unexamined:
        yield f"Not reduced for lack of time: {counted(state.unexamined, 'failure')} like those that were."
    if folder.full:
        yield f"The campaign stopped at its limit of {state.max_mb} MB. Resume it with a larger --max-mb."
    elif left := [
        f"{counted(number, noun)} to {verb}"
        for number, noun, verb in ((len(state.waiting), "failure", "reduce"), (unbisected, "bug", "bisect"))
        if number
    ]:
        yield f"Left for --resume: {' and '.join(left)}."


def _earlier(folder: CampaignFolder) -> Iterator[str]:
    if folder.earlier:
        files = [bug.file for bug in folder.state.bugs] + [group.file for group in _unreduced(folder.state)]
        own = ", ".join(map(os.path.dirname, files)) or "none"
        yield f"Left as they were, from earlier work in this folder: {', '.join(folder.earlier)}. New: {own}."


def _listings(state: State) -> Iterator[Listing]:
    bugs = []
    if state.bugs:
        rows = tuple(
            (
                f"{bug.title} (doubtful: {bug.doubt})" if bug.doubt else bug.title,
                bug.file,
                str(bug.lines),
                cells_named(list(filter(has_bug, bug.results))),
                *([bug.commit or ""] if any(one.commit for one in state.bugs) else []),
            )
            for bug in _in_order(state)
        )
        columns = ("failure", "program", "lines", "fails on", "first bad commit")
        bugs = [Listing("Bugs", columns[: len(rows[0])], rows, folded=True)]
    if (groups := _unreduced(state)) or not state.reduce:
        rows = tuple(
            (
                f"{one.fingerprint}. {one.problem}".removesuffix(". "),
                str(one.seed),
                one.file,
                str(one.programs),
            )
            for one in groups
        )
        yield Listing("Findings", ("failure", "seed", "example", "programs"), rows)
    if state.unexplained:
        rows = tuple((title(one.result), one.result.verdict, one.reason) for one in state.unexplained)
        yield Listing("Not reduced", ("cell", "verdict", "why not"), rows)
    yield from bugs
    if state.known:
        rows = tuple((what, str(programs)) for what, programs in state.known.items())
        yield Listing("Known failures", ("taken for", "programs"), rows, folded=True)
    if state.excused:
        rows = tuple((cause, str(programs)) for cause, programs in state.excused.items())
        yield Listing("Excused differences", ("cause", "programs"), rows, folded=True)


def show(report: Report, headline: Headline, folder: CampaignFolder) -> None:
    bugs, groups = _in_order(folder.state), _unreduced(folder.state)
    for bug in bugs:
        say(f"\n{folder.path / bug.folder}: {bug.title}")
        programs = [] if bug.cases else [f"programs: {bug.programs}"]
        for line in (*programs, *bug_lines(bug, folder.path)):
            say(f"    {line}".rstrip())
    for group in groups:
        say(f"\n{group.fingerprint}\n    {title(group.example)}")
        for line in explanation(group.example):
            say(f"    {line}")
        say(f"    programs: {group.programs}\n    saved: {folder.path / group.file}")
    say("\n".join(["", *_left_out(folder.state), *headline.reasons]))
    for problem in report.runs[0].problems:
        progress(f"error: {problem}")
    if bugs:
        promote = [program_name(), "promote", "--run", str(folder.path / bugs[0].folder)]
        say(f"Next: {shlex.join(promote)} --output FILE --reason TEXT")
    elif groups:
        reduce = [program_name(), "reduce", "--run", str(folder.path), "--case", groups[0].example.case]
        say(f"Next: {shlex.join(reduce)} --output FILE")
    say(f"{headline.answer}. Report: {folder.path}")
