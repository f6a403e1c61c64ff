"""Lists what a plan would run, with what each case's kind says of it. It builds and runs nothing."""

import sys

from lanes.run.scheduler import blank_result
from lanes.run.expectations import Expectations
from lanes.plan import Plan
from lanes.core.terminal_text import one_line


def print_cases(plan: Plan) -> None:
    """One id a line, with any remark after a tab. The totals go to stderr, so that stdout suits a pipe."""
    expectations = Expectations(plan.project)
    skips: dict[tuple[str, str], list[str]] = {}
    listers = {suite.name for suite in plan.suites if suite.lists_tests}
    for target in plan.targets:
        for job in plan.jobs(target):
            cells = (blank_result(plan, target.triple, job.case, mode) for mode in job.modes)
            reasons = skips.setdefault((job.case.suite.name, job.case.id), [])
            reasons += (expectations.skip_reason(job.case, cell, False) for cell in cells)
    for (suite, case_id), reasons in skips.items():
        remark = "\tlists its tests when it runs" if suite in listers else ""
        if reason := next(filter(None, reasons), ""):
            remark = f"\t{'skipped' if all(reasons) else 'partly skipped'}: {one_line(reason)}"
        print(one_line(case_id) + remark)
    sys.stdout.flush()
    print(f"{len(skips)} cases, {sum(map(len, skips.values()))} cells.", file=sys.stderr)
