"""The command `repro`."""

import re
from pathlib import Path

from msgspec.structs import replace

from lanes.core.errors import UsageError
from lanes.core.passwords import redacted
from lanes.core.terminal_text import say, say_verbatim
from lanes.report.folder import new_run_id
from lanes.report.terminal import show_notes
from lanes.report.text import explanation, title
from lanes.session.session import Session
from lanes.triage.failure import Failure
from lanes.triage.repro_folder import SUMMARY, check_out, write_repro
from lanes.triage.shell import open_shell


def default_folder(run: str, failure: Failure) -> Path:
    result = failure.result
    name = re.sub(r"[^\w.-]+", "_", f"{result.case[-100:]}-{result.target}-{result.mode}").lstrip(".")
    return (Path(run).parent if Path(run).is_file() else Path(run)) / "repro" / name


def reproduce(failure: Failure, out: Path, *, shell: bool = False) -> None:
    check_out(out)
    plan, mode = failure.subject.plan(votes=True, prepare=True), failure.result.mode
    with Session.with_plan(plan, [show_notes]) as session:
        open_target = session.open()
        if shell and not open_target.record.host:
            raise UsageError(
                f"{failure.result.case} is only built, so there is no host to open a shell on.",
                f"Leave out --shell. {SUMMARY} has the command that builds it.",
            )
        with session.context(failure.subject.find(open_target)) as context:
            failure.confirm(outcome := context.outcome(mode))
            run = replace(plan.as_run(new_run_id(plan.lane.name)), targets=(open_target.record,))
            result = write_repro(out, context, outcome, mode, run, before=failure.result.signature)
            say_verbatim("\n  ".join((f"{result.verdict}: {title(result)}", *explanation(redacted(result)))))
            say(f"Wrote {out}: start with {SUMMARY}.")
            if shell:
                open_shell(context, mode)
