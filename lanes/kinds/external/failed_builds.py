"""Recognizes, in a harness's output, that the compiler failed in the harness's own build."""

import os
import re

from lanes.core.observation import SUCCESS, Output
from lanes.core.patterns import compile_pattern
from lanes.judge.crashes import crash_evidence
from lanes.judge.finding import Finding, Log

_COLOR = re.compile(r"\x1b\[[\d;]*[mK]")
_OBJECT_ENDINGS = (".o", ".obj", ".lo", ".bc")
_LINKED = re.compile(r"Linking \w+ (?:executable|shared library|shared module) (\S+)")  # by CMake
_GO_PACKAGE = r"(?:bad output from test2json: )?FAIL\s+\S+ \[build failed\]"
# How a build tool says that a step failed. Those of make and Ninja may be of any kind.
_FAILED_STEP = re.compile(
    r"^\s*(?:\S*make(?:\[\d+\])?: \*\*\* \[(?:.*: )?(?P<make>\S+)\] .*"
    r"|FAILED: (?:\[code=\d+\] )?(?P<ninja>\S+).*"
    rf"|(?P<whole>error: could not compile `.*?`|{_GO_PACKAGE}|is not able to compile a simple test program"
    r"|\S+: error: (?:linker command failed|ld returned \d+ exit status)"
    r"|(?:ld\.lld|lld-link|wasm-ld): error: .*).*)",
    re.MULTILINE,
)
# What only a compiler says.
_COMPILER_ERROR = re.compile(
    r"^(?:\S+:\d+(?::\d+)?: (?:fatal )?error\b|\S+\.go:\d+:\d+: |error\[E\d+\]: "
    r"|(?:\S+: )*internal compiler error|.*undefined reference to ).*",
    re.MULTILINE,
)
# Anyone may say this, so it proves nothing. But it tells one failed step from another.
_ANY_ERROR = re.compile(r"^(?:\S+: )?(?:fatal )?error\b.*", re.MULTILINE)
# The signals by which a user, the system or a limit ends a process, as strsignal spells them.
_OUTSIDE_SIGNAL = (
    r"(?:Killed|Terminated|Interrupt|Hangup|(?:File size|CPU time|Cputime|Filesize) limit exceeded)"
)
# After any of these the machine is at fault, whatever failed because of it. A compiler's own message
# may use the same words, so they count only in the places where tools put them.
_OF_THE_MACHINE = re.compile(
    r"No space left on device|Disk quota exceeded|Read-only file system|Cannot allocate memory|File too large"
    r"|Resource temporarily unavailable|Too many open files|(?i:out of memory)(?! (?!allocating|in |when )\w)"
    rf"|(?:^|\] |: |\d +){_OUTSIDE_SIGNAL}(?:: \d+)?(?:$|  | \(| signal terminated)"
    rf"|: +\d+ {_OUTSIDE_SIGNAL}\b"
    rf"|signal \d+ \[{_OUTSIDE_SIGNAL}|signal: (?i:{_OUTSIDE_SIGNAL})|interrupted by user"
    r"|(?i:signal|by|with|received)\W[\W\d]*SIG(?:KILL|TERM|INT|HUP|XFSZ|XCPU)\b"
    r"|\] Error (?:12[679]|130|137|143|15[23])$"
    # A program that the build needs is missing, or cannot start.
    r"|: (?:command )?not found$|^error: linker `.*` not found|target may not be installed"
    r"|: (?:execvp?|posix_spawnp?|CreateProcess): |error trying to exec |executable file not found in"
    r"|unable to execute command: (?:Executable|No such file|Permission denied|posix_spawn)"
    r"|collect2: fatal error: cannot find|invalid linker name in argument|go: no such tool"
    r"|fork/exec \S+: |could not execute process .*\(never executed\)|error while loading shared libraries",
    re.MULTILINE,
)
_SOURCE_EXCERPT = re.compile(r"^(?:[ \d]*\|.*|.*(?=\n[ \t~]*\^[ ~^]*$))", re.MULTILINE)
# `go test` says "build failed" when `go vet` complains too, which it does only of code that compiles.
_OF_GO_VET = re.compile(
    r"^# \[\S+\]$|^vet: "  # newer versions head its lines so
    r"|^# \S+\n(?:\S+\.go:.*\n)*\S+_test\.go:\d+:\d+: "  # the compiler's heading would name the test program
    r"|^\S+\.go:\d+:\d+: (?:\S+ (?:format %|call (?:has|needs) |arg list ends with|arg \S+ (?:is a|causes) "
    r"|does not support error-wrapping)|(?:redundant|suspect) (?:or|and): |direct assignment to atomic value"
    r"|second argument to errors\.As |impossible type assertion: no type can"
    r"|comparison of function \S+ [!=]= nil"
    r"|conversion from .* yields a string of one rune|(?:misplaced|possible malformed) \S*build )",
    re.MULTILINE,
)
_LEADING_CHARACTERS, _SHOWN_CHARACTERS = 400, 8000


def build_failure(output: str, own_crash: str, *, has_results: bool, a_test_failed: bool) -> Finding | None:
    """For a harness that exited with a failure. `own_crash` is the compiler's `crash` pattern.

    Once tests have run, the output may quote a compiler that one of them started, so fewer signs count.
    """
    output = _COLOR.sub("", output)
    # A script that runs after the link, as to list a program's tests, fails under the program's name too.
    linked = set() if "CMake Error" in output else set(map(os.path.basename, _LINKED.findall(output)))
    steps = [step for step in _FAILED_STEP.finditer(output) if _compiles_or_links(step, linked)]
    if a_test_failed:
        steps = [step for step in steps if re.match(_GO_PACKAGE, step[0])]
    errors = list(_COMPILER_ERROR.finditer(output))
    has_own_sign = own_crash and compile_pattern(own_crash.encode(), "`crash`").search(output.encode())
    if not (steps or (not has_results and (errors or has_own_sign))):
        return None
    if _OF_THE_MACHINE.search(_SOURCE_EXCERPT.sub("", output)) or _go_vet_complains(output):
        return None
    crash = "" if has_results else crash_evidence(SUCCESS, output.encode(), own_crash, building=True)
    # Sorted, since a parallel build has no fixed order.
    failed = sorted({step["make"] or step["ninja"] or step["whole"] for step in steps})
    said = sorted({error[0].strip() for error in errors or _ANY_ERROR.finditer(output)})
    cause = next(filter(None, (crash, *said, *(step[0].strip() for step in steps))))
    how = "failed in the harness's build"
    evidence = "\n".join(filter(None, (crash, *said, *failed)))
    first = min((match.start() for match in (*steps, *errors)), default=len(output))
    start = output.rfind("\n", 0, max(0, first - _LEADING_CHARACTERS)) + 1
    return Finding(
        "build-failed",
        f"the compiler {how}: {cause[:300]}",
        how,
        (how, Log(Output(evidence.encode()), dump=True, raw=True)),
        log=output[start : start + _SHOWN_CHARACTERS].strip(),
        whole_log=output.encode(),
        crash=crash,
    )


def _go_vet_complains(output: str) -> bool:
    return bool(re.search(_GO_PACKAGE, output) and _OF_GO_VET.search(output))


def _compiles_or_links(step: re.Match[str], linked: set[str]) -> bool:
    made = os.path.basename(step["make"] or step["ninja"] or "")
    return bool(step["whole"]) or made.endswith(_OBJECT_ENDINGS) or made in linked
