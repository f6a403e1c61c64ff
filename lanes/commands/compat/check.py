"""The command `compat`: tests a profile's claims, and says which are false."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from lanes.commands.compat.claims import Claims
from lanes.commands.compat.manifest import check_is_manifest, staleness, write_manifest
from lanes.config.options import Options
from lanes.config.project import Project
from lanes.core import globs
from lanes.core.errors import Status, UsageError
from lanes.core.terminal_text import one_line, progress, say
from lanes.core.verdicts import status_of
from lanes.kinds.compat.profile import STATUSES, CompatSettings, Profile, load_profile, work_queue
from lanes.report.events import Event, Note
from lanes.report.folder import RunFolder, default_folder, new_run_id
from lanes.report.model import Report, Result, TargetRecord
from lanes.report.overview import Headline, Listing
from lanes.report.text import explanation, title
from lanes.session.planning import plan_run
from lanes.session.session import Session

_ANSWERS = {Status.FINE: "HOLDS", Status.FAILED: "FAILED", Status.INTERRUPTED: "INTERRUPTED"}


def list_rows(project: Project, statuses: list[str], owner: str) -> None:
    rows = work_queue(load_profile(project)[1], statuses, owner)
    width = max((len(member) for member, _ in rows), default=0)
    for member, row in rows:
        owned = f"[{row.owner}] " if row.owner else ""
        say(one_line(f"{row.status:12}  {member:{width}}  {owned}{row.reason}").rstrip())


def check_profile(project: Project, options: Options, out: Path | None, *, write: bool) -> Status:
    """With `write`, a manifest that is out of date is replaced, but only if all else holds."""
    settings, profile = load_profile(project)
    if project.find_lane(options.lane).builds_only:
        raise UsageError("The library-cross lane has no oracle to compare with.", "Name another lane.")
    run_id = new_run_id("compat")
    out = out or default_folder(project.root, run_id)
    check = _Check(project, options, settings, profile, write=write)
    session = Session.with_plan(check.plan, [_show])
    report = session.run(out, run_id=run_id, expect_failures=False, conclude=check.conclude)
    for problem in report.runs[0].problems:
        progress(f"error: {problem}")
    faults = [f"- {one_line(fault)}" for fault in check.faults]
    say("\n".join(["", *faults, f"{check.answer}. Report: {out}"]))
    return check.status


class _Check:
    """Plans the cells that a profile claims, and holds it to their results."""

    def __init__(
        self, project: Project, options: Options, settings: CompatSettings, profile: Profile, *, write: bool
    ) -> None:
        self._settings, self._profile, self._write = settings, profile, write
        self._stale = staleness(profile, project.root / settings.manifest)
        if write:
            check_is_manifest(project.root / settings.manifest)
        self._claims = Claims(plan_run(project, options), settings, profile)
        self.plan = self._claims.plan()

    def conclude(self, report: Report, folder: RunFolder) -> tuple[Report, Headline]:
        profile, name = self._profile, self._settings.manifest
        self.faults = faults = list(dict.fromkeys([*self._claims.gaps, *_false_claims(self._claims, report)]))
        if self._stale and self._write and not (faults or report.status):
            write_manifest(profile, self.plan.project.root / name)
            say(f"Wrote {self.plan.project.root / name}.")
        elif self._stale:
            faults.append(f"the manifest {name} is {self._stale}: --write updates it once the rest passes")
        self.status = max(report.status, Status.FAILED if faults else Status.FINE)
        counts = Counter(row.status for row in profile.members.values())
        tally = ", ".join(f"{counts[status]} {status}" for status in STATUSES if counts[status])
        self.answer = f"{_ANSWERS.get(self.status, 'INCOMPLETE')}: {tally}"
        rows = tuple(
            (member, row.status, row.owner, row.reason) for member, row in work_queue(profile, [], "")
        )
        listing = Listing("Members", ("member", "status", "owner", "reason"), rows)
        runs = [replace(run, notes=(*run.notes, *faults)) for run in report.runs]
        headline = Headline("Compatibility profile", self.answer, not self.status, tuple(faults), (listing,))
        return replace(report, runs=runs), headline


def _false_claims(claims: Claims, report: Report) -> Iterator[str]:
    """Only a pass is evidence: a skipped cell is none. A broken host says nothing of the profile."""
    for result in report.results:
        if result.verdict == "pass" or status_of(result.verdict) == Status.BROKEN:
            continue
        # A program that lists its tests has a cell for each, with a longer id.
        keys = ((result.suite, name) for name in globs.names_of(result.case))
        for meaning in next(claims.meanings[key] for key in keys if key in claims.meanings):
            if meaning or result.verdict == "skipped":
                yield f"{meaning or 'the census must run'}: {result.verdict} in {result.case}"
            else:
                yield from result.reason.splitlines()


def _show(event: Event) -> None:
    match event:
        case TargetRecord():
            say(f"{event.triple}: {event.host}")
        case Note(text):
            say(text)
        case Result() if event.verdict != "pass":
            say("\n    ".join([f"\n{event.verdict.upper()} {title(event)}", *explanation(event)]))
