"""Builds one case, runs both sides on the target, and has the runs judged."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import msgspec

from lanes.build.implementation import Implementation, Program, Recipe
from lanes.discover.case import Case
from lanes.discover.fixture import Companion
from lanes.errors import ConnectionLostError, HarnessError
from lanes.judge.finding import Finding
from lanes.judge.trials import Rules, Trial, judge, oracle_failure
from lanes.observation import Observation
from lanes.run.companions import run_fixture
from lanes.run.launch import Launcher, Shipment, extended
from lanes.run.session import Session
from lanes.ship.cargo import Cargo
from lanes.ship.site import Link


class Outcome(msgspec.Struct, frozen=True):
    """What came of one cell. With no finding, it passed."""

    finding: Finding | None
    binary: Program | None = None
    oracle: Program | None = None
    trial: Trial | None = None
    trials: int = 0
    paths: dict[
        str, str
    ] = {}  # those of this run alone, each with the name that stands for it in a signature


@contextmanager
def examining(session: Session, case: Case) -> Iterator["Examination"]:
    with session.workshop.scratch() as scratch:
        examination = Examination(session, case, scratch)
        try:
            yield examination
        finally:
            examination.forget()


class Examination:
    """One case on one target. Each program is built once, whatever the number of modes and runs."""

    def __init__(self, session: Session, case: Case, scratch: str) -> None:
        self.session = session
        self.case = case
        self.sides = session.sides[case.suite]
        self.cargo = Cargo(self.sides.shelf, (case.source, *case.files))
        self._scratch = scratch
        self._numbers = itertools.count()
        self._shipments: dict[tuple[Implementation, Recipe, str], Shipment] = {}
        directives, settings = case.directives, case.suite.settings
        self._env = session.settings.env | settings.env | directives.env
        self.rules = Rules(
            exit=directives.exit if directives.exit is not None or settings.exit == "any" else 0,
            stderr=settings.stderr or session.settings.stderr or "auto",
            stderr_pattern=directives.stderr,
            windows=session.target.os == "windows",
            stop=bool(case.fixture and case.fixture.stop),
            check=partial(case.suite.check, case),
        )

    def outcome(self, mode: str) -> Outcome:
        binary = self.build(self.sides.compiler, mode)
        if binary.program.failure:
            return Outcome(binary.program.failure, binary.program)
        oracle = self.build(self.sides.oracle, mode) if self.sides.oracle else None
        reference = oracle.program if oracle else None
        if reference and (failure := reference.failure):
            reason = f"the reference did not build: {failure.reason}"
            return Outcome(
                msgspec.structs.replace(failure, verdict="oracle-failed", reason=reason), None, reference
            )
        self._companions()
        trials = self._trials(oracle, binary)
        finding, trial = judge(self.rules, trials)
        paths = self._paths(trial.directory) if finding else {}
        return Outcome(finding, binary.program, reference, trial, len(trials), paths)

    def _paths(self, folder: str) -> dict[str, str]:
        link = self.session.site.link
        paths = {folder: "{run}", link.machine.root: "{host}"}
        if link.kind == "ssh":  # there, the sources run from their copies
            paths[f"{folder}/{self.cargo.home}"] = "{project}"
        return paths

    def build(self, implementation: Implementation, mode: str) -> Shipment:
        directives, modes = self.case.directives, implementation.tool.modes
        extra = directives.compiler if implementation is self.sides.compiler else directives.oracle
        flags = modes.get(mode, next(iter(modes.values()), ()))
        return self._shipment(
            implementation, Recipe(self.case.source, self.case.sources, flags, extra), "program"
        )

    def _shipment(self, implementation: Implementation, recipe: Recipe, name: str) -> Shipment:
        key = (implementation, recipe, name)
        if key not in self._shipments:
            program = implementation.build(recipe, f"{self._scratch}/{next(self._numbers)}")
            self._shipments[key] = Shipment(program, name)
        return self._shipments[key]

    def _companions(self) -> dict[Companion, Shipment]:
        """Drivers and services that are given as sources. The oracle builds or runs them, for both sides."""
        shipments = {}
        for number, companion in enumerate(self.case.fixture.companions if self.case.fixture else ()):
            if companion.source:
                maker = self.sides.oracle or self.sides.compiler
                source = next(file for file in self.case.files if file.origin == companion.source)
                recipe = Recipe(source, (source.origin,), next(iter(maker.tool.modes.values()), ()))
                shipments[companion] = self._shipment(maker, recipe, f"companion-{number}")
                if failure := shipments[companion].program.failure:
                    raise HarnessError(f"{source.path} did not build: {failure.reason}.", failure.log)
        return shipments

    def _trials(self, oracle: Shipment | None, binary: Shipment) -> list[Trial]:
        site, repeat = self.session.site, self.session.plan.options.repeat
        work = [partial(self._pair, oracle, binary, rerun=repeat == 1)] * repeat
        spread = map if repeat == 1 or self.case.directives.serial else self.session.repeats.map
        return [trial for trials in spread(site.attempt, work) for trial in trials]

    def _pair(self, oracle: Shipment | None, binary: Shipment, link: Link, *, rerun: bool) -> list[Trial]:
        with link.folder() as folder:
            trials = [self._trial(link, folder, oracle, binary)]
            finding, _ = judge(self.rules, trials)
            # A second run can only say whose fault a divergence is. The first is judged all the same.
            if rerun and finding and finding.verdict == "diverged" and finding.symptom != "output limit":
                trials.append(self._trial(link, folder, oracle, binary))
            if finding:
                link.confirm()
            return trials

    def _trial(self, link: Link, folder: str, oracle: Shipment | None, binary: Shipment) -> Trial:
        # The oracle goes first: with a rerun, its two runs then enclose the binary's, and show any drift.
        expected = self.observe(link, folder, oracle) if oracle else None
        if expected and oracle_failure(self.rules, expected):
            return Trial(folder, expected, None)
        return Trial(folder, expected, self.observe(link, folder, binary))

    def observe(self, link: Link, folder: str, shipment: Shipment) -> Observation:
        """Runs one side in a freshly rolled-back `folder`."""
        case, sanitizer = self.case, self.session.sanitizer
        companions = self._companions()
        self.cargo.place(link, folder, [shipment.tree, *(other.tree for other in companions.values())])
        launcher = Launcher(link, folder, case, self.cargo, self._env, self.sides.oracle)
        command = launcher.program(shipment)
        command = extended(
            command, case.directives.args, sanitizer.options(folder, command.env) if sanitizer else {}
        )
        command = msgspec.structs.replace(command, stdin=case.directives.stdin)
        if case.fixture and case.fixture.companions:
            commands = {
                one: launcher.program(companions[one]) if one.source else launcher.command(one.run)
                for one in case.fixture.companions
            }
            seen = run_fixture(link.connection, case.fixture, command, commands)
        else:
            seen = link.connection.run(command)
        if sanitizer:
            seen = sanitizer.inspect(seen, folder)
        if case.suite.settings.effects:
            effects = (
                msgspec.structs.replace(change, path=change.path.removeprefix(f"{self.cargo.home}/"))
                for change in link.connection.changes(folder)
                if change.path.partition("/")[0] == "work"
            )
            seen = msgspec.structs.replace(seen, effects=tuple(effects))
        return seen

    def forget(self) -> None:
        """Lets the host drop this case's files."""
        link = self.session.site.link
        with suppress(ConnectionLostError):
            self.cargo.forget(link)
            for shipment in self._shipments.values():
                link.connection.forget(shipment.tree)
