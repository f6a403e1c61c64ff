"""Runs a case under the oracle alone, to learn what it prints or whether it is a proper program."""

from lanes.judge.trials import Trial, oracle_failure
from lanes.run.context import unbuilt_reference
from lanes.run.executor import CaseExecutor, Outcome


def run_oracle(context: CaseExecutor, mode: str) -> Outcome:
    """Its finding, if any, is `oracle-failed`."""
    assert context.sides.oracle
    deployed = context.build(context.sides.oracle, mode)
    if failure := deployed.program.failure:
        return Outcome(unbuilt_reference(failure), None, deployed.program, paths=context.paths())
    seen = context.run_alone(deployed)
    finding = oracle_failure(context.rules, seen)
    return Outcome(finding, None, deployed.program, Trial("", seen, None), 1, context.paths())
