"""Merges the bugs of several campaigns, such as shards, into one folder. Theirs are only read."""

import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from lanes.core.disk import locked_folder
from lanes.core.errors import Status, UsageError
from lanes.report.folder import FILE_NAME as REPORT_NAME
from lanes.report.folder import RunFolder, read_report
from lanes.report.merging import folder_of
from lanes.report.model import Run
from lanes.report.ownership import writing_to
from lanes.triage.grouping.bug_text import describe_in_new_place
from lanes.triage.grouping.state import (
    FILE_NAME,
    FINISHED_FILE_NAME,
    Bug,
    CampaignFolder,
    Group,
    Programs,
    State,
    read_state,
)
from lanes.triage.grouping.summary import finish, show

_SAVED_FILE = re.compile(r"(?:bugs|findings)/\d+/[^/]+")
_REMEDY = "Name the folder that `fuzz` or `reduce --all` wrote."


def state_in(path: Path) -> State | None:
    """None for an ordinary run, even in a folder that once had a campaign."""
    folder = folder_of(path)
    names = [name for name in (FILE_NAME, FINISHED_FILE_NAME) if (folder / name).exists()]
    if names and not any(re.search(r"-(fuzz|reduce)-", run.id) for run in _runs_in(folder)):
        names = [] if (folder / REPORT_NAME).exists() else names
    return read_state(folder, names[0], _REMEDY) if names else None


def _runs_in(folder: Path) -> list[Run]:
    """A campaign that was killed has its state, and no report."""
    return read_report(folder).runs if (folder / REPORT_NAME).exists() else []


def merge_campaigns(campaigns: Sequence[tuple[Path, State]], out: Path) -> Status:
    _check(campaigns, out)
    _check_shards(campaigns)
    runs = [run for source, _ in campaigns for run in _runs_in(source)] or read_report(campaigns[0][0]).runs
    killed = [
        f"{source} has no report: it was killed, or is still running."
        for source, _ in campaigns
        if not _runs_in(source)
    ]
    # Each campaign's notes name its own folders.
    runs = [replace(run, notes=(), problems=(*run.problems, *killed)) for run in runs]
    states = [state for _, state in campaigns]
    merged = State(
        options=states[0].options,
        reduce=any(one.reduce for one in states),
        max_mb=sum(one.max_mb for one in states),
        seeds_begun=sum(one.seeds_begun for one in states),
        counts=dict(sum((Counter(one.counts) for one in states), Counter[str]())),
        unexamined=sum(one.unexamined + len(one.waiting) for one in states),
        of_run=all(one.of_run for one in states),
        unexplained=[entry for one in states for entry in one.unexplained],
        campaigns=sum(one.campaigns for one in states),
    )

    def refuse() -> None:
        raise UsageError(f"Another task is writing to {out}.", "Name another folder with --out.")

    evidence = RunFolder(out)
    with locked_folder(out, refuse), writing_to(out):
        folder = CampaignFolder(out, merged, FINISHED_FILE_NAME)
        for source, state in campaigns:
            for what, programs in state.known.items():
                merged.known.setdefault(what, Programs()).extend(programs)
            for cause, programs in state.excused.items():
                merged.excused.setdefault(cause, Programs()).extend(programs)
            for kept in sorted(source.glob("known/*/")):
                _copy(kept, out / folder.new_folder("known"))
            for group in state.groups:
                _add_group(folder, source, group)
        # The shortest program of a bug leads its report.
        for source, bug in sorted(
            ((at, bug) for at, one in campaigns for bug in one.bugs), key=lambda pair: pair[1].lines
        ):
            _add_bug(folder, source, bug)
        report, headline = finish(folder, runs, evidence)
    show(report, headline, folder)
    return min(report.status, Status.BROKEN)  # it was a shard that was interrupted, not this command


def _check(campaigns: Sequence[tuple[Path, State]], out: Path) -> None:
    seen = set()
    for source, state in campaigns:
        if source.resolve() in seen:
            raise UsageError(f"{source} is named twice.", "Give each campaign once.")
        seen.add(source.resolve())
        if any(
            out.resolve().is_relative_to(source.resolve() / name) for name in ("bugs", "findings", "known")
        ):
            raise UsageError(f"{out} lies among the bugs or findings of {source}.", "Name another --out.")
        for file in (*(bug.file for bug in state.bugs), *(group.file for group in state.groups)):
            if not _SAVED_FILE.fullmatch(file):
                raise UsageError(f"The state in {source} names {file!r}, which no campaign writes.", _REMEDY)


def _check_shards(campaigns: Sequence[tuple[Path, State]]) -> None:
    remedy = "Give each shard once, all started with the same flags."
    starts: dict[tuple[str, int | None], Path] = {}
    shards: dict[tuple[str, int], Counter[int]] = defaultdict(Counter)
    for source, state in (pair for pair in campaigns if not pair[1].of_run):
        options = state.options
        work = repr((options.lane, options.suites, options.targets, options.modes, options.params))
        other = starts.setdefault((work, options.seed), source)
        if other != source:
            raise UsageError(f"{other} and {source} both ran the seeds from {options.seed}.", remedy)
        if state.shard:
            shards[work, state.shard[1]][state.shard[0]] += 1
    for (_, total), given in shards.items():
        for index in range(1, total + 1):
            if given[index] < max(given.values()):
                raise UsageError(f"Shard {index}/{total} of the campaign is missing.", remedy)


def _copy(source: Path, place: Path) -> None:
    """With whatever the user has added. One that the user has removed leaves an empty folder."""
    if source.is_dir():
        shutil.copytree(source, place, symlinks=True, dirs_exist_ok=True)


def _add_group(folder: CampaignFolder, source: Path, group: Group) -> None:
    name = folder.new_folder("findings")
    _copy((source / group.file).parent, folder.path / name)
    same = next((one for one in folder.state.groups if one.fingerprint == group.fingerprint), None)
    if same:
        same.programs.extend(group.programs)
        # A failure with no clue may be another bug than the one that its group came to elsewhere.
        if group.fingerprint.has_clue or bool(group.explained_on) == bool(same.explained_on):
            same.explained_on += [cell for cell in group.explained_on if cell not in same.explained_on]
            return
    folder.state.groups.append(replace(group, file=f"{name}/{Path(group.file).name}"))


def _add_bug(folder: CampaignFolder, source: Path, bug: Bug) -> None:
    same = next((one for one in folder.state.bugs if one.likeness.matches(bug.likeness)), None)
    name = folder.new_folder(f"{same.folder}/duplicates" if same else "bugs")
    _copy(source / bug.folder, folder.path / name)
    copied = replace(bug, file=f"{name}/{Path(bug.file).name}")
    describe_in_new_place(copied, folder.path)
    if same:
        same.absorb(copied)
    else:
        folder.state.bugs.append(copied)
