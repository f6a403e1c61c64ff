"""Proves that a sanitized lane catches a known fault, before its passes are believed."""

from functools import partial

from lanes.config.schema import SuiteSettings
from lanes.discover.case import Suite
from lanes.discover.suites import read_case
from lanes.errors import HarnessError, UsageError
from lanes.run.comparison import Comparison
from lanes.run.session import Session


def check_canary(session: Session) -> None:
    """Tries it with each compiler and each mode of the run."""
    name, project = session.settings.canary, session.project
    if not session.sanitizer:
        return
    if not name:
        session.notify("The lane has no `canary`, so nothing shows that its builds are instrumented.")
        return
    if not (project.root / name).exists():
        where = project.where(f"lanes.{session.plan.lane.name}.canary")
        raise UsageError(f"{where} names '{name}', which is not there.", "Correct the path.")
    # A suite's `env` can switch a sanitizer off as well as its build can.
    builds = {
        (session.sides[suite].compiler, mode, *suite.settings.env.items()): (suite, mode)
        for job in reversed(session.plan.selected)
        for suite in [job.case.suite]
        for mode in job.modes
    }
    list(session.pool.map(partial(_try, session, name), builds.values()))


def _try(session: Session, name: str, build: tuple[Suite, str]) -> None:
    original, mode = build
    # The canary is an ordinary program, whatever the kind of the suite whose tools it borrows.
    settings = SuiteSettings(uses=original.settings.uses, env=original.settings.env)
    suite = Suite(original.name, settings, session.project)
    sides = session.sides[suite] = session.sides[original]
    with Comparison.of(session, read_case(suite, str(session.project.root / name))) as examination:
        shipment = examination.build(sides.compiler, mode)
        if failure := shipment.program.failure:
            raise HarnessError(f"The canary {name} did not build: {failure.reason}.", failure.log)
        seen = examination.run_alone(shipment)
        if seen.alarm is None:
            said = seen.stderr.read(0, 1000).decode(errors="replace")
            raise HarnessError(
                f"No sanitizer caught the canary {name} in the mode '{mode}': the lane is broken. "
                f"It ended with {seen.ending}.\n{said}".strip(),
                "Check that its build has the sanitizer's flags, and does not optimize the fault away.",
            )
