"""Proves on a project that the caches change nothing: uncached, populating and cached runs must agree."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from lanes.config.options import Options
from lanes.config.project import Project
from lanes.core.errors import Status
from lanes.core.terminal_text import say
from lanes.report.model import Report
from lanes.report.overview import tally
from lanes.report.text import title
from lanes.session.planning import plan_run
from lanes.session.session import Session


def check_identity(project: Project, options: Options) -> Status:
    """It uses a new, private cache, and leaves the user's alone."""
    reports: dict[str, Report] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("uncached", "populating", "cached"):
            plan = plan_run(project, options)
            own = replace(plan.options, no_cache=name == "uncached")
            plan = replace(plan, options=own, cache_folder=Path(scratch, "cache"))
            report = reports[name] = Session.with_plan(plan).run(Path(scratch, name))
            builds = sum(result.build_cache in ("hit", "audited") for result in report.results)
            oracles = sum(result.oracle_cache == "hit" for result in report.results)
            say(
                f"{name}: {tally(report.counts)}; {builds} builds and {oracles} oracle results from the cache"
            )
            if report.status >= Status.BROKEN:
                errors = (result.reason for result in report.results if result.verdict == "error")
                say("\n".join(dict.fromkeys(["The run is incomplete.", *report.runs[0].problems, *errors])))
                return report.status
    found = [
        line for name in ("populating", "cached") for line in drift(reports["uncached"], reports[name], name)
    ]
    say("\n".join(found) or "No drift in cases, verdicts or failure output.")
    return Status.FAILED if found else Status.FINE


def drift(uncached: Report, other: Report, name: str) -> Iterator[str]:
    """A signature covers all of a failure's output, but for what differs between any two runs."""
    before, after = ({result.cell: result for result in report.results} for report in (uncached, other))
    for cell, result in (before | after).items():
        states = [
            (side[cell].verdict, side[cell].signature) if cell in side else ("absent", "")
            for side in (before, after)
        ]
        if states[0] != states[1]:
            was, now = (" ".join(state).strip() for state in states)
            yield f"DRIFT {title(result)}: {was} uncached, and {now} {name}"
