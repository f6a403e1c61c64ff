"""Judges the runs of one cell."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from lanes.core.observation import SUCCESS, Ending, Observation, Output
from lanes.core.patterns import Pattern
from lanes.judge.finding import Finding, Log, compare
from lanes.judge.signature import legacy_log, masked_digest

# Windows has no signals: these are the ways in which the same faults end a process there.
_WINDOWS_FAULTS = {
    "SIGABRT": (3, 0xC0000409),
    "SIGSEGV": (0xC0000005, 0xC00000FD),
    "SIGFPE": (0xC0000094, 0xC0000095),
    "SIGILL": (0xC000001D, 0xC0000096),
    "SIGTRAP": (0x80000003,),
}
# A dynamic loader that gives up does so from inside the process, with an ordinary exit code.
_LOADER = re.compile(
    rb".*(?:error while loading shared libraries|symbol lookup error|version `\S+' not found"
    rb"|Error loading shared library|Error relocating|qemu-\S+: Could not open).*"
)


class Rules(msgspec.Struct, frozen=True):
    """What a case, its suite and its lane ask for."""

    exit: int | str | None = 0  # a status, a signal's name, or None for any status
    stderr: str = "auto"
    stderr_pattern: Pattern[bytes] | None = None
    windows: bool = False
    stop: bool = False  # the harness ends the program once its driver is done
    check: Callable[[Observation], Finding | None] | None = None
    skip_exit: int | None = None
    skip_output: Pattern[bytes] | None = None

    def why_skipped(self, seen: Observation) -> str:
        """What the program gave as its reason, if it skipped itself. One that then failed did not."""
        ending = seen.ending
        if ending.kind != "exit" or not (self.skip_exit or self.skip_output):
            return ""
        by_status = ending.code == self.skip_exit != self.exit
        if self.skip_output and (by_status or ending == SUCCESS or self.declares(ending)):
            for output in (seen.stdout, seen.stderr):
                if match := self.skip_output.search(output.read()):
                    return _last_line(match[match.lastindex or 0] or b"") or "its output says so"
        if not by_status:
            return ""
        tails = (output.read(max(0, output.size - 1000)) for output in (seen.stderr, seen.stdout))
        return next(filter(None, map(_last_line, tails)), str(ending))

    def declares(self, ending: Ending) -> bool:
        if self.stop:
            return ending.kind == "stopped"
        if self.exit is None:
            return ending.kind == "exit"
        if ending.kind == "signal":
            return ending.detail == self.exit
        codes = _WINDOWS_FAULTS.get(str(self.exit), ()) if self.windows else ()
        return ending.kind in ("exit", "exception") and (ending.code == self.exit or ending.code in codes)

    @property
    def declared(self) -> str:
        if self.stop:
            return "a run that lasts until the driver is done"
        return (
            self.exit
            if isinstance(self.exit, str)
            else "an exit"
            if self.exit is None
            else f"exit {self.exit}"
        )


class Trial(msgspec.Struct, frozen=True):
    """Both sides, run in turn in `directory`. What the binary did is left out when the oracle has failed."""

    directory: str
    oracle: Observation | None
    binary: Observation | None


def judge(rules: Rules, trials: Sequence[Trial]) -> tuple[Finding | None, Trial]:
    """The first finding in order of precedence, if any, and the trial that shows it."""
    for trial in trials:
        if trial.oracle and (finding := oracle_failure(rules, trial.oracle)):
            return finding, trial
    runs = [(trial, trial.binary) for trial in trials if trial.binary]
    if len(runs) != len(trials) or not runs:
        raise ValueError("a trial without a run of the binary cannot be judged")
    for fault in (_sanitizer, _timeout, _crash):
        for trial, binary in runs:
            if finding := fault(rules, binary):
                return finding, trial
    for side, verdict in (("oracle", "oracle-unstable"), ("binary", "flaky")):
        for trial in trials[1:]:
            if finding := _inconsistency(rules, side, verdict, trials[0], trial):
                return finding, trial
    for trial, binary in runs:
        if finding := _skip(rules, trial.oracle, binary) or divergence(rules, trial.oracle, binary):
            return finding, trial
    return None, trials[0]


def _skip(rules: Rules, oracle: Observation | None, binary: Observation) -> Finding | None:
    reason, oracle_reason = rules.why_skipped(binary), rules.why_skipped(oracle) if oracle else ""
    if reason:
        alone = oracle and not oracle_reason
        return Finding("skipped", f"the binary skipped where the oracle ran: {reason}" if alone else reason)
    if oracle_reason:
        symptom = "the oracle skipped where the binary ran"
        facts = (symptom, str(binary.ending), binary.stdout)
        return Finding("diverged", f"{symptom}: {oracle_reason}", symptom, facts)
    return None


def _last_line(text: bytes) -> str:
    return text.strip().rpartition(b"\n")[2].decode(errors="replace").strip()[:300]


def oracle_failure(rules: Rules, oracle: Observation) -> Finding | None:
    driver = oracle.driver
    if rules.why_skipped(oracle):
        return None
    if driver and driver.ending != SUCCESS:
        reason = f"against the oracle, the driver ended with {driver.ending}"
    elif not rules.declares(oracle.ending):
        reason = f"the oracle ended with {oracle.ending}, and the case declares {rules.declared}"
    elif rules.stderr_pattern and not rules.stderr_pattern.search(oracle.stderr.read()):
        reason = "the oracle's stderr does not match @stderr"
    else:
        return None
    finished = oracle.ending.kind not in ("timeout", "output-limit")
    shown = f"the oracle ran out of memory ({oracle.ending})" if out_of_memory(oracle) else reason
    return Finding("oracle-failed", shown, reason, (reason, oracle.stdout if finished else ""))


def out_of_memory(seen: Observation) -> bool:
    """The kernel ends a process with SIGKILL for that, which a wrapper reports as 137."""
    return seen.interference == "oom-kill" and (seen.ending.detail == "SIGKILL" or seen.ending.code == 137)


def _with_log(finding: Finding, log: Log) -> Finding:
    """Adds a last fact, of which version 1 signatures covered the start."""
    legacy = replace(finding, facts=(*finding.facts, legacy_log(log.output)))
    return replace(finding, facts=(*finding.facts, log), legacy=legacy)


def _sanitizer(rules: Rules, binary: Observation) -> Finding | None:
    if not (sanitizer_report := binary.sanitizer_report):
        return None
    functions = [frame.split()[0] for frame in sanitizer_report.frames]
    reason = (
        f"{sanitizer_report.kind} in {sanitizer_report.frames[0]}"
        if sanitizer_report.frames
        else sanitizer_report.kind
    )
    return Finding(
        "sanitizer",
        reason,
        sanitizer_report.kind,
        (sanitizer_report.kind, *functions[:2], binary.stdout),
        log=sanitizer_report.text,
    )


def _timeout(rules: Rules, binary: Observation) -> Finding | None:
    if binary.ending.kind == "timeout":
        return Finding("timeout", f"the binary was still running after {binary.seconds:.1f} s")
    if binary.driver and binary.driver.ending.kind == "timeout" and binary.ending.kind == "stopped":
        return Finding("timeout", "the driver was still waiting for the binary at the deadline")
    return None


def _crash(rules: Rules, binary: Observation) -> Finding | None:
    ending = binary.ending
    if ending.kind == "exit" and ending.code and (refusal := _LOADER.match(binary.stderr.read(0, 1000))):
        reason = f"the loader rejected the binary: {refusal[0].decode(errors='replace')}"
        return Finding("crashed", reason, "loader", (reason,))
    if ending.kind in ("signal", "exception", "not-started") and not rules.declares(ending):
        reason = f"the binary {'' if ending.kind == 'not-started' else 'died of '}{ending}"
        if out_of_memory(binary):
            reason = f"the binary ran out of memory ({ending})"
        crash = Finding("crashed", reason, str(ending), (str(ending), binary.stdout))
        return _with_log(crash, Log(binary.stderr, dump=True))
    return None


def aspects(rules: Rules, seen: Observation, reference: Observation) -> Iterator[tuple[str, Output]]:
    """All that is compared besides the ending, as named bytes. `reference` decides whether stderr is."""
    yield "stdout", seen.stdout
    succeeded = reference.ending == SUCCESS or reference.ending.kind == "stopped"
    if rules.stderr == "always" or (rules.stderr == "auto" and succeeded):
        yield "stderr", seen.stderr
    if seen.driver:
        yield "the driver's stdout", seen.driver.stdout
        yield "the driver's stderr", seen.driver.stderr
        yield "the driver's ending", Output(str(seen.driver.ending).encode())
    if seen.effects is not None:
        lines = (f"{change.kind} {change.path} {change.content}\n" for change in seen.effects)
        yield "the list of changed files", Output("".join(lines).encode(errors="surrogateescape"))


def _pairs(rules: Rules, expected: Observation, actual: Observation) -> Iterable[tuple[str, Output, Output]]:
    sides = zip(aspects(rules, expected, expected), aspects(rules, actual, expected), strict=True)
    return ((name, ours, theirs) for (name, ours), (_, theirs) in sides)


def _inconsistency(rules: Rules, side: str, verdict: str, first: Trial, later: Trial) -> Finding | None:
    before, after = getattr(first, side), getattr(later, side)
    if before is None or after is None:
        return None
    said = f"the {side} disagrees with itself"
    if before.ending != after.ending:
        return Finding(verdict, f"{said}: {before.ending}, then {after.ending}")
    if before.ending.kind == "output-limit":  # where a flood is cut is chance
        return None
    for name, ours, theirs in _pairs(rules, before, after):
        # Repeats run in folders of their own, and a program may print its folder.
        if (finding := compare(name, ours, theirs)) and masked_digest(
            ours, {first.directory: "."}
        ) != masked_digest(theirs, {later.directory: "."}):
            return Finding(verdict, f"{said}: {finding.reason}", difference=finding.difference)
    return None


def divergence(rules: Rules, oracle: Observation | None, binary: Observation) -> Finding | None:
    """How the binary differs from the oracle or from what the case declares. The facts cover every way."""
    if binary.ending.kind == "output-limit":
        return Finding("diverged", "the binary passed the output limit", "output limit", ("output limit",))
    findings = [compare(*pair) for pair in _pairs(rules, oracle, binary)] if oracle else []
    if not (_end_alike(rules, oracle.ending, binary.ending) if oracle else rules.declares(binary.ending)):
        findings.append(_wrong_ending(rules, oracle, binary))
    if not oracle and binary.driver and binary.driver.ending != SUCCESS:
        findings.append(_failed_driver(binary.driver))
    if rules.stderr_pattern and not rules.stderr_pattern.search(binary.stderr.read()):
        reason = "the binary's stderr does not match @stderr"
        findings.append(_with_log(Finding("diverged", reason, "@stderr", (reason,)), Log(binary.stderr)))
    if rules.check:
        findings.append(rules.check(binary))
    found = [finding for finding in findings if finding]
    if not found:
        return None
    legacy_facts = tuple(fact for finding in found for fact in (finding.legacy or finding).facts)
    return replace(
        found[0],
        reason="; ".join(finding.reason for finding in found),
        symptom="; ".join(finding.symptom for finding in found),
        facts=tuple(fact for finding in found for fact in finding.facts),
        legacy=Finding((found[0].legacy or found[0]).verdict, "", facts=legacy_facts),
    )


def _end_alike(rules: Rules, oracle: Ending, binary: Ending) -> bool:
    """A native oracle dies of a signal where a Windows binary has the matching exception."""
    return oracle == binary or (rules.windows and oracle.kind == "signal" and rules.declares(binary))


def _wrong_ending(rules: Rules, oracle: Observation | None, binary: Observation) -> Finding:
    wanted = f"the oracle with {oracle.ending}" if oracle else f"the case declares {rules.declared}"
    symptom = f"the binary ended with {binary.ending}, and {wanted}"
    reason = f"the binary ran out of memory ({binary.ending})" if out_of_memory(binary) else symptom
    legacy = Finding("diverged", reason, symptom, (symptom, "" if oracle else binary.stdout))
    if oracle and "stderr" in dict(aspects(rules, binary, oracle)):  # then it is a fact already
        return legacy
    return replace(legacy, facts=(*legacy.facts, Log(binary.stderr)), legacy=legacy)


def _failed_driver(driver: Observation) -> Finding:
    never_ready = driver.ending.kind == "not-started"
    reason = (
        "the binary never printed its `ready` line"
        if never_ready
        else f"the driver ended with {driver.ending}"
    )
    log = (driver.stdout.read(0, 2000) + driver.stderr.read(0, 2000)).decode(errors="replace")
    facts = (reason, Log(driver.stdout), Log(driver.stderr))
    return Finding("diverged", reason, reason, facts, log=log, legacy=Finding("diverged", ""))
