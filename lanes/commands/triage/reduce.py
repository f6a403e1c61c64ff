"""Shrinks a stored failure on the host where it happened."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from lanes.core.errors import Status, UsageError
from lanes.core.files import write_atomically
from lanes.core.terminal_text import say
from lanes.discover.case import Case
from lanes.plan import Plan
from lanes.report.text import diff_lines, title
from lanes.run.open_target import OpenTarget
from lanes.run.outcome import Outcome
from lanes.triage.failure import Failure
from lanes.triage.reduction import Reduction
from lanes.triage.script import Wanted, write_script
from lanes.triage.search import Search

MAX_BYTES = 16 << 20
_PROGRESS_SECONDS = 2


def reduce_failure(failure: Failure, output: Path, *, script: Path | None = None, jobs: int = 0) -> Status:
    """What `inv reduce` does. From the first candidate on, `output` holds the best so far."""
    if failure.verdict in ("oracle-failed", "oracle-unstable"):
        raise UsageError(
            f"{title(failure.result)} is {failure.verdict}, so the oracle cannot check a smaller program.",
            "Fix the case or the oracle. The task `repro` shows what happens.",
        )
    options = replace(failure.subject.options, jobs=jobs, recorded=False, live=True)
    subject = replace(failure.subject, options=options)
    plan, began = subject.plan(prepare=True), time.monotonic()
    with ExitStack() as opened:
        # Left last, since it is closing the target that wakes the threads.
        pool = opened.enter_context(ThreadPoolExecutor(plan.options.jobs))
        open_target = opened.enter_context(OpenTarget(plan, plan.targets[0], say))
        opened.callback(pool.shutdown, wait=False, cancel_futures=True)
        reduction = Reduction(open_target, subject.find(open_target), failure.result.mode)
        check = reduction.check
        _check_paths(plan, check.case, output, script)
        reduction.establish(failure.confirm)
        say(f"Reducing {title(failure.result)}, {_size(check.original)}: {failure.verdict}.")
        keep = _Keeper(output)
        keep(check.original)
        try:
            reduction.run(pool, plan.options.jobs, lambda files: keep(files[check.case.source.path]))
        except BaseException:
            say(f"Stopped early. {output} has the best so far: {_size(output.read_bytes())}.")
            raise
        finally:
            if script:
                wanted = Wanted(subject, reduction.fingerprint, check.deadline)
                write_script(script, wanted, output.name)
        check.deadline, search = None, reduction.search
        status = _show(check.examine(search.best)[0], search)
        if check.caveat:
            say(check.caveat)
    seconds = time.monotonic() - began
    say(f"Wrote {output}: {_size(output.read_bytes())}, after {search.tries} candidates in {seconds:.0f} s.")
    return status


def _size(text: bytes) -> str:
    count = len(text.splitlines())
    return f"{count} line{'s' if count != 1 else ''}"


class _Keeper:
    def __init__(self, output: Path) -> None:
        self._output = output
        self._said = time.monotonic()

    def __call__(self, text: bytes) -> None:
        try:
            self._output.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._output, text)
        except OSError as error:
            raise UsageError(f"Cannot write {self._output}: {error.strerror}.", "Name another.") from None
        if time.monotonic() - self._said >= _PROGRESS_SECONDS:
            self._said = time.monotonic()
            say(f"  {_size(text)}")


def _check_paths(plan: Plan, case: Case, output: Path, script: Path | None) -> None:
    if case.source.size > MAX_BYTES:
        raise UsageError(f"{case.id} is larger than the limit of {MAX_BYTES >> 20} MB.", "Trim it first.")
    files = (case.source, *case.files, *case.suite.uses)
    originals = [str(plan.project.file), *(file.origin for file in files)]
    if script and script.resolve() == output.resolve():
        raise UsageError("--script and --output name the same file.", "Name two.")
    for path in filter(None, (output, script)):
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a file.", "Name the file to write.")
        if path.exists() and any(os.path.samefile(path, original) for original in originals):
            raise UsageError(
                f"{path} is one of the case's own files, which stay as they are.", "Name a new one."
            )


def _show(outcome: Outcome, search: Search) -> Status:
    """`outcome` is that of the result, run once more with the case's own deadline."""
    finding, fingerprint = outcome.finding, outcome.fingerprint()
    if not (finding and fingerprint and fingerprint.kind == search.fingerprint.kind):
        say("Run once more, the result did not fail in that way: the failure depends on chance or on timing.")
        return Status.FAILED
    say(f"{finding.verdict}: {finding.reason}")
    for line in diff_lines(finding.difference) if finding.difference else ():
        say(f"  {line}")
    if search.drifted:
        say("The wrong values are no longer those of the original.")
    return Status.FINE
