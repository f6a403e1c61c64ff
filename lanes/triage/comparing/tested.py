"""One side of a cell that has passed, kept so that it can be built and run again."""

import shutil

from lanes.build.toolchain import Program, Toolchain
from lanes.case.context import CaseContext
from lanes.case.outcome import Outcome
from lanes.core.files import describe, tree_digest
from lanes.core.observation import Observation, Usage
from lanes.judge.trials import Trial, judge
from lanes.target.launch import DeployedProgram
from lanes.target.open_host import OpenHost


class UnsteadyError(Exception):
    """A side did not do again what it had done in its test."""

    def __init__(self, side: "Tested", reason: str) -> None:
        super().__init__(reason)
        self.side, self.reason = side, reason


class Tested:
    """Its context must stay open for `build_again` and `run_again`."""

    def __init__(self, context: CaseContext, outcome: Outcome) -> None:
        self.context, self._rules = context, context.rules
        # A kind's own builds, such as the link of a library's probe, are not the compiler's work.
        builds = (one for one in context.witness.builds if one.toolchain is context.tools.compiler)
        self.builds = list({id(one): one for one in builds}.values())
        self._has_reference = bool(outcome.trial and outcome.trial.oracle)
        self._folder = outcome.trial.directory if outcome.trial else ""
        # A program that ran twice is timed once.
        runs = {id(program): (program, seen) for program, seen in context.witness.ran}.values()
        deployed = {id(one.program): one for one in context.built.values()}
        self.runs = [(deployed.get(id(one)) or DeployedProgram(one), seen) for one, seen in runs]
        self.size = sum(file.size for program in self.builds for file in program.all_files)
        self.build_seconds = sum(program.cpu_seconds for program in self.builds)
        self.run_wall_seconds = sum(seen.seconds for _, seen in self.runs)
        self.usage = _total([seen.usage for _, seen in self.runs])

    @property
    def conduct(self) -> list[object]:
        return [self.context.conduct(seen, self._folder) for _, seen in self.runs]

    def build_again(self) -> Usage:
        seconds = 0.0
        for program in self.builds:
            folder = self.context.new_folder()
            again = self.context.make(program.toolchain, program.spec, folder, self.context.files)
            shutil.rmtree(folder, ignore_errors=True)
            if again.failure and not program.failure:
                raise UnsteadyError(self, f"it passed, but in a later build {again.failure.reason}")
            seconds += again.cpu_seconds
        return Usage(seconds)

    def run_again(self) -> Usage:
        """Alone on its host. A run that goes wrong may be quick, so each is judged."""
        self.context.exclusive = self.context.counts_instructions = True
        return _total([self._run(deployed, first).usage for deployed, first in self.runs])

    def _run(self, deployed: DeployedProgram, first: Observation) -> Observation:
        context = self.context

        def work(open_host: OpenHost) -> tuple[Observation, str]:
            with open_host.folder() as folder:
                seen = context.observe(open_host, folder, deployed)
                open_host.connection.confirm()
                return seen, folder

        seen, folder = context.open_target.hosts.main.attempt(work)
        if context.conduct(seen, folder) == context.conduct(first, self._folder):
            return seen
        finding, _ = judge(self._rules, [Trial(folder, first if self._has_reference else None, seen)])
        if finding or seen.ending != first.ending:
            reason = finding.reason if finding else f"it ended with {seen.ending}"
            raise UnsteadyError(self, f"it passed, but in a later run: {reason}")
        return seen

    def runs_the_same_as(self, base: "Tested") -> bool:
        if len(self.runs) != len(base.runs):
            return False
        pairs = zip(self.runs, base.runs, strict=True)
        return all(self._is_identical(ours.program, base, theirs.program) for (ours, _), (theirs, _) in pairs)

    def _is_identical(self, ours: Program, base: "Tested", theirs: Program) -> bool:
        new, old = ours.toolchain, theirs.toolchain
        if tree_digest((*ours.all_files, *new.uses)) != tree_digest((*theirs.all_files, *old.uses)):
            return False
        if not new.tool.run:
            return new.variables(new.build_values) == old.variables(old.build_values)
        # What `run` starts, such as an interpreter, is a part of the program.
        is_known = not new.why_undeclared and _has_same_inputs(new, old)
        return is_known and self._interpreter(new) == base._interpreter(old)

    def _interpreter(self, toolchain: Toolchain) -> object:
        identity = self.context.open_target.toolchains.identities.get(toolchain)
        if identity is None:
            return toolchain
        return identity.record.executable, identity.record.packs, toolchain.settings


def _has_same_inputs(new: Toolchain, old: Toolchain) -> bool:
    """The base's own `inputs` are not kept, as they may name what it lacks."""
    try:
        return all(describe(old.project.root / one.path, "").digest == one.digest for one in new.inputs)
    except OSError:
        return False


def _total(usages: list[Usage]) -> Usage:
    return Usage(
        cpu_seconds=sum(one.cpu_seconds for one in usages),
        instructions=sum(one.instructions for one in usages),
        peak_bytes=max((one.peak_bytes for one in usages), default=0),
        inherited_bytes=max((one.inherited_bytes for one in usages), default=0),
    )
