"""`inv scoreboard`: one suite on every engine. It is a lane whose modes are the engines."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import msgspec

from lanes.build.toolchain import Toolchain
from lanes.config.options import Options
from lanes.config.project import Project
from lanes.core.errors import Status
from lanes.core.files import digest_of
from lanes.judge.finding import Finding
from lanes.judge.signature import masked_digest
from lanes.judge.trials import Trial, aspects, judge, oracle_failure
from lanes.judge.votes import Vote, outvoted
from lanes.core.observation import Observation
from lanes.pipeline import Pipeline
from lanes.plan import Job, make_plan
from lanes.core.terminal_text import one_line, say
from lanes.report.events import Event, Note
from lanes.report.folder import default_folder, new_run_id, write_report
from lanes.report.headline import Headline, Listing
from lanes.report.model import Report, Result
from lanes.run.context import unbuilt_reference
from lanes.run.executor import CaseExecutor, Outcome

_FAILED = "!"  # after the digest of a run that did not end as the case declares


class Contest(CaseExecutor):
    def examine(self, mode: str) -> Outcome:
        own = {"oracle": self.sides.oracle, "compiler": self.sides.compiler}
        engine = own[mode] if mode in own else self.open_target.engine(mode)
        if not isinstance(engine, Toolchain):
            return Outcome(Finding("skipped", engine or "the suite has no oracle"))
        reference = self._reference
        deployed = self.build(engine, "")
        if failure := deployed.program.failure:
            return Outcome(failure, deployed.program, paths=self.paths())
        seen = (
            reference if mode == "oracle" and isinstance(reference, Observation) else self.run_alone(deployed)
        )
        fields: dict[str, object] = {"output": self._digest(seen)}
        if isinstance(reference, Finding):
            return Outcome(reference, deployed.program, fields=fields)
        finding, trial = judge(self.rules, [Trial("", reference, seen)])
        return Outcome(finding, deployed.program, None, trial, 1, self.paths(), (), fields)

    @cached_property
    def _reference(self) -> Observation | Finding | None:
        if self.sides.oracle is None:
            return None
        oracle = self.build(self.sides.oracle, "")
        return unbuilt_reference(oracle.program.failure) if oracle.program.failure else self.run_alone(oracle)

    def _digest(self, seen: Observation) -> str:
        parts = [masked_digest(output, self.paths()).hex() for _, output in aspects(self.rules, seen, seen)]
        return digest_of([parts, seen.ending])[:8] + _FAILED * bool(oracle_failure(self.rules, seen))


def scoreboard(project: Project, options: Options, out: Path | None) -> Status:
    plan = make_plan(project, msgspec.structs.replace(options, live=True))
    names = tuple(dict.fromkeys(("oracle", "compiler", *project.settings.engines)))
    plan = msgspec.structs.replace(plan, selected=tuple(Job(job.case, names) for job in plan.selected))
    out = out or default_folder(project.root, new_run_id("scoreboard"))
    report = Pipeline(plan, out, [_show_note], examiner=Contest, expect=False).run()
    report = Report(runs=[msgspec.structs.replace(report.runs[0], scoreboard=True)], results=report.results)
    families = {name: engine.family or name for name, engine in project.settings.engines.items()}
    headline = _headline(report, names, families)
    write_report(out, report, headline)
    for listing in reversed(headline.listings):
        say("\n".join(["", listing.title, *_table(listing)]))
    for line in ("", headline.answer, *headline.reasons, f"Report: {out}"):
        say(line)
    return report.status if report.status >= Status.BROKEN else Status.FINE


def _show_note(event: Event) -> None:
    if isinstance(event, Note):
        say(event.text)


def _headline(report: Report, names: tuple[str, ...], families: dict[str, str]) -> Headline:
    rows: dict[str, dict[str, Result]] = defaultdict(dict)
    several = len({result.target for result in report.results}) > 1
    for result in report.results:
        rows[f"{result.case} [{result.target}]" if several else result.case][result.mode] = result
    passes = Counter(result.mode for result in report.results if result.verdict == "pass")
    tried = Counter(result.mode for result in report.results if result.verdict != "skipped")
    scores = tuple((name, f"{passes[name]} of {tried[name]}") for name in names)
    outputs = tuple(
        (case, *(row[name].output or row[name].verdict for name in names)) for case, row in rows.items()
    )
    doubts = tuple((case, engines) for case, row in rows.items() if (engines := _dissenters(row, families)))
    verdicts = (
        {one.verdict for name, one in row.items() if name != "oracle"} - {"skipped"} for row in rows.values()
    )
    hopeless = sum(bool(own) and "pass" not in own for own in verdicts)
    errors = (
        f"{result.case} on {result.mode}: {result.reason}"
        for result in report.results
        if result.verdict == "error"
    )
    return Headline(
        title="Scoreboard",
        answer=f"{len(rows)} cases: the engines outvote the oracle on {len(doubts)}, "
        f"and {hopeless} fail on every engine.",
        fine=report.status < Status.BROKEN,
        reasons=(*report.runs[0].problems, *errors),
        listings=(
            Listing("Passes", ("engine", "cases"), scores),
            Listing("Where the engines outvote the oracle", ("case", "engines"), doubts),
            Listing(
                f"A digest of each output ({_FAILED} did not end as declared)", ("case", *names), outputs
            ),
        ),
    )


def _dissenters(row: dict[str, Result], families: dict[str, str]) -> str:
    """The engines that agree with each other against the oracle, where they carry the vote."""
    oracle = row["oracle"].output
    for answer in {one.output for one in row.values() if oracle and one.output[-1:] not in ("", _FAILED)} - {
        oracle
    }:
        votes = [
            Vote(name, family, "binary" if row[name].output == answer else "oracle")
            for name, family in families.items()
            if row[name].output in (answer, oracle)
        ]
        if outvoted(votes):
            return ", ".join(name for name, one in row.items() if one.output == answer)
    return ""


def _table(listing: Listing) -> Iterator[str]:
    rows = [[one_line(cell) for cell in row] for row in (listing.columns, *listing.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows if listing.rows else [["(none)"]]:
        yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=False)).rstrip()
