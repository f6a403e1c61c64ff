"""The command `scoreboard`: tests each case with every engine."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from lanes.case.context import CaseContext
from lanes.case.results import with_outcome
from lanes.config.options import Options
from lanes.config.project import Project
from lanes.core.errors import Status
from lanes.core.files import digest_of
from lanes.core.observation import Observation
from lanes.core.terminal_text import counted, one_line, say
from lanes.core.verdicts import ORACLE_FAULTS
from lanes.discover.case import Job
from lanes.judge.signature import masked_digest
from lanes.judge.trials import aspects, oracle_failure
from lanes.judge.votes import Vote, outvoted
from lanes.report.events import Finished, Started
from lanes.report.folder import RunFolder, default_folder, new_run_id
from lanes.report.model import Report, Result
from lanes.report.overview import Headline, Listing
from lanes.report.terminal import show_notes
from lanes.session.cell_runner import CellRunner
from lanes.session.planning import plan_run
from lanes.session.session import Session

_UNLIMITED = 1 << 16  # a width at which no case's id is cut
_FAILED = "!"  # after the digest of a run that did not end as the case declares


def scoreboard(project: Project, options: Options, out: Path | None) -> Status:
    plan = plan_run(project, replace(options, live=True))
    plan = replace(plan, selected=tuple(replace(job, modes=job.modes[:1]) for job in plan.selected))
    names = tuple(dict.fromkeys(("oracle", "compiler", *project.settings.engines)))
    run_id = new_run_id("scoreboard")
    folder = RunFolder(out or default_folder(project.root, run_id))
    with Session.with_plan(plan, [show_notes]) as session:
        session.leave_unwatched(folder.path)
        run = replace(plan.as_run(run_id), scoreboard=True)
        session.log.emit(Started(run))
        session.work_on_each_job(partial(_score, names, folder))
        cells = (replace(cell, mode=name) for cell in session.blank_results() for name in names)
        report = session.report(run, cells)
    families = {name: engine.family or name for name, engine in project.settings.engines.items()}
    report = _with_votes(report, families)
    headline = _headline(report, names, families)
    folder.write(report, headline)
    if session.log.fault:
        raise session.log.fault
    session.log.emit(Finished(report))
    for listing in reversed(headline.listings):
        _show_table(listing)
    for line in ("", headline.answer, *headline.reasons, f"Report: {folder.path}"):
        say(line)
    return report.status if report.status >= Status.BROKEN else Status.FINE


def _score(names: tuple[str, ...], folder: RunFolder, job: Job, runner: CellRunner) -> Iterator[Result]:
    """Each engine takes the compiler's place in turn. In the report, its name takes the mode's."""
    toolchains = runner.open_target.toolchains
    own = toolchains.of_suite[job.case.suite]
    for name in names:
        sides = {"oracle": own.oracle or "the suite has no oracle", "compiler": own.compiler}
        engine = sides[name] if name in sides else toolchains.engine(name)
        if isinstance(engine, str):
            cell = runner.blank_result(job.case, name)
            yield replace(cell, verdict="skipped", reason=engine)
            continue
        tools = replace(own, compiler=engine, engines_vote=False)
        for result in runner.visit(job, partial(_test, folder), tools):
            yield replace(result, mode=name)


def _test(folder: RunFolder, context: CaseContext, cell: Result) -> Result:
    outcome = context.outcome(cell.mode)
    result = with_outcome(cell, outcome, folder)
    if not (outcome.trial and outcome.trials):
        return result
    # A lane stops at an oracle that fails. Here it matters most what the others do then.
    seen = outcome.trial.binary or context.run_once(context.build(context.tools.compiler, cell.mode))
    return replace(result, output=_digest(context, seen))


def _digest(context: CaseContext, seen: Observation) -> str:
    parts = [masked_digest(output, context.paths()).hex() for _, output in aspects(context.rules, seen, seen)]
    return digest_of([parts, seen.ending])[:8] + (_FAILED if oracle_failure(context.rules, seen) else "")


def _rows(report: Report) -> dict[str, dict[str, Result]]:
    """For each case on each target, the result of each engine."""
    rows: dict[str, dict[str, Result]] = defaultdict(dict)
    several = len({result.target for result in report.results}) > 1
    for result in report.results:
        rows[f"{result.case} [{result.target}]" if several else result.case][result.mode] = result
    return rows


def _with_votes(report: Report, families: dict[str, str]) -> Report:
    """As in a lane, to differ from an outvoted oracle is `oracle-suspect`."""
    winners = {row[name].cell for row in _rows(report).values() for name in _dissenters(row, families)}
    results = [
        replace(one, verdict="oracle-suspect", reason=f"{one.reason}; the engines outvote the oracle")
        if one.cell in winners and one.verdict == "diverged"
        else one
        for one in report.results
    ]
    return replace(report, results=results)


def _fails_on_every_engine(row: dict[str, Result]) -> bool:
    engines = [one for name, one in row.items() if name != "oracle" and one.verdict != "skipped"]
    return bool(engines) and all(map(_has_failed, engines))


def _has_failed(engine: Result) -> bool:
    if engine.verdict in ORACLE_FAULTS:  # the verdict is not about the engine, but its own ending is
        return engine.output.endswith(_FAILED)
    return engine.verdict not in ("pass", "not-run", "error")


def _headline(report: Report, names: tuple[str, ...], families: dict[str, str]) -> Headline:
    rows = _rows(report)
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
    dissenters = {case: _dissenters(row, families) for case, row in rows.items()}
    doubts = tuple((case, ", ".join(engines)) for case, engines in dissenters.items() if engines)
    hopeless = sum(_fails_on_every_engine(row) for case, row in rows.items() if not dissenters[case])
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


def _dissenters(row: dict[str, Result], families: dict[str, str]) -> list[str]:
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
            return [name for name, one in row.items() if one.output == answer]
    return []


def _show_table(listing: Listing) -> None:
    table = Table(*(Column(Text(one_line(name)), no_wrap=True) for name in listing.columns), box=None)
    for row in listing.rows:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    say(f"\n{listing.title}")
    Console(width=_UNLIMITED).print(table if listing.rows else " (none)")
