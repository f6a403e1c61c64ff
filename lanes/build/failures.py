"""Tells a compiler that declined a program from one that broke on it."""

import os

from lanes.config.patterns import compile_pattern
from lanes.config.schema import Tool
from lanes.errors import HarnessError
from lanes.judge.finding import Finding
from lanes.judge.signature import diagnostic
from lanes.observation import SUCCESS, Observation, Output

_READ_BYTES = 1 << 20
_LOG_BYTES = 8000


def build_failure(name: str, tool: Tool, seen: Observation, folder: str) -> Finding:
    said = seen.stderr.read(0, _READ_BYTES) + seen.stdout.read(0, _READ_BYTES)
    said = said.replace(os.fsencode(folder), b"{build}")
    log = said[:_LOG_BYTES].decode(errors="replace")
    if seen.ending.kind in ("not-started", "stopped") or b"No space left on device" in said:
        raise HarnessError(f"The {name} could not work here ({seen.ending}).", log.strip())
    declined = tool.refusal and seen.ending.kind == "exit" and seen.ending.code
    if declined and (match := compile_pattern(tool.refusal.encode(), "refusal").search(said)):
        line = said[match.start() :].partition(b"\n")[0].decode(errors="replace").strip()[:300]
        return Finding("refused", line, match[0].decode(errors="replace"), (line,), log=log)
    how = "exited 0 but wrote no {output}" if seen.ending == SUCCESS else f"ended with {seen.ending}"
    facts = (how,) if seen.ending.kind == "timeout" else (how, diagnostic(Output(said)))
    return Finding("build-failed", f"the {name} {how}", how, facts, log=log)
