"""All that is skipped or expected to fail on a target, grouped by reason: the port's to-do list."""

from collections import defaultdict
from collections.abc import Iterator

from lanes.config.lanes import Lane
from lanes.config.options import Options
from lanes.config.project import Project
from lanes.core.targets import Target, find_target, native_target
from lanes.core.terminal_text import counted, one_line, say
from lanes.kinds.loading import lane_suites, load_suites
from lanes.report.folder import read_report
from lanes.report.model import Result
from lanes.session.expectations import Expectations
from lanes.session.planning import plan_lane
from lanes.session.targets import served_targets, usual_targets

# What is the matter, with its reason, and the cell.
Item = tuple[str, str, Result]


def show_worklist(project: Project, triple: str, run: str = "") -> None:
    """Only a run knows which cases the compiler refuses as gated."""
    target = find_target(triple, project.targets) if triple else native_target(project.targets)
    groups: dict[tuple[str, str], dict[str, dict[str, list[str]]]] = defaultdict(dict)
    for matter, reason, cell in _from_run(run, target) if run else _from_project(project, target):
        groups[matter, reason].setdefault(cell.case, {}).setdefault(cell.lane, []).append(cell.mode)
    total = len({case for cases in groups.values() for case in cases})
    say(f"{target.triple}: {counted(total, 'case')} to work on, for {counted(len(groups), 'reason')}")
    for (matter, reason), cases in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])):
        say(f"\n{one_line(reason)} ({len(cases)} {matter})")
        for case, lanes in sorted(cases.items()):
            where = "; ".join(f"{lane}: {', '.join(modes)}" for lane, modes in lanes.items())
            say(one_line(f"    {case}  [{where}]"))
    if not run and any(project.lane(lane.name).gated for lane in _lanes(project, target)):
        say("\nTo list the cases that the compiler refuses as gated too, name a run with --run.")


def _from_run(run: str, target: Target) -> Iterator[Item]:
    for result in read_report(run).results:
        if result.target == target.triple and result.verdict == "skipped":
            yield "skipped", result.reason, result
        elif result.target == target.triple and result.verdict == "xfail":
            yield "expected to fail", result.expected, result


def _lanes(project: Project, target: Target) -> Iterator[Lane]:
    suites = load_suites(project)
    for lane in project.all_lanes:
        has_cases = lane_suites(project, Options(lane.name), suites)
        optional = lane.sanitized or (lane.emulated and target not in usual_targets(project, lane))
        set_up = not optional or (lane.sanitized and lane.name in project.settings.lanes)
        if has_cases and set_up and target in served_targets(project, lane):
            yield lane


def _from_project(project: Project, target: Target) -> Iterator[Item]:
    for lane in _lanes(project, target):
        plan = plan_lane(project, Options(lane.name, targets=(target.triple,)))
        expectations = Expectations(plan)
        for job in plan.selected:
            for mode in job.modes:
                cell = plan.blank_result(target.triple, job.case, mode)
                real, emulated = (expectations.foresee(job.case, cell, flag) for flag in (False, True))
                notes = (
                    {real: ""}
                    if real == emulated
                    else {real: " on real hardware", emulated: " when emulated"}
                )
                yield from ((known[0] + note, known[1], cell) for known, note in notes.items() if known)
