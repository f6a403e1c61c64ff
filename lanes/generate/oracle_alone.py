"""Runs a case under the oracle alone, to learn what it prints or whether it is a proper program."""

from lanes.judge.trials import Trial, oracle_failure
from lanes.run.comparison import unbuilt_reference
from lanes.run.examination import Examination, Outcome


def run_oracle(examination: Examination, mode: str) -> Outcome:
    """Its finding, if any, is `oracle-failed`."""
    assert examination.sides.oracle
    shipment = examination.build(examination.sides.oracle, mode)
    if failure := shipment.program.failure:
        return Outcome(unbuilt_reference(failure), None, shipment.program, paths=examination.paths())
    seen = examination.run_alone(shipment)
    finding = oracle_failure(examination.rules, seen)
    return Outcome(finding, None, shipment.program, Trial("", seen, None), 1, examination.paths())
