"""What a kind executes in: it builds, runs, gets the reference, and compares with the oracle."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Protocol, Self, cast

from msgspec.structs import replace

from lanes.build.cache.keys import Audit, Key
from lanes.build.toolchain import Program, Toolchain
from lanes.case.builder import Built
from lanes.case.executor import CaseExecutor
from lanes.case.launcher_inputs import note_inputs
from lanes.case.likely_causes import likely_cause, missing_import
from lanes.case.outcome import Outcome, ResultFields
from lanes.case.probes import probed_features
from lanes.case.recordings import RefusedError, find_recording
from lanes.case.sample_cases import sample_cases
from lanes.case.sanitizer_runtime import note_run
from lanes.case.witness import Witness
from lanes.config.placeholders import names_in
from lanes.config.schema import listed
from lanes.core.errors import ConnectionLostError, HarnessError
from lanes.core.observation import Ending, Observation
from lanes.core.patterns import compile_pattern
from lanes.discover.case import Case
from lanes.discover.staging import discard, staging_folder
from lanes.hosts.launcher import SEMIHOSTED_ABORT, hides_status
from lanes.judge.finding import Finding
from lanes.judge.launcher_losses import Comparison, output_loss
from lanes.judge.normalize import normalize
from lanes.judge.signature import signature
from lanes.judge.stored_observation import StoredObservation, mentions, outputs, restore, store
from lanes.judge.trials import Trial, divergence, judge, oracle_failure
from lanes.judge.votes import Vote, cast_vote, with_votes
from lanes.target.confinement import explain_refusals
from lanes.target.inputs import with_features, with_oracle_output
from lanes.target.launch import DeployedProgram
from lanes.target.launcher_proof import Sample
from lanes.target.open_host import OpenHost
from lanes.target.open_target import OpenTarget
from lanes.target.toolchains import SuiteTools

# Where the oracle's side comes from: a program to run, what one did earlier, or nowhere.
Reference = DeployedProgram | Observation | None


_LARGEST_CACHED = 1 << 20


class _Kind(Protocol):
    """The hooks of `lanes.kinds.base.Suite` that this layer calls."""

    def execute(self, context: "CaseContext", case: Case, mode: str) -> Outcome: ...

    def check(self, case: Case, binary: Observation) -> Finding | None: ...


class CaseContext(CaseExecutor):
    """Each step that a kind takes here leaves its facts with `witness`, which decides on a pass."""

    # Is called when the kind has built what it is about to run, and may end the cell by raising.
    before_running: Callable[[], None] | None = None
    # In a suite that has no oracle: gives a trial its reference, or the finding that there is none.
    stand_in: Callable[[Trial], Trial | Finding] | None = None
    unprepared: Case  # as `open` was given it

    @cached_property
    def witness(self) -> Witness:
        return Witness()

    @classmethod
    @contextmanager
    def open(
        cls, open_target: OpenTarget, case: Case, built: Built | None = None, tools: SuiteTools | None = None
    ) -> Iterator[Self]:
        """`built` has the programs of a context that is still open, to use again."""
        tools = tools or open_target.toolchains.of_suite[case.suite]
        on_target = case.suite.for_target(case, open_target.target)
        prepared = case.suite.prepare(on_target, tools.compiler.tool)
        with open_target.toolchains.build_machine.scratch() as scratch:
            context = cls(open_target, prepared, scratch, dict(built or {}), tools)
            context.unprepared = case
            try:
                yield context
                open_target.toolchains.cache_writes.add(context.cache_writes)
            finally:
                if open_target.record.host and not built:
                    context.forget()
                if prepared.source.origin != case.source.origin:
                    discard(prepared)

    def outcome(self, mode: str) -> Outcome:
        """Tests one cell, as its kind does."""
        self.programs = {}
        if not self.case.probes:
            return self._executed(mode)
        open_probe = partial(CaseContext.open, self.open_target, tools=self.tools)
        features = probed_features(self, mode, open_probe, self.launcher_doubt())
        self.inputs = with_features(self.inputs, features)
        absent = next((probe for probe in self.case.probes if not features[probe.feature]), None)
        if absent:
            reason = f"lacks {absent.feature}: the probe {absent.source.path} says so"
            outcome = Outcome(Finding("skipped", reason))
        else:
            outcome = self._executed(mode)
        fields = outcome.fields.copy()
        fields["probed_present"] = tuple(name for name in features if features[name])
        fields["probed_absent"] = tuple(name for name in features if not features[name])
        return replace(outcome, fields=fields)

    def _executed(self, mode: str) -> Outcome:
        witness = self.witness = Witness(self.launcher_doubt())
        kind = cast("_Kind", self.case.suite)
        outcome = witness.conclude(kind.execute(self, self.case, mode), self.inputs, self)
        for program, seen in witness.ran:
            note_run(self.open_target, program, seen, mode)
        if self.hindered:  # then neither a pass nor a failure says anything of the compiler
            return replace(outcome, finding=Finding("error", self.explain_refusals(self.hindered)))
        if outcome.finding and (death := self.shared_services.death()):
            return replace(outcome, finding=Finding("error", death))
        if not (outcome.finding or self._retried):
            return outcome
        fields: ResultFields = {"retried": "; ".join(self._retried), "gated": self._is_gated(outcome.finding)}
        fields.update(outcome.fields)
        self._retried = {}
        folder = outcome.trial.directory if outcome.trial else ""
        paths = self.paths(folder)
        outcome = replace(outcome, former_paths=self.source_paths.former_masks(folder))
        finding = self.with_refusals(outcome)
        return replace(outcome, finding=finding, fields=fields, paths=paths, rules=self.case.suite.rules)

    def explained_outcome(self, mode: str) -> Outcome:
        """The outcome, with the likely cause of a failure. To find that may take another run."""
        outcome = self.outcome(mode)
        if not (outcome.finding and outcome.trial and self.open_target.hosts.record):  # or nothing has run
            return outcome
        launcher = self.open_target.hosts.main.current.launcher
        cause = likely_cause(outcome, self.open_target.target, launcher.argv if launcher else (), self._rerun)
        if not cause and self.case.suite.settings.uses is None:
            cause = missing_import(outcome)
        return replace(outcome, likely_cause=cause)

    def _rerun(self, program: Program, variables: dict[str, str]) -> Observation | None:
        own = self.env
        self.env = own | variables
        try:
            return self.run_once(DeployedProgram(program))
        except HarnessError:  # which must not replace the failure
            return None
        finally:
            self.env, self._retried = own, {}

    def launcher_doubt(self) -> str:
        """Why the target's launcher is not known to run programs, if so."""
        return self.open_target.hosts.launcher_proof.doubt(self._samples)

    def _samples(self) -> list[Sample]:
        return [
            partial(_run_sample, self.open_target, case) for case in sample_cases(self.open_target.workload)
        ]

    def launcher_fault(self, outcome: Outcome, launched: Sequence[Program]) -> str:
        """What the launcher does that could account for the outcome, now that these programs have run."""
        proof = self.open_target.hosts.launcher_proof
        if not proof.may_lose:
            return ""
        proof.note_run()
        arguments = [*self.case.directives.args, *(word for one in launched for word in _run_arguments(one))]
        has_stdin = bool(self.case.directives.stdin) or self.case.interaction.sends_input
        lost = proof.loss(tuple(dict.fromkeys(arguments)), has_stdin=has_stdin)
        if (lost or outcome.finding) and proof.recheck():
            return proof.stopped
        lost = lost or self._lost_status(outcome)
        if not (lost or proof.passage or outcome.finding):
            note_inputs(self, outcome)
        if lost or not proof.passage:
            return lost
        comparison = Comparison(
            rules=self.rules,
            trial=outcome.trial,
            normalization=self.case.suite.rules,
            merges_stderr=self.case.suite.settings.merge_stderr,
            oracle_was_launched=bool(outcome.oracle and not outcome.oracle.toolchain.tool.native),
        )
        loss = output_loss(proof.passage, comparison, outcome.finding)
        return f"The launcher of {self.open_target.target.triple} {loss}" if loss else ""

    def _lost_status(self, outcome: Outcome) -> str:
        target, trial = self.open_target.target, outcome.trial
        seen = (trial.binary or trial.oracle) if trial else None
        if not (outcome.finding and trial and seen):
            return ""
        expected = [Ending("exit", self.rules.exit)] if isinstance(self.rules.exit, int) else []
        expected += [trial.oracle.ending] if trial.oracle else []
        if not any(hides_status(target, seen.ending, one) for one in expected):
            return ""
        return (
            f"The launcher of {target.triple} cannot tell exit {SEMIHOSTED_ABORT} from SIGABRT. "
            "Use another status, or skip the case on this target."
        )

    def build(self, toolchain: Toolchain, mode: str, *, log_only: bool = False) -> DeployedProgram:
        deployed = super().build(toolchain, mode, log_only=log_only)
        if toolchain is self.tools.compiler:
            self.witness.builds.append(deployed.program)
        return deployed

    def run(self, deployed: DeployedProgram) -> Observation:
        """Runs the program under test, for the kind to judge."""
        self._about_to_run()
        seen = self.run_once(deployed)
        self.witness.saw_run(deployed.program, seen, self.rules, compared=not self.case.suite.needs_oracle)
        return seen

    def _about_to_run(self) -> None:
        if self.before_running:
            self.build_companions()
            self.before_running()

    def explain_refusals(self, paths: Iterable[str]) -> str:
        """Says that the case was not allowed to write there, and what to do about it."""
        return explain_refusals(self.case, paths)

    def with_refusals(self, outcome: Outcome) -> Finding | None:
        """A failure says where the case was not allowed to write, since that may be its cause."""
        finding, trial = outcome.finding, outcome.trial
        if finding is None or finding.verdict in ("skipped", "refused"):
            return finding
        sides = filter(None, (trial.oracle, trial.binary) if trial else ())
        said = finding.log.encode(errors="replace") + b"".join(side.stderr.read(0, 4000) for side in sides)
        remark = explain_refusals(self.case, self.refused, said)
        return replace(finding, reason=f"{finding.reason}\n{remark}") if remark else finding

    def _is_gated(self, finding: Finding | None) -> bool:
        """A refusal is gated only if each of its errors is, so that a new one cannot hide behind an old."""
        if not (finding and finding.verdict == "refused"):
            return False
        gates = [compile_pattern(gate, "`gated`") for gate in listed(self.open_target.lane_settings.gated)]
        return all(any(gate.search(line) for gate in gates) for line in finding.errors or [finding.reason])

    def reference(self, mode: str, *, under_test: bool = False) -> Outcome:
        """The oracle alone, which runs once for a mode. Its finding, if any, is `oracle-failed`."""
        assert self.tools.oracle
        oracle = self.build(self.tools.oracle, mode)
        if oracle.program.failure:
            return _without_reference(oracle.program)
        self._about_to_run()
        if mode not in self._references:
            trial = Trial("", seen := self.run_once(oracle), None)
            self._references[mode] = Outcome(oracle_failure(self.rules, seen), None, oracle.program, trial, 1)
        outcome = self._references[mode]
        self.witness.saw_reference(outcome, self.rules, under_test=under_test)
        return outcome

    @cached_property
    def _references(self) -> dict[str, Outcome]:
        return {}

    def compare(
        self, binary: DeployedProgram, mode: str, check: Callable[[Observation], Finding | None] | None = None
    ) -> Outcome:
        """Holds the binary to what the case declares and to `check`, then to the oracle if there is one.

        The default `check` is the kind's.
        """
        check = check or partial(cast("_Kind", self.case.suite).check, self.case)
        self.rules = replace(self.rules, check=check)
        oracle = self.build(self.tools.oracle, mode) if self.tools.oracle else None
        if oracle and oracle.program.failure:
            return _without_reference(oracle.program)
        self._about_to_run()
        if self.tools.recorded:
            return self._against_recording(binary)
        if oracle is None:
            return self._without_oracle(binary)
        trials, used = self._with_cache(oracle, binary, mode)
        outcome = self._decide(binary, oracle, trials, {"oracle_cache": used})
        return (
            self._consult_engines(outcome, mode) if outcome.finding and self.tools.engines_vote else outcome
        )

    def _without_oracle(self, binary: DeployedProgram) -> Outcome:
        trials = self._trials(None, binary)
        if not self.stand_in or self.case.expected or judge(self.rules, trials)[0]:
            return self._decide(binary, None, trials)
        completed = self.stand_in(trials[0])
        if isinstance(completed, Finding):
            return Outcome(completed, binary.program, None, trials[0], 1)
        return self._decide(binary, None, [completed])

    def _decide(
        self,
        binary: DeployedProgram,
        oracle: DeployedProgram | None,
        trials: list[Trial],
        fields: ResultFields | None = None,
    ) -> Outcome:
        finding, trial = judge(self.rules, trials)
        reference = oracle.program if oracle else None
        fields = fields.copy() if fields else {}
        if finding and len(signatures := self._signatures(trials)) > 1:
            fields["run_signatures"] = tuple(sorted(signatures - {""}))
        outcome = Outcome(finding, binary.program, reference, trial, len(trials), fields=fields)
        self._show_to_witness(outcome, binary.program, trials)
        return outcome

    def _show_to_witness(self, outcome: Outcome, binary: Program, trials: list[Trial]) -> None:
        own_reference = bool(self.case.expected) or not self.case.suite.needs_oracle
        for trial in trials:
            if trial.binary:
                compared = own_reference or trial.oracle is not None
                self.witness.saw_run(binary, trial.binary, self.rules, compared=compared)
            elif trial.oracle and outcome.oracle:
                self.witness.saw_oracle_fail(outcome.oracle, trial.oracle, self.rules)
        if outcome.finding:
            self.witness.saw_failure(outcome)

    def _signatures(self, trials: list[Trial]) -> set[str]:
        """Of each trial by itself. A pass has an empty one."""
        judged = (judge(self.rules, [trial]) for trial in trials) if trials[1:] else ()
        rules = self.case.suite.rules
        return {signature(found, self.paths(one.directory), rules) if found else "" for found, one in judged}

    def _trials(self, reference: Reference, binary: DeployedProgram) -> list[Trial]:
        self.build_companions()  # before any thread needs them
        host, repeat = self.open_target.hosts.main, self.open_target.workload.options.repeat
        work = [partial(self._pair, reference, binary, rerun=repeat == 1)] * repeat
        spread = (
            map if repeat == 1 or self.case.directives.serial or self.exclusive else self.open_target.pool.map
        )
        return [trial for trials in spread(host.attempt, work) for trial in trials]

    def _pair(
        self, reference: Reference, binary: DeployedProgram, open_host: OpenHost, *, rerun: bool
    ) -> list[Trial]:
        with open_host.folder() as folder:
            return self._settle(
                open_host, reference, binary, self._trial(open_host, folder, reference, binary), rerun=rerun
            )

    def _settle(
        self,
        open_host: OpenHost,
        reference: Reference,
        binary: DeployedProgram,
        first: Trial,
        *,
        rerun: bool,
    ) -> list[Trial]:
        """A second run can only say whose fault a divergence is. The first is judged all the same."""
        finding, _ = judge(self.rules, [first])
        if finding is None:
            return [first]
        again = rerun and finding.verdict == "diverged" and finding.symptom != "output limit"
        open_host.connection.confirm()
        if not again:
            return [first]
        try:
            second = self._trial(open_host, first.directory, reference, binary)
            open_host.connection.confirm()
        except ConnectionLostError:  # the cell starts again, and this failure must not be forgotten
            self.witness.saw_failure(Outcome(finding, binary.program, None, first, 1))
            raise
        return [first, second]

    def _trial(
        self, open_host: OpenHost, folder: str, reference: Reference, binary: DeployedProgram
    ) -> Trial:
        # The oracle goes first: with a rerun, its two runs then enclose the binary's, and show any drift.
        expected: Observation | None
        if isinstance(reference, DeployedProgram):
            both = self.observe_together(open_host, folder, reference, binary)
            expected, seen = both or (self.observe(open_host, folder, reference), None)
        else:
            expected, seen = reference, None
        if expected and oracle_failure(self.rules, expected):
            if self.rules.skip_alone:  # the oracle may lack the very feature for which the binary skips
                seen = seen or self.observe(open_host, folder, binary)
                if self.rules.why_skipped(seen):
                    return Trial(folder, None, seen)
            return Trial(folder, expected, None)
        return Trial(folder, expected, seen or self.observe(open_host, folder, binary, expected))

    def _against_recording(self, binary: DeployedProgram) -> Outcome:
        try:
            recording, expected = find_recording(
                self.case, self.open_target.workload.lane.name, self.open_target.target.triple
            )
        except RefusedError as refusal:
            finding = Finding("oracle-failed", str(refusal), "recording", ("recording",))
            return Outcome(finding, binary.program, fields={"recorded": "refused"})
        trials = self._trials(expected, binary)
        made_by = f"{recording.version or 'the oracle'} on {recording.target}"
        return self._decide(binary, None, trials, {"recorded": made_by})

    def _why_live(self, oracle: DeployedProgram) -> str:
        case, undeclared = self.case, oracle.program.toolchain.why_undeclared
        reasons = {
            "the case or its suite is live": case.directives.live or case.suite.settings.live,
            "the fixture has more processes": case.fixture and case.fixture.companions,
            "a live oracle was asked for": self.open_target.workload.options.live,
            "--repeat": self.open_target.workload.options.repeat > 1,
            f"for the oracle, {undeclared}": undeclared,
            "the suite has no `uses`": case.suite.settings.uses is None,
        }
        return next((reason for reason, applies in reasons.items() if applies), "")

    def _with_cache(
        self, oracle: DeployedProgram, binary: DeployedProgram, mode: str
    ) -> tuple[list[Trial], str]:
        """The trials, and what part the cache played."""
        audit = self.open_target.oracle_audit
        if audit is None or (why := self._why_live(oracle)):
            return self._trials(oracle, binary), f"off: {why}" if audit else ""
        key = self._key(audit, oracle, mode)
        if stored := key.read("oracles", StoredObservation):
            cached = normalize(restore(stored), self.case.suite.rules)
            with audit.hit() as afresh:
                return self.open_target.hosts.main.attempt(
                    partial(self._against_cache, oracle, binary, key, cached, afresh)
                )
        why, trials = key.why_missed(), self._trials(oracle, binary)
        if (seen := trials[0].oracle) and judge(self.rules, trials)[0] is None:
            host = (self.open_target.hosts.native if oracle.native else None) or self.open_target.hosts.main
            raw = seen.raw or seen
            # Another run, or another checkout, has other paths.
            folders = (host.current.machine.root, str(self.open_target.project.root), str(staging_folder()))
            is_small = all(output.size <= _LARGEST_CACHED for output in outputs(raw))
            if is_small and not any(mentions(raw, folder) for folder in folders):
                self.cache_writes.append(partial(key.write, "oracles", store(raw)))
        return trials, why

    def _against_cache(
        self,
        oracle: DeployedProgram,
        binary: DeployedProgram,
        key: Key,
        cached: Observation,
        audit: bool,
        open_host: OpenHost,
    ) -> tuple[list[Trial], str]:
        with open_host.folder() as folder:
            seen = self.observe(open_host, folder, binary, cached)
            agrees = judge(self.rules, [Trial(folder, cached, seen)])[0] is None
            if agrees and not audit:
                return [Trial(folder, cached, seen)], "hit"
            live = self.observe(open_host, folder, oracle)
            if divergence(replace(self.rules, check=None), cached, live):
                key.remove("oracles")
                if agrees and key.audit:  # then only the audit stood between it and a wrong pass
                    key.audit.fail()
                self.open_target.notify(
                    f"The oracle no longer does what was cached for {self.case.id}: "
                    "mark the case @live, or complete `inputs` and `uses`."
                )
            trials = self._settle(open_host, oracle, binary, Trial(folder, live, seen), rerun=True)
            return trials, "audited live" if agrees else "confirmed live"

    def _key(self, audit: Audit, oracle: DeployedProgram, mode: str) -> Key:
        workload, triple = self.open_target.workload, self.open_target.target.triple
        subject = (workload.lane.name, triple, self.case.id, self.case.source.path, mode)
        inputs = with_oracle_output(self.inputs, oracle.program.all_files)
        last_seen = self.open_target.toolchains.last_oracle_inputs
        assert last_seen
        return Key(audit.store, subject, inputs, last_seen, audit)

    def _consult_engines(self, outcome: Outcome, mode: str) -> Outcome:
        finding, trial = outcome.finding, outcome.trial
        if not (finding and finding.verdict == "diverged" and trial and trial.oracle and trial.binary):
            return outcome
        votes = tuple(
            self.vote(name, engine.family or name, mode, trial.oracle, trial.binary)
            for name, engine in self.open_target.project.settings.engines.items()
        )
        finding = with_votes(finding, votes, self.tools.compiler.tool.family)
        return replace(outcome, finding=finding, votes=votes)

    def vote(self, name: str, family: str, mode: str, oracle: Observation, binary: Observation) -> Vote:
        engine = self.open_target.toolchains.engine(name)
        if isinstance(engine, str):
            return Vote(name, family, "neither", engine)
        deployed = self.build(engine, mode)
        if failure := deployed.program.failure:
            return Vote(name, family, "neither", failure.reason)
        return cast_vote(self.rules, name, family, self.run_once(deployed), oracle, binary)


def _run_sample(open_target: OpenTarget, case: Case) -> Observation | None:
    with CaseContext.open(open_target, case) as context:
        binary = context.build(context.tools.compiler, "")
        return None if binary.program.failure else context.run_once(binary)


def _run_arguments(program: Program) -> list[str]:
    """Those that its tool's `run` gives. A plain word stands for any with a placeholder."""
    return ["path" if names_in((word,)) else word for word in program.toolchain.tool.run[1:]]


def _without_reference(oracle: Program) -> Outcome:
    failure = oracle.failure
    assert failure
    reason = f"nothing to compare with: {failure.reason}"
    return Outcome(replace(failure, verdict="oracle-failed", reason=reason), None, oracle)
