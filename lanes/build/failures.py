"""Tells a compiler that declined a program from one that broke on it, and from one that the host killed."""

import os
import re
from collections.abc import Sequence

from lanes.config.schema import Tool
from lanes.core.errors import HarnessError
from lanes.core.observation import SUCCESS, Ending, Observation, Output
from lanes.core.patterns import compile_pattern
from lanes.judge.crashes import crash_despite_success, crash_evidence
from lanes.judge.finding import Finding, Log

_SHOWN_BYTES = 8000
_DISK_FULL = b"No space left on device"
# An error with a position or a code. A bare `error:` is often a driver's summary of those before it.
_ERROR = re.compile(rb"(?<=[\d)]: )(?:fatal )?error\b.*|\berror(?: ?[A-Z]+\d+|\[\w+\]):.*")
_FROM_OUTSIDE = {"SIGHUP": 1, "SIGINT": 2, "SIGKILL": 9, "SIGTERM": 15}
_CHILD_KILLED = re.compile(
    rb"(?:Killed|Terminated) signal terminated program|unable to execute command: Killed"
)
# How a driver or a wrapper begins to tell of a kill. What follows may look like a crash, and is none.
_ACCOUNT_OF_A_KILL = re.compile(
    rb"(?m)^.*(?:\b(?:Killed|Terminated|Interrupt|Hangup)\b|\bSIG(?:KILL|TERM|INT|HUP)\b)"
    rb"|^Traceback .*\n(?: .*\n)*(?:KeyboardInterrupt|.*\bSIG(?:KILL|TERM|INT|HUP)\b)"
)


def build_log(seen: Observation, folder: str) -> bytes:
    return (seen.stderr.read() + seen.stdout.read()).replace(os.fsencode(folder), b"{build}")


def build_failure(name: str, tool: Tool, seen: Observation, folder: str) -> Finding:
    log, ending = build_log(seen, folder), seen.ending
    shown = log[:_SHOWN_BYTES].decode(errors="replace")
    if ending.kind in ("not-started", "stopped") or _DISK_FULL in log:
        raise HarnessError(f"The {name} could not work here ({ending}).", shown.strip())
    crash = crash_evidence(ending, log, tool.crash, building=True)
    refused = refusal(tool, ending, log)
    if refused and not crash:
        return refused
    how = _how(ending)
    reason = f"the {name} {how}"
    if build_interference(seen) == "oom-kill":
        reason = f"the {name} ran out of memory ({ending})"
    elif refused or (build_interference(seen) and _crashed_first(tool, log)):
        reason += f", and crashed: {crash}"
    facts = (how,) if ending.kind == "timeout" else (how, Log(Output(log), dump=True, raw=True))
    return Finding("build-failed", reason, how, facts, log=shown, whole_log=log, crash=crash)


def compiler_broke(failure: Finding) -> bool:
    """Whether it crashed, hung or wrote a bad program, which no test can expect of it."""
    declined = failure.verdict == "refused" or failure.symptom.startswith(("ended with exit", _how(SUCCESS)))
    return bool(failure.crash) or not declined


def truncated_program(name: str, file: str, log: bytes) -> Finding:
    """For a build that exited 0."""
    shown = log[:_SHOWN_BYTES].decode(errors="replace")
    if _DISK_FULL in log:
        raise HarnessError(f"The disk filled up while the {name} wrote {file}.", shown.strip())
    how = "exited 0 but wrote only part of a file"
    facts = (how, Log(Output(log), dump=True, raw=True))
    return Finding("build-failed", f"the {name} {how}: {file}", how, facts, log=shown, whole_log=log)


def crashed_but_succeeded(name: str, tool: Tool, sources: Sequence[str], log: bytes) -> Finding | None:
    """For a build that exited 0, as one does under a sanitizer that recovers."""
    crash = crash_despite_success(log, tool.crash, sources)
    if not crash:
        return None
    how = "exited 0, but crashed"
    facts = (how, Log(Output(log), dump=True, raw=True))
    shown = log[:_SHOWN_BYTES].decode(errors="replace")
    reason = f"the {name} {how}: {crash}"
    return Finding("build-failed", reason, how, facts, log=shown, whole_log=log, crash=crash)


def refusal(tool: Tool, ending: Ending, log: bytes) -> Finding | None:
    if not (tool.refusal and ending.kind == "exit" and ending.code):
        return None
    pattern = compile_pattern(tool.refusal.encode(), "`refusal`")
    if not (first := pattern.search(log)):
        return None
    # By the start of each line. A signature leaves out the position before the match, as edits move it.
    starts = {log.rfind(b"\n", 0, match.start()) + 1: match.start() for match in _ERROR.finditer(log)}
    for match in reversed(list(pattern.finditer(log))):
        starts[log.rfind(b"\n", 0, match.start()) + 1] = match.start()
    errors = [_rest_of_line(log, starts[line]) for line in sorted(starts)]
    return Finding(
        "refused",
        _rest_of_line(log, first.start()).decode(errors="replace").strip()[:300],
        first[0].decode(errors="replace"),
        ("every error", Log(Output(b"\n".join(errors)), raw=True)),
        log=log[:_SHOWN_BYTES].decode(errors="replace"),
        whole_log=log,
        errors=tuple(_rest_of_line(log, line).decode(errors="replace") for line in sorted(starts)),
    )


def build_interference(seen: Observation) -> str:
    """What the host did to a build that failed, if anything."""
    ending = seen.ending
    if ending.kind == "timeout":
        return seen.interference
    killed = (
        ending.detail in _FROM_OUTSIDE
        or ending.code - 128 in _FROM_OUTSIDE.values()
        or _CHILD_KILLED.search(seen.stderr.read())
    )
    return (seen.interference or "killed") if killed else ""


def build_excuse(tool: Tool, seen: Observation) -> str:
    """The interference for which a build is tried again. None explains a crash that came before it."""
    cause = build_interference(seen)
    if cause and any(_crashed_first(tool, output.read()) for output in (seen.stderr, seen.stdout)):
        return ""
    return cause


def _crashed_first(tool: Tool, log: bytes) -> bool:
    account = _ACCOUNT_OF_A_KILL.search(log)
    before = log[: account.start()] if account else log
    return bool(before and crash_evidence(SUCCESS, before, tool.crash, building=True))


def _rest_of_line(log: bytes, start: int) -> bytes:
    end = log.find(b"\n", start)
    return log[start : end if end >= 0 else None].removesuffix(b"\r")


def _how(ending: Ending) -> str:
    return "exited 0 but wrote no {output}" if ending == SUCCESS else f"ended with {ending}"
