"""Tells a compiler that declined a program from one that broke on it, and from one that the host killed."""

import os
import re

from msgspec.structs import replace

from lanes.config.schema import Tool
from lanes.core.errors import HarnessError
from lanes.core.observation import SUCCESS, Ending, Observation, Output
from lanes.core.patterns import compile_pattern
from lanes.judge.crashes import crash_evidence
from lanes.judge.finding import Finding, Log
from lanes.judge.signature import legacy_log

_SHOWN_BYTES = 8000
_LEGACY_BYTES = 1 << 20  # how much of each stream the first signatures read
# An error with a position or a code. A bare `error:` is often a driver's summary of those before it.
_ERROR = re.compile(rb"(?<=[\d)]: )(?:fatal )?error\b.*|\berror(?: ?[A-Z]+\d+|\[\w+\]):.*")
_FROM_OUTSIDE = {"SIGHUP": 1, "SIGINT": 2, "SIGKILL": 9, "SIGTERM": 15}
_CHILD_KILLED = re.compile(
    rb"(?:Killed|Terminated) signal terminated program|unable to execute command: Killed"
)


def build_log(seen: Observation, folder: str, size: int | None = None) -> bytes:
    return (seen.stderr.read(0, size) + seen.stdout.read(0, size)).replace(os.fsencode(folder), b"{build}")


def build_failure(name: str, tool: Tool, seen: Observation, folder: str) -> Finding:
    log, ending = build_log(seen, folder), seen.ending
    shown = log[:_SHOWN_BYTES].decode(errors="replace")
    if ending.kind in ("not-started", "stopped") or b"No space left on device" in log:
        raise HarnessError(f"The {name} could not work here ({ending}).", shown.strip())
    crash = crash_evidence(ending, log, tool.crash, building=True)
    legacy = _legacy_failure(tool, ending, build_log(seen, folder, _LEGACY_BYTES))
    if not crash and (refused := refusal(tool, ending, log)):
        return replace(refused, legacy=legacy)
    how = _how(ending)
    reason = f"the {name} {how}"
    if build_interference(seen) == "oom-kill":
        reason = f"the {name} ran out of memory ({ending})"
    elif crash and legacy.verdict == "refused":
        reason += f", and crashed: {crash}"
    facts = (how,) if ending.kind == "timeout" else (how, Log(Output(log), dump=True, raw=True))
    return Finding("build-failed", reason, how, facts, log=shown, whole_log=log, crash=crash, legacy=legacy)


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


def _rest_of_line(log: bytes, start: int) -> bytes:
    end = log.find(b"\n", start)
    return log[start : end if end >= 0 else None].removesuffix(b"\r")


def _how(ending: Ending) -> str:
    return "exited 0 but wrote no {output}" if ending == SUCCESS else f"ended with {ending}"


def _legacy_failure(tool: Tool, ending: Ending, log: bytes) -> Finding:
    if refused := refusal(tool, ending, log):
        return Finding("refused", "", facts=(refused.reason,))
    facts = (_how(ending),) if ending.kind == "timeout" else (_how(ending), legacy_log(Output(log)))
    return Finding("build-failed", "", facts=facts)
