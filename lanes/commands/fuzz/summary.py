"""Ends a campaign: writes its report, and says what it found."""

import shlex

from msgspec.structs import replace

from lanes.commands.fuzz.findings import Findings
from lanes.core.errors import Status
from lanes.core.terminal_text import progress, say, some
from lanes.report.folder import RunFolder
from lanes.report.model import Report, Run
from lanes.report.overview import Headline, Listing
from lanes.report.text import explanation, program_name, title

_SHOWN = 5
_COUNTED = {
    "pass": "passed",
    "new": "failed in a new way",
    "known": "failed in a known way",
    "unusable": "had a program that the oracle cannot run",
    "skipped": "were skipped",
}
_ANSWERS = {
    Status.FINE: "NOTHING NEW",
    Status.FAILED: "FOUND",
    Status.BROKEN: "INCOMPLETE",
    Status.INTERRUPTED: "INTERRUPTED",
}


def summarize(run: Run, findings: Findings) -> tuple[Report, Headline]:
    """The report's results are the examples, one for each group."""
    groups, known = list(findings.groups.values()), list(findings.known.items())
    tally = ", ".join(
        f"{findings.counts[what]} {said}" for what, said in _COUNTED.items() if findings.counts[what]
    )
    notes = [f"Left out as known, {what}: {some(programs, most=_SHOWN)}." for what, programs in known]
    notes.append(f"{run.options.count} seeds from {run.options.seed}. Cells: {tally or 'none'}.")
    found = [f"{group.file} is {group.fingerprint}, with seed {group.seed}." for group in groups]
    run = replace(run, cells=len(groups), notes=(*run.notes, *found, *notes))
    report = Report(runs=[run], results=[group.example for group in groups])
    answer = f"{_ANSWERS[report.status]}: {len(groups)} finding{'s' if len(groups) != 1 else ''}"
    rows = tuple(
        (str(group.fingerprint), str(group.seed), group.file, some(group.programs, most=_SHOWN))
        for group in groups
    )
    listing = Listing("Findings", ("failure", "seed", "example", "programs"), rows)
    return report, Headline("Campaign", answer, not report.status, tuple(notes), (listing,))


def show(report: Report, headline: Headline, findings: Findings, folder: RunFolder) -> None:
    groups = list(findings.groups.values())
    for group in groups:
        say(f"\n{group.fingerprint}\n    {title(group.example)}")
        for line in explanation(group.example):
            say(f"    {line}")
        say(f"    programs: {some(group.programs, most=_SHOWN)}\n    saved: {folder.path / group.file}")
    say("\n".join(["", *headline.reasons]))
    for problem in report.runs[0].problems:
        progress(f"error: {problem}")
    if groups:
        reduce = [program_name(), "reduce", "--run", str(folder.path), "--case", groups[0].example.case]
        say(f"Next: {shlex.join(reduce)} --output FILE")
    say(f"{headline.answer}. Report: {folder.path}")
