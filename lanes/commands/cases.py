"""Lists what a plan would run, with what each case's kind says of it. It builds and runs nothing."""

import sys

from lanes.config.options import Options
from lanes.config.project import Project
from lanes.core.terminal_text import counted, one_line, progress
from lanes.session.expectations import Expectations
from lanes.session.planning import plan_lane


def print_cases(project: Project, options: Options) -> None:
    """One id a line, with any remark after a tab. The totals go to stderr, so that stdout suits a pipe."""
    plan = plan_lane(project, options)
    expectations = Expectations(plan)
    skips: dict[tuple[str, str], list[str]] = {}
    listers = {suite.name for suite in plan.suites if suite.lists_tests}
    for target in plan.targets:
        for job in plan.jobs(target):
            cells = (plan.blank_result(target.triple, job.case, mode) for mode in job.modes)
            reasons = skips.setdefault((job.case.suite.name, job.case.id), [])
            reasons += (expectations.skip_reason(job.case, cell, False) for cell in cells)
    for (suite, case_id), reasons in skips.items():
        remark = "\tlists its tests when it runs" if suite in listers else ""
        if reason := next(filter(None, reasons), ""):
            remark = f"\t{'skipped' if all(reasons) else 'partly skipped'}: {one_line(reason)}"
        print(one_line(case_id) + remark)
    sys.stdout.flush()
    progress(f"{counted(len(skips), 'case')}, {counted(sum(map(len, skips.values())), 'cell')}.")
