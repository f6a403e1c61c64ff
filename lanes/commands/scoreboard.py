"""`inv scoreboard`: one suite on every engine. It is a lane whose modes are the engines."""

from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from lanes.build.toolchain import Toolchain
from lanes.config.options import Options
from lanes.config.project import Project
from lanes.core.errors import Status
from lanes.core.files import digest_of
from lanes.core.observation import Observation
from lanes.core.terminal_text import counted, one_line, say
from lanes.discover.case import Case
from lanes.judge.finding import Finding
from lanes.judge.signature import masked_digest
from lanes.judge.trials import Trial, aspects, judge, oracle_failure
from lanes.judge.votes import Vote, outvoted
from lanes.kinds.differential import Suite
from lanes.kinds.loading import plan_run
from lanes.pipeline import Pipeline
from lanes.plan import Job
from lanes.report.folder import default_folder, new_run_id
from lanes.report.model import Report, Result
from lanes.report.overview import Headline, Listing
from lanes.report.terminal import show_notes
from lanes.run.context import CaseContext
from lanes.run.outcome import Outcome

_UNLIMITED = 1 << 16  # a width at which no case's id is cut
_FAILED = "!"  # after the digest of a run that did not end as the case declares


class _Scoreboard(Pipeline):
    applies_expectations = False

    def execute(self, context: CaseContext, case: Case, mode: str) -> Outcome:
        own = {"oracle": context.tools.oracle, "compiler": context.tools.compiler}
        engine = own[mode] if mode in own else context.open_target.engine(mode)
        if not isinstance(engine, Toolchain):
            return Outcome(Finding("skipped", engine or "the suite has no oracle"))
        reference = Outcome(None)
        if context.tools.oracle:
            reference = context.reference("", under_test=mode == "oracle")
        expected = reference.trial.oracle if reference.trial else None
        deployed = context.build(engine, "")
        if failure := deployed.program.failure:
            return Outcome(failure, deployed.program)
        seen = expected if mode == "oracle" and expected else context.run(deployed)
        fields: dict[str, object] = {"output": _digest(context, seen)}
        if reference.finding and not expected:
            return Outcome(reference.finding, deployed.program, fields=fields)
        check = partial(case.suite.check, case) if isinstance(case.suite, Suite) else None
        finding, trial = judge(replace(context.rules, check=check), [Trial("", expected, seen)])
        return Outcome(finding, deployed.program, None, trial, 1, fields=fields)

    def conclude(self, report: Report) -> tuple[Report, Headline]:
        report = Report(runs=[replace(report.runs[0], scoreboard=True)], results=report.results)
        families = {
            name: engine.family or name for name, engine in self.plan.project.settings.engines.items()
        }
        self.headline = _headline(report, self.plan.selected[0].modes, families)
        return report, self.headline


def _digest(context: CaseContext, seen: Observation) -> str:
    parts = [masked_digest(output, context.paths()).hex() for _, output in aspects(context.rules, seen, seen)]
    return digest_of([parts, seen.ending])[:8] + (_FAILED if oracle_failure(context.rules, seen) else "")


def scoreboard(project: Project, options: Options, out: Path | None) -> Status:
    plan = plan_run(project, replace(options, live=True))
    names = tuple(dict.fromkeys(("oracle", "compiler", *project.settings.engines)))
    plan = replace(plan, selected=tuple(Job(job.case, names) for job in plan.selected))
    out = out or default_folder(project.root, new_run_id("scoreboard"))
    board = _Scoreboard(plan, out, [show_notes])
    report, headline = board.run(), board.headline
    for listing in reversed(headline.listings):
        _show_table(listing)
    for line in ("", headline.answer, *headline.reasons, f"Report: {out}"):
        say(line)
    return report.status if report.status >= Status.BROKEN else Status.FINE


def _headline(report: Report, names: tuple[str, ...], families: dict[str, str]) -> Headline:
    rows: dict[str, dict[str, Result]] = defaultdict(dict)
    several = len({result.target for result in report.results}) > 1
    for result in report.results:
        rows[f"{result.case} [{result.target}]" if several else result.case][result.mode] = result
    passes = Counter(result.mode for result in report.results if result.verdict == "pass")
    tried = Counter(result.mode for result in report.results if result.verdict != "skipped")
    why_skipped = {result.mode: result.reason for result in report.results if result.verdict == "skipped"}
    scores = tuple(
        (
            name,
            f"{passes[name]} of {tried[name]}"
            if tried[name]
            else f"did not run: {why_skipped.get(name, 'no cases')}",
        )
        for name in names
    )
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
        answer=f"{counted(len(rows), 'case')}: the engines outvote the oracle on {len(doubts)}, "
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


def _show_table(listing: Listing) -> None:
    table = Table(*(Column(Text(one_line(name)), no_wrap=True) for name in listing.columns), box=None)
    for row in listing.rows:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    say(f"\n{listing.title}")
    Console(width=_UNLIMITED).print(table if listing.rows else " (none)")
