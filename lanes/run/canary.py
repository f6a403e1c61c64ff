"""Proves that a sanitized lane catches a known fault, before its passes are believed."""

from lanes.discover.suites import read_case
from lanes.errors import HarnessError, UsageError
from lanes.run.comparison import Comparison
from lanes.run.session import Session


def check_canary(session: Session) -> None:
    """Tries it with each compiler and each mode of the run."""
    name, project = session.settings.canary, session.project
    if not name or not session.sanitizer:
        return
    if not (project.root / name).exists():
        where = project.where(f"lanes.{session.plan.lane.name}.canary")
        raise UsageError(f"{where} names '{name}', which is not there.", "Correct the path.")
    builds = {
        (session.sides[job.case.suite].compiler, mode): job.case.suite
        for job in reversed(session.plan.selected)
        for mode in job.modes
    }
    for (compiler, mode), suite in builds.items():
        with Comparison.of(session, read_case(suite, str(project.root / name))) as examination:
            shipment = examination.build(compiler, mode)
            if failure := shipment.program.failure:
                raise HarnessError(f"The canary {name} did not build: {failure.reason}.", failure.log)
            if examination.run_alone(shipment).alarm is None:
                raise HarnessError(
                    f"No sanitizer caught the canary {name} in the mode '{mode}': the lane is broken.",
                    "Check that its build has the sanitizer's flags, and does not optimize the fault away.",
                )
