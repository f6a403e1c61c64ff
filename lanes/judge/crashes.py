"""Recognizes a compiler or an engine that broke, whatever else it printed first."""

import re

from lanes.core.observation import Ending
from lanes.core.patterns import compile_pattern

_SANITIZER_SIGNS = (
    rb"==\d+== ?(?:ERROR|WARNING): \w+Sanitizer: .*|SUMMARY: \w+Sanitizer: .*",
    rb"\S+:\d+:\d+: runtime error: .*",  # UBSan
)
_SIGNS = (
    rb"(?:[^\s|]+: )*(?:error: )?(?i:internal compiler error).*",
    rb"thread \S+ (?:\(\d+\) )?(?:panicked at|panic:|has overflowed its stack).*",  # Rust, Zig
    rb"panic: .*|goroutine \d+ .*\[running\]:",  # Go
    rb"\S+: panic! \(the 'impossible' happened\)",  # GHC
    rb"Traceback \(most recent call last\):|Fatal Python error: .*",
    rb'Exception in thread ".*|Unhandled [Ee]xception[.:] .*|Fatal error: exception .*',  # JVM, .NET, OCaml
    rb"PLEASE submit a bug report.*|Stack dump:|LLVM ERROR: .*|UNREACHABLE executed.*",
    rb"terminate called .*",
    rb".*: confused by earlier errors, bailing out",  # a release of GCC that crashed after an error
    rb"\S+: \S+:\d+: .*: Assertion `.*' failed\.|Assertion failed: .*, (?:function|file) .*",
    *_SANITIZER_SIGNS,
    rb"\S+: (?:fatal )?error: (?:.* signal terminated program .*|unable to execute command: .*)",
    rb"(?:Segmentation fault|Aborted|Illegal instruction|Bus error)(?:: \d+| +\(core dumped\))?",
    rb"\S+: line \d+: +\d+ (?:Segmentation fault|Aborted|Illegal instruction|Bus error).*",
)
_CRASH = rb"(?m)^(?:%s)\r?$" % b"|".join(_SIGNS)  # compiled on first use, as that is slow
# From an engine, this is the program's own uncaught error.
_JAVASCRIPT_TRACE = re.compile(rb"^(?:Type|Range|Reference|Assertion)?Error\b.*(?=\n +at )", re.MULTILINE)
_SIGNAL_STATUSES = range(128 + 1, 128 + 32)  # how a shell reports a child that died of a signal


def crash_evidence(ending: Ending, log: bytes, own_pattern: str, *, building: bool) -> str:
    """What shows that it crashed, if anything. `own_pattern` is the project's `crash`."""
    own = compile_pattern(own_pattern.encode(), "`crash`").search(log) if own_pattern else None
    if match := own or re.search(_CRASH, log) or (_JAVASCRIPT_TRACE.search(log) if building else None):
        return match[0].decode(errors="replace").strip()[:300] or "the `crash` pattern matches"
    if ending.kind == "exit" and ending.code in _SIGNAL_STATUSES:
        return f"status {ending.code} stands for signal {ending.code - 128}"
    return ""


def new_crash_sign(
    stderr: bytes, foreseen: bytes, own_pattern: str, *, only_sanitizers: bool
) -> bytes | None:
    """A sign of a crash in `stderr`, of a sort that the text `foreseen` lacks."""
    if own_pattern:
        own = compile_pattern(own_pattern.encode(), "`crash`")
        if (match := own.search(stderr)) and not own.search(foreseen):
            return match[0]
    if not re.search(_CRASH, stderr):
        return None
    for sign in _SANITIZER_SIGNS if only_sanitizers else _SIGNS:
        pattern = re.compile(rb"(?m)^(?:%s)\r?$" % sign)
        found = pattern.search(stderr)
        if found and not pattern.search(foreseen):
            return found[0]
    return None
