"""Judges a test by how the engine ended, the markers that it printed and the error that it named."""

import re
from collections.abc import Mapping

import msgspec

from lanes.core.observation import SUCCESS, Observation, Output
from lanes.core.patterns import Pattern
from lanes.judge.crashes import crash_evidence
from lanes.judge.finding import Fact, Finding, Log
from lanes.kinds.test262.frontmatter import FrontMatter, Negative, Phase
from lanes.kinds.test262.program import EVALUATED, FINISHED, STARTED

_READ_BYTES = 1 << 20
_COMPLETE = "Test262:AsyncTestComplete"
_FAILURE = re.compile(r"Test262:AsyncTestFailure:.*")


def _printed(stdout: str) -> list[Log]:
    """What the engine printed beside the harness's markers. Some engines report an error only there."""
    own = "\n".join(line for line in stdout.splitlines() if not line.startswith("Test262:"))
    return [Log(Output(own.encode()))] if own else []


class Judge(msgspec.Struct, frozen=True):
    matter: FrontMatter
    errors: Mapping[Phase, Pattern[str]]
    refusal: Pattern[str] | None
    imports: bool  # what a module imports is evaluated before its harness
    crash: str = ""  # the project's pattern

    def build(self, failure: Finding) -> Finding | None:
        """A compiler that stops passes only an early negative test, and only by naming that error alone."""
        negative = self.matter.negative
        stopped = failure.verdict == "refused" or failure.symptom.startswith("ended with exit")
        if not (negative and self.matter.fails_early and stopped) or failure.crash:
            return failure
        said = failure.whole_log.decode(errors="replace").replace("\r\n", "\n")
        return self._refused(said) or (failure if self._mismatch(negative, said) else None)

    def run(self, seen: Observation) -> Finding | None:
        stdout, stderr = (
            output.read(max(0, output.size - _READ_BYTES)).decode(errors="replace").replace("\r\n", "\n")
            for output in (seen.stdout, seen.stderr)
        )
        said = f"{stdout}\n{stderr}"
        judge = self._negative if self.matter.negative else self._positive
        fault = judge(seen, stdout.split("\n"), said)
        finding = self._refused(said) if fault or seen.ending != SUCCESS else None
        if fault and not finding:
            facts: tuple[Fact, ...] = (fault, Log(seen.stderr), *_printed(stdout))
            finding = Finding("diverged", fault, fault.partition(":")[0], facts)
        log = seen.stderr.read() + (seen.stdout.read() if seen.ending != SUCCESS else b"")
        if crash := crash_evidence(seen.ending, log, self.crash, building=False):
            dump = Log(seen.stderr, dump=True)
            return Finding(
                "crashed", f"the engine crashed: {crash}", str(seen.ending), (str(seen.ending), dump)
            )
        return finding

    def _positive(self, seen: Observation, lines: list[str], said: str) -> str:
        if failure := _FAILURE.search(said):
            return f"the test failed: {failure[0][:300]}"
        if seen.ending != SUCCESS:
            named = (match[0] for pattern in self.errors.values() if (match := pattern.search(said)))
            return f"the test failed: {next(named, str(seen.ending))[:300]}"
        if "raw" not in self.matter.flags and FINISHED not in lines:
            return "the engine exited before the end of the test"
        if "async" in self.matter.flags and _COMPLETE not in lines:
            return "the test never reported completion"
        return ""

    def _negative(self, seen: Observation, lines: list[str], said: str) -> str:
        negative = self.matter.negative
        assert negative
        wanted = f"expected {negative.type} in the {negative.phase} phase"
        if seen.ending == SUCCESS or FINISHED in lines:
            return f"{wanted}: nothing was thrown"
        if self.matter.fails_early and EVALUATED in said:
            return f"{wanted}: the test was evaluated"
        marked = not (self.matter.fails_early or self.imports or "raw" in self.matter.flags)
        # A script whose declarations clash with the global object's throws before its first statement.
        hoisted = negative.type == "SyntaxError" and "parse" in self.errors
        if marked and not hoisted and STARTED not in lines:
            return f"{wanted}: the engine stopped before the test began"
        mismatch = self._mismatch(negative, said, began=STARTED in lines)
        return mismatch and f"{wanted}: {mismatch}"

    def _mismatch(self, negative: Negative, said: str, *, began: bool = False) -> str:
        named = {
            phase: match[1] if pattern.groups else "SyntaxError"
            for phase, pattern in self.errors.items()
            if (match := pattern.search(said))
        }
        if negative.phase not in named:
            others = ", ".join(f"{name} in the {phase} phase" for phase, name in named.items())
            return f"got {others}" if others else "the output matches no pattern under `errors`"
        if named[negative.phase] != negative.type:
            return f"got {named[negative.phase]}"
        # Many engines word all errors alike. The markers tell run time from the rest, and nothing else does.
        rivals = named.keys() - {negative.phase} - ({"runtime"} if self.matter.fails_early else set())
        if "module" not in self.matter.flags:
            rivals -= {"resolution"}
        return "" if began or not rivals else f"the output also fits the {min(rivals)} phase"

    def _refused(self, said: str) -> Finding | None:
        """The refusals that are not the engine's way to name the error that the test expects."""
        negative = self.matter.negative
        expected = self.errors.get(negative.phase) if negative and self.matter.fails_early else None
        errors = [
            (line, match)
            for line in said.splitlines()
            if self.refusal
            and (match := self.refusal.search(line))
            and not (expected and expected.search(line))
        ]
        if not errors:
            return None
        reason, lines = errors[0][0].strip()[:600], tuple(line for line, _ in errors)
        facts = ("every error", Log(Output("\n".join(lines).encode()), raw=True))
        return Finding("refused", reason, errors[0][1][0], facts, log=said[:8000].strip(), errors=lines)
