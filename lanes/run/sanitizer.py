"""Collects what sanitizers and a runtime's own audit report, apart from the program's stderr."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec

from lanes.config.patterns import compile_pattern
from lanes.config.schema import LaneSettings, listed
from lanes.errors import HarnessError
from lanes.observation import Alarm, Observation, Output

_LOG = "sanitizer-log"
_KINDS = (
    (re.compile(r"ERROR: LeakSanitizer"), "memory-leak"),
    (re.compile(r"SUMMARY: \w+Sanitizer: ([A-Za-z][\w-]*)"), ""),
    (re.compile(r"(?:ERROR|WARNING): \w+Sanitizer: ([\w-]+)"), ""),
    (re.compile(r": runtime error: "), "undefined-behavior"),
)
# Built beside ASan by gcc, UBSan ignores log_path and writes this to stderr.
_ON_STDERR = re.compile(
    rb"^(?:\S.*:\d+(?::\d+)?: runtime error: |==\d+==ERROR: \w+Sanitizer).*\n?"
    rb"(?: +#\d+ .*\n?)*\n?",
    re.MULTILINE,
)
_FRAME = re.compile(r"^ *#\d+ 0x[0-9a-f]+ +(?:in )?(.*?)(?: \(BuildId: \w+\))?$", re.MULTILINE)
_FRAMES = 5
_TEXT_CHARACTERS = 8000


def why_no_leak_detection(emulation: str) -> str:
    if sys.platform != "linux":
        return "Apple's ASan has none"
    if emulation:
        return f"it does not work under {emulation}"
    if re.search(r"^TracerPid:\s*[1-9]", Path("/proc/self/status").read_text(), re.MULTILINE):
        return "it does not work under a debugger or tracer"
    return ""


class Sanitizer:
    """For a local host: it reads the sanitizers' log files in place."""

    def __init__(self, settings: LaneSettings, detect_leaks: bool) -> None:
        self._audit = [compile_pattern(pattern.encode(), "audit") for pattern in listed(settings.audit)]
        self._chatter = [compile_pattern(pattern.encode(), "chatter") for pattern in listed(settings.chatter)]
        self._leaks = detect_leaks

    def options(self, folder: str, env: Mapping[str, str]) -> dict[str, str]:
        """The project's own options come after our defaults, but cannot move the log."""
        defaults = {"ASAN_OPTIONS": f"detect_leaks={self._leaks:d}", "UBSAN_OPTIONS": "print_stacktrace=1"}
        return {
            name: ":".join(filter(None, (default, env.get(name), f"log_path='{folder}/{_LOG}'")))
            for name, default in defaults.items()
        }

    def inspect(self, seen: Observation, folder: str) -> Observation:
        logs = (
            sorted(name for name in os.listdir(folder) if name.startswith(_LOG))
            if os.path.isdir(folder)
            else []
        )
        logged = b"".join(Path(folder, name).read_bytes() for name in logs)
        if b"LeakSanitizer has encountered a fatal error" in logged:
            raise HarnessError(
                "LeakSanitizer cannot work on this machine.",
                'Allow ptrace, or set env = { ASAN_OPTIONS = "detect_leaks=0" } under [lanes.sanitized].',
            )
        stderr = seen.stderr.read()
        logged += b"".join(_ON_STDERR.findall(stderr))
        kept, audited = [], []
        for line in _ON_STDERR.sub(b"", stderr).splitlines(keepends=True):
            if any(pattern.search(line) for pattern in self._audit):
                audited.append(line)
            elif not any(pattern.search(line) for pattern in self._chatter):
                kept.append(line)
        alarm = read_alarm(logged.decode(errors="replace"))
        if audited and not alarm:
            text = b"".join(audited).decode(errors="replace")
            alarm = Alarm(f"audit: {text.splitlines()[0][:200]}", (), text[:_TEXT_CHARACTERS])
        return msgspec.structs.replace(seen, stderr=Output(b"".join(kept)), alarm=alarm)


def read_alarm(log: str) -> Alarm | None:
    """None where the log holds only warnings."""
    for pattern, kind in _KINDS:
        if match := pattern.search(log):
            first_stack = log.partition("#0 ")[2].partition("\n\n")[0]
            frames = _FRAME.findall(f"#0 {first_stack}")[:_FRAMES]
            return Alarm(kind or match[1], tuple(filter(None, frames)), log.strip()[:_TEXT_CHARACTERS])
    return None
