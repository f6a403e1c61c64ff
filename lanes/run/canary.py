"""Proves that a sanitized lane catches a known fault, before its passes are believed."""

from functools import partial

from lanes.config.schema import SuiteSettings
from lanes.discover.case import Suite
from lanes.discover.suites import read_case
from lanes.core.errors import HarnessError, UsageError
from lanes.run.context import CaseContext
from lanes.run.open_target import OpenTarget


def check_canary(open_target: OpenTarget) -> None:
    """Tries it with each compiler and each mode of the run."""
    name, project = open_target.settings.canary, open_target.project
    if not open_target.sanitizer:
        return
    if not name:
        open_target.notify("The lane has no `canary`, so nothing shows that its builds are instrumented.")
        return
    if not (project.root / name).exists():
        where = project.where(f"lanes.{open_target.plan.lane.name}.canary")
        raise UsageError(f"{where} names '{name}', which is not there.", "Correct the path.")
    # A suite's `env` can switch a sanitizer off as well as its build can.
    builds = {
        (open_target.sides[suite].compiler, mode, *suite.settings.env.items()): (suite, mode)
        for job in reversed(open_target.plan.selected)
        for suite in [job.case.suite]
        for mode in job.modes
    }
    list(open_target.pool.map(partial(_try, open_target, name), builds.values()))


def _try(open_target: OpenTarget, name: str, build: tuple[Suite, str]) -> None:
    original, mode = build
    # The canary is an ordinary program, whatever the kind of the suite whose tools it borrows.
    settings = SuiteSettings(uses=original.settings.uses, env=original.settings.env)
    suite = Suite(original.name, settings, open_target.project)
    sides = open_target.sides[suite] = open_target.sides[original]
    with CaseContext.of(open_target, read_case(suite, str(open_target.project.root / name))) as context:
        deployed = context.build(sides.compiler, mode)
        if failure := deployed.program.failure:
            raise HarnessError(f"The canary {name} did not build: {failure.reason}.", failure.log)
        seen = context.run_alone(deployed)
        if seen.sanitizer_report is None:
            said = seen.stderr.read(0, 1000).decode(errors="replace")
            raise HarnessError(
                f"No sanitizer caught the canary {name} in the mode '{mode}': the lane is broken. "
                f"It ended with {seen.ending}.\n{said}".strip(),
                "Check that its build has the sanitizer's flags, and does not optimize the fault away.",
            )
