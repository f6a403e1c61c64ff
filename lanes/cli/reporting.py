"""Runs a task with those who listen to all of it: the file of `--events`, and GitHub Actions."""

import sys
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from functools import partial

from lanes.cli.flags import Flags
from lanes.core.errors import UsageError
from lanes.core.guard import guarded
from lanes.core.terminal_text import under_github_actions

Body = Callable[[Flags], int | None]


def run_reported(body: Body, flags: Flags) -> int | None:
    """A task gets `--events` by naming that flag. One with `--out` writes reports, and gets annotations."""
    if under_github_actions() and "out" in vars(flags):
        body = partial(_with_annotations, body)
    return _with_events(body, flags) if vars(flags).get("events") else body(flags)


def _with_annotations(body: Body, flags: Flags) -> int:
    from lanes.report.annotations import Annotations
    from lanes.report.audience import report_readers

    annotations = Annotations()
    with report_readers.joined_by(annotations):
        status = guarded(lambda: body(flags))
    if status:
        annotations.print()
    return status


def _with_events(body: Body, flags: Flags) -> int:
    from lanes.report.audience import listener_makers
    from lanes.report.event_file import EventFile
    from lanes.report.event_lines import LineWriter

    try:
        file = EventFile(flags.events)
    except UsageError as error:
        # The task first clears --out of an older pass. It meets the refusal when it asks for its options.
        flags.refusal = error
        if status := body(flags):
            return status
        raise
    with ExitStack() as held:
        held.callback(file.close)
        held.enter_context(listener_makers.joined_by(lambda: LineWriter(file.write)))
        if file.is_stdout:
            held.enter_context(redirect_stdout(sys.stderr))
        status = guarded(lambda: body(flags))
        LineWriter(file.write).exit(status)
    return status
