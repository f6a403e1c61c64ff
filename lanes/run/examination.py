"""Builds one case and runs its programs on the target. A subclass says what makes a verdict of that."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Self, TypeVar

import msgspec

from lanes.build.implementation import Implementation, Program, Recipe
from lanes.build.named_files import named_files
from lanes.cache.builds import BuildRequest
from lanes.cache.pending import Write
from lanes.config.patterns import compile_pattern
from lanes.config.schema import listed
from lanes.discover.case import Case
from lanes.discover.fixture import Companion
from lanes.errors import ConnectionLostError, HarnessError
from lanes.files import File, describe
from lanes.folders import home
from lanes.judge.finding import Finding
from lanes.judge.normalize import Rule, normalize
from lanes.judge.signature import masked_digest
from lanes.judge.trials import Rules, Trial, aspects, out_of_memory
from lanes.judge.votes import Vote
from lanes.observation import Observation
from lanes.run.companions import run_fixture
from lanes.run.launch import Launcher, Shipment, extended
from lanes.run.session import Session
from lanes.runner.connection import Command
from lanes.ship.cargo import Cargo
from lanes.ship.site import Link

T = TypeVar("T")
Built = dict[tuple[Implementation, Recipe, str], Shipment]


class Outcome(msgspec.Struct, frozen=True):
    """What came of one cell. With no finding, it passed."""

    finding: Finding | None
    binary: Program | None = None
    oracle: Program | None = None
    trial: Trial | None = None
    trials: int = 0
    paths: dict[str, str] = {}  # those of this run alone, each with its name in a signature
    votes: tuple[Vote, ...] = ()
    fields: dict[str, object] = {}  # more fields of the cell's result
    rules: tuple[Rule, ...] = ()  # the suite's, for the signature


class Examination(ABC):
    """One case on one target. Each program is built once, whatever the number of modes and runs."""

    def __init__(self, session: Session, case: Case, scratch: str, built: Built) -> None:
        self.session = session
        self.sides = session.sides[case.suite]
        self.case = case = case.suite.prepare(case, self.sides.compiler.tool)
        self.files = (case.source, *case.files)
        self.cargo = Cargo(self.sides.shelf, self.files)
        self.built = built
        self._scratch = scratch
        self._numbers = itertools.count()
        self.cache_writes: list[Write] = []
        self._retried: dict[str, None] = {}
        directives, settings = case.directives, case.suite.settings
        self.env = session.settings.env | settings.env | directives.env
        self.rules = Rules(
            exit=case.declared_exit,
            stderr=settings.stderr or session.settings.stderr or "auto",
            stderr_pattern=directives.stderr,
            windows=session.target.os == "windows",
            stop=bool(case.fixture and case.fixture.stop),
            check=partial(case.suite.check, case),
        )

    @classmethod
    @contextmanager
    def of(cls, session: Session, case: Case, built: Built | None = None) -> Iterator[Self]:
        """`built` has the programs of an examination that is still open, to use again."""
        with session.workshop.scratch() as scratch:
            examination = cls(session, case, scratch, dict(built or {}))
            try:
                yield examination
                session.cache_writes.add(examination.cache_writes)
            finally:
                if session.record.host and not built:
                    examination._forget()

    @classmethod  # noqa: B027 - most need nothing
    def preflight(cls, session: Session) -> None:
        """Readies what the cases of a target need, so that what is missing is said once."""

    @abstractmethod
    def examine(self, mode: str) -> Outcome: ...

    def outcome(self, mode: str) -> Outcome:
        outcome = self.examine(mode)
        if not (outcome.finding or self._retried):
            return outcome
        fields = outcome.fields | {
            "retried": "; ".join(self._retried),
            "gated": self._is_gated(outcome.finding),
        }
        self._retried = {}
        return msgspec.structs.replace(outcome, fields=fields, rules=self.case.suite.rules)

    def _is_gated(self, finding: Finding | None) -> bool:
        """A refusal is gated only if each of its errors is, so that a new one cannot hide behind an old."""
        if not (finding and finding.verdict == "refused"):
            return False
        gates = [compile_pattern(gate, "`gated`") for gate in listed(self.session.settings.gated)]
        return all(any(gate.search(line) for gate in gates) for line in finding.errors or [finding.reason])

    def _step(self, what: str, work: Callable[[], T], interference: Callable[[T], str]) -> T:
        result, why = self.session.steps.run(work, interference)
        if why:
            self._retried[f"its {what}, as {why}"] = None
            self.session.notify(f"The {what} of a case was repeated alone, as {why}.")
        return result

    def new_folder(self) -> str:
        """A path on this machine that is removed when the examination ends."""
        return f"{self._scratch}/{next(self._numbers)}"

    def build(self, implementation: Implementation, mode: str) -> Shipment:
        directives, modes = self.case.directives, implementation.tool.modes
        # An engine runs in the oracle's place, but need not know the oracle's flags.
        extra = {"compiler": directives.compiler, "oracle": directives.oracle}.get(implementation.name, ())
        flags = modes.get(mode, next(iter(modes.values()), ()))
        return self._shipment(
            implementation, Recipe(self.case.source, self.case.sources, flags, extra), "program"
        )

    def _shipment(self, implementation: Implementation, recipe: Recipe, name: str) -> Shipment:
        key = (implementation, recipe, name)
        if key not in self.built:
            self.built[key] = Shipment(self.make(implementation, recipe, self.new_folder(), self.files), name)
        return self.built[key]

    def make(self, maker: Implementation, recipe: Recipe, folder: str, files: Sequence[File]) -> Program:
        """Builds in `folder`, or takes the cache's. `files` are those that it reads, beside `uses`."""
        if not maker.tool.build:
            return Program(maker, recipe)
        files = (*files, *self.directive_files(recipe.extra))

        def build() -> Program:
            return self._step("build", lambda: maker.build(recipe, folder), lambda made: made.interference)

        if not (cache := self.session.build_caches.get(maker)):
            return build()
        return cache.build(
            BuildRequest(
                recipe, self.case.suite, files, folder, build, self.behave_alike, self.cache_writes.append
            )
        )

    def directive_files(self, words: Sequence[str]) -> list[File]:
        if not words:
            return []
        named = [describe(path, path) for path in named_files(self.session.project.root, words)]
        self.session.watcher.watch("A file that a directive names", named)
        return named

    def behave_alike(self, cached: Program, fresh: Program) -> bool:
        """A program that disagrees with itself shows nothing about the cache."""
        if cached.recipe.source != self.case.source:  # a driver or a service cannot run by itself
            return True
        shipments = [Shipment(program) for program in (cached, fresh, fresh)]

        def work(link: Link) -> bool:
            with link.folder() as folder:
                conduct = (self._conduct(self.observe(link, folder, one), folder) for one in shipments)
                old, new = next(conduct), next(conduct)
                alike = old == new or new != next(conduct)
            link.connection.forget(shipments[0].tree)
            return alike

        return self.session.site.attempt(work)

    def _conduct(self, seen: Observation, folder: str) -> object:
        if seen.ending.kind in ("timeout", "output-limit"):
            return seen.ending
        outputs = (masked_digest(output, self.paths(folder)) for _, output in aspects(self.rules, seen, seen))
        return seen.ending, seen.alarm and seen.alarm.kind, *outputs

    def companions(self) -> dict[Companion, Shipment]:
        """Drivers and services that are given as sources. The oracle builds or runs them, for both sides."""
        shipments = {}
        for number, companion in enumerate(self.case.fixture.companions if self.case.fixture else ()):
            if companion.source:
                maker = self.sides.oracle or self.sides.compiler
                source = next(file for file in self.files if file.origin == companion.source)
                recipe = Recipe(source, (source.origin,), next(iter(maker.tool.modes.values()), ()))
                shipments[companion] = self._shipment(maker, recipe, f"companion-{number}")
                if failure := shipments[companion].program.failure:
                    raise HarnessError(f"{source.path} did not build: {failure.reason}.", failure.log)
        return shipments

    def _launcher(self, link: Link, folder: str) -> Launcher:
        return Launcher(link, folder, self.case, self.cargo, self.env, self.sides.oracle)

    def _stage(self, link: Link, folder: str, shipment: Shipment) -> Command:
        """Rolls `folder` back for one side, and returns the command that runs it there."""
        directives, sanitizer = self.case.directives, self.session.sanitizer
        trees = [shipment.tree]
        if self.case.fixture:
            trees += [other.tree for other in self.companions().values()]
        implementation = shipment.program.implementation
        if implementation.uses and implementation not in (self.sides.compiler, self.sides.oracle):
            trees.append(self.cargo.copies(implementation.uses))  # an engine's own
        self.cargo.place(link, folder, trees)
        command = self._launcher(link, folder).program(shipment)
        if sanitizer:
            command = extended(command, env=sanitizer.options(folder, command.env, self.rules.exit))
        # Repeats are meant to run side by side, and the processes of a fixture wait for each other.
        options = self.session.plan.options
        at_once = 0 if options.repeat > 1 or self.case.fixture else options.jobs
        return msgspec.structs.replace(
            command, argv=(*command.argv, *directives.args), stdin=directives.stdin, at_once=at_once
        )

    def observe_together(
        self, link: Link, folder: str, first: Shipment, second: Shipment
    ) -> tuple[Observation, Observation] | None:
        """Two sides in turn, in one round trip. None where a side needs attention before the next starts."""
        case = self.case
        if (
            self.session.sanitizer
            or case.suite.settings.effects
            or (case.fixture and case.fixture.companions)
        ):
            return None

        def work() -> tuple[Observation, Observation]:
            earlier = link.connection.lead(self._stage(link, folder, first))
            later = self._observe(link, folder, second, None)
            return normalize(earlier(), case.suite.rules), later

        return self._step("run", work, lambda both: _interference(both[0]) or _interference(both[1]))

    def observe(
        self, link: Link, folder: str, shipment: Shipment, expected: Observation | None = None
    ) -> Observation:
        """Runs one side in a freshly rolled-back `folder`. `expected` is what the oracle did, if known."""
        self.companions()  # building them is a step of its own
        return self._step("run", partial(self._observe, link, folder, shipment, expected), _interference)

    def _observe(
        self, link: Link, folder: str, shipment: Shipment, expected: Observation | None
    ) -> Observation:
        case, sanitizer = self.case, self.session.sanitizer
        command = self._stage(link, folder, shipment)
        if case.fixture and case.fixture.companions:
            launcher, companions = self._launcher(link, folder), self.companions()
            commands = {
                one: launcher.program(companions[one]) if one.source else launcher.command(one.run)
                for one in case.fixture.companions
            }
            seen = run_fixture(link.connection, case.fixture, command, commands)
        else:
            seen = link.connection.run(command)
        if sanitizer:
            is_binary = shipment.program.implementation is self.sides.compiler
            seen = sanitizer.inspect(seen, folder, expected if is_binary else seen)
        if case.suite.settings.effects:
            seen = msgspec.structs.replace(seen, effects=self.cargo.effects(link, folder))
        return normalize(seen, case.suite.rules)

    def run_alone(self, shipment: Shipment) -> Observation:
        def work(link: Link) -> Observation:
            with link.folder() as folder:
                seen = self.observe(link, folder, shipment)
                link.confirm()
                return seen

        return self.session.site.attempt(work)

    def paths(self, folder: str = "") -> dict[str, str]:
        """What must not enter a signature."""
        source = self.case.source
        paths = (
            {source.origin.removesuffix(f"/{source.path}"): "{project}"} if source.path[:3] != "../" else {}
        )
        paths |= {str(self.session.project.root): "{project}", str(home()): "{home}"}
        if folder:
            link = self.session.site.link
            paths |= {folder: "{run}", link.machine.root: "{host}"}
            if link.kind == "ssh":  # there, the sources run from their copies
                paths[f"{folder}/{self.cargo.home}"] = "{project}"
        return paths

    def _forget(self) -> None:
        """Lets the host drop this case's files."""
        link = self.session.site.link
        if link.kind == "local":  # which stores none
            return
        with suppress(ConnectionLostError):
            self.cargo.forget(link)
            for shipment in self.built.values():
                link.connection.forget(shipment.tree)


def _interference(seen: Observation) -> str:
    """What the host did that explains how a run ended. An ordinary crash is never excused."""
    if seen.interference and (seen.ending.kind == "timeout" or out_of_memory(seen)):
        return seen.interference
    return _interference(seen.driver) if seen.driver else ""
