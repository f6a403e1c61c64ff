"""Tells a program that never started from one that failed, since a test may expect it to fail."""

import re

from msgspec.structs import replace

from lanes.build.binary_format import is_truncated, read_header, wrong_target
from lanes.core.observation import SUCCESS, Ending, Observation
from lanes.core.targets import Target
from lanes.hosts.launcher import Launcher
from lanes.target.exec.status import CannotStartError

# A dynamic loader gives up from inside the process, with an ordinary status: glibc, musl, macOS and qemu.
_REFUSAL = re.compile(
    rb"(?:[^\n:]+: (?:error while loading shared libraries|symbol lookup error"
    rb"|[^\n:]+: version `\S+' not found)"
    rb"|Error loading shared library |Error relocating "
    rb"|dyld(?:\[\d+\])?: (?:Library not loaded|Symbol not found)"
    rb"|qemu-\S+: [^\n]*(?:Invalid ELF image|Could not open)"
    rb"|Error while loading [^\n]*: Exec format error).*"
)
_WARNING = re.compile(rb"(?:.*(?:no version information available|cannot be preloaded).*\n)*")


def check_program(path: str, target: Target, launcher: Launcher | None) -> None:
    """Refuses what a host might run though it is not the target's, or might fail on without a word."""
    with open(path, "rb") as stream:
        is_elf = stream.read(4) == b"\x7fELF"
    if mismatch := wrong_target(read_header(path), target):
        problem = mismatch.reason.partition(";")[0]
    elif is_truncated(path):
        problem = "the file is cut short"
    elif launcher and launcher.runs_only_elf and not is_elf:
        problem = f"{launcher.name} runs only ELF programs"
    else:
        return
    raise CannotStartError(
        f"{path} is not for {target.triple}: {problem}.", "Build it for that target, or name its own."
    )


def with_loader_refusal(seen: Observation, merged: bool) -> Observation:
    """`merged` says that stderr went to stdout. The loader speaks first, so later lines are the program's."""
    if seen.ending == SUCCESS or seen.ending.kind not in ("exit", "signal"):
        return seen
    start = (seen.stdout if merged else seen.stderr).read(0, 8000)
    warnings = _WARNING.match(start)
    refusal = _REFUSAL.match(start, warnings.end() if warnings else 0)
    if not refusal:
        return seen
    return replace(seen, ending=Ending("not-started", detail=refusal[0].decode(errors="replace").strip()))
