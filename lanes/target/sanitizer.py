"""Collects what sanitizers and a runtime's own audit report, apart from the program's stderr."""

import io
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from lanes.config.schema import LaneSettings, listed
from lanes.core.errors import HarnessError
from lanes.core.observation import SUCCESS, Observation, Output, SanitizerReport
from lanes.core.patterns import compile_pattern
from lanes.core.terminal_text import Notify

_LOG = "sanitizer-log"
_VARIABLES = ("ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS")
_HANDLERS = {"SIGSEGV": "handle_segv", "SIGBUS": "handle_sigbus", "SIGFPE": "handle_sigfpe"}
_OPENING = re.compile(rb"(?:ERROR|WARNING|SUMMARY): \w+Sanitizer: |Sanitizer: CHECK failed|: runtime error: ")
_CLOSING = re.compile(rb"^==\d+==ABORTING|^SUMMARY: .* leaked in ")
_RULE = b"=" * 65 + b"\n"  # above a report
_STACK = re.compile(rb" +#\d+ |\n|\S+: note: ")
_LEAKS_OPTION = re.compile(r"\bdetect_leaks=['\"]?(\w+)")
# The first that matches gives the kind: its group, or else the name beside it.
_KINDS = (
    (re.compile(r"ERROR: LeakSanitizer: detected"), "memory-leak"),
    (re.compile(r": runtime error: |SUMMARY: UndefinedBehaviorSanitizer"), "undefined-behavior"),
    (re.compile(r"SUMMARY: \w+Sanitizer: (data race|[A-Za-z][\w-]*)"), ""),
    (re.compile(r"Sanitizer: ([\w-]+)"), ""),
)
_BROKEN_HOST = (
    (
        re.compile(rb"LeakSanitizer has encountered a fatal error"),
        'Allow ptrace, or set env = { ASAN_OPTIONS = "detect_leaks=0" } under [lanes.sanitized].',
    ),
    (
        re.compile(rb"ReserveShadowMemoryRange failed|Shadow memory range interleaves"),
        "Lift any limit on virtual memory (ulimit -v), or lower the sysctl vm.mmap_rnd_bits to 28.",
    ),
)
_BAD_OPTIONS = re.compile(rb"(?:\w+Sanitizer: ERROR: |ERROR: Invalid value for \w+ option: ).*")
_OWN_FRAME = re.compile(r"_+(?:interceptor|asan|lsan|ubsan|sanitizer)_|.*/libsanitizer/")
_FRAME = re.compile(r"^ *#\d+ (?:0x[0-9a-f]+ +)?(?:in )?(.*?)(?: \(BuildId: \w+\))?$", re.MULTILINE)
_FRAMES = 5
_TEXT_BYTES = 16_000
_LINE_BYTES = 1 << 18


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

    def __init__(self, settings: LaneSettings, emulation: str, notify: Notify) -> None:
        self._audit = [compile_pattern(pattern.encode(), "audit") for pattern in listed(settings.audit)]
        self._chatter = [compile_pattern(pattern.encode(), "chatter") for pattern in listed(settings.chatter)]
        self._notify = notify
        self._obstacle = why_no_leak_detection(emulation)
        if self._obstacle:
            notify(f"Leaks are not detected: {self._obstacle}.")

    def options(self, folder: str, env: Mapping[str, str], declared: int | str | None) -> dict[str, str]:
        """The project's own options come after our defaults, but cannot keep a report from the log."""
        defaults = {"ASAN_OPTIONS": "detect_leaks=1", "UBSAN_OPTIONS": "print_stacktrace=1"}
        # Built beside ASan by gcc, UBSan reports to stderr all the same. Only its summary reaches the log.
        quote = '"' if "'" in folder else "'"
        fixed = f"log_path={quote}{folder}/{_LOG}{quote}:print_summary=1:color=never"
        if declared in _HANDLERS:  # the case is meant to die of it
            fixed += f":{_HANDLERS[declared]}=0"
        asked = _LEAKS_OPTION.findall(f"{env.get('ASAN_OPTIONS')}:{env.get('LSAN_OPTIONS')}")
        if self._obstacle:
            fixed += ":detect_leaks=0"
        elif asked and asked[-1] in ("0", "no", "false"):
            self._notify("Leaks are not detected where the project sets detect_leaks=0.")
        options = {
            name: ":".join(filter(None, (defaults.get(name), env.get(name), fixed))) for name in _VARIABLES
        }
        if sys.platform == "darwin":  # or malloc warns on stderr, with the pid, that ASan has taken its zone
            options["MallocNanoZone"] = env.get("MallocNanoZone", "0")
        return options

    def inspect_merged(self, seen: Observation, folder: str, expected: Observation | None) -> Observation:
        """For a run whose stderr went to its stdout."""

        def swapped(one: Observation) -> Observation:
            return replace(one, stdout=one.stderr, stderr=one.stdout)

        return swapped(self.inspect(swapped(seen), folder, expected and swapped(expected.raw or expected)))

    def inspect(self, seen: Observation, folder: str, expected: Observation | None) -> Observation:
        """Text that looks like a report is the program's own where `expected` has it too."""
        if seen.ending != SUCCESS and (refusal := _BAD_OPTIONS.match(seen.stderr.read(0, 1000))):
            said = refusal[0].decode(errors="replace")
            raise HarnessError(f"The sanitizer refused its options: {said}", "Correct them in `env`.")
        logged = _read_logs(folder)
        own = Counter(
            hash(line)
            for line in (_lines((expected.raw or expected).stderr) if expected else ())
            if _OPENING.search(line)
        )
        kept, pending, printed, audited = Output(), bytearray(), bytearray(), bytearray()
        inside = b""  # the first line of the report that is being read
        for line in _lines(seen.stderr):
            if inside and (b"==ERROR" in inside or _STACK.match(line)):
                _add(printed, line)
                inside = b"" if _CLOSING.search(line) else inside
                continue
            inside = b""
            if any(pattern.search(line) for pattern in self._audit):
                _add(audited, line)
            elif _is_report(line, own, logged=bool(logged)):
                _add(printed, inside := line)
                pending = pending.removesuffix(_RULE)
            elif not any(pattern.search(line) for pattern in self._chatter):
                pending += line
            if len(pending) > _LINE_BYTES:
                kept.append(bytes(pending))
                pending.clear()
        kept.append(bytes(pending))
        text = (printed + logged).replace(f"{folder}/".encode(errors="surrogateescape"), b"")
        sanitizer_report = _parse_report(text.decode(errors="replace"), audited.decode(errors="replace"))
        return replace(seen, stderr=kept, sanitizer_report=sanitizer_report)


def _is_report(line: bytes, own: Counter[int], *, logged: bool) -> bool:
    """A report is on stderr where its sanitizer ignores log_path, or its process has lost the options."""
    if not _OPENING.search(line):
        return False
    if own[hash(line)]:
        own[hash(line)] -= 1
        return False
    # Any language may say "runtime error", so that takes the log's word too.
    return logged if b": runtime error: " in line else bool(re.search(rb"==\d+==ERROR: ", line))


def _add(text: bytearray, line: bytes) -> None:
    text += line[: max(0, _TEXT_BYTES - len(text))]


def _lines(output: Output) -> Iterator[bytes]:
    """A very long line comes in pieces, so that memory stays flat."""
    start = 0
    while block := output.read(start, _LINE_BYTES):
        block = block[: block.rfind(b"\n") + 1] or block
        start += len(block)
        yield from io.BytesIO(block)


def _read_logs(folder: str) -> bytes:
    """The reports of every process. What comes before a log's first report is a warning."""
    text = bytearray()
    for path in sorted(Path(folder).glob(f"{_LOG}*")):
        with open(path, "rb") as stream:
            _read_log(iter(partial(stream.readline, _LINE_BYTES), b""), text)
    return bytes(text)


def _read_log(lines: Iterable[bytes], text: bytearray) -> None:
    reporting = False
    for line in lines:
        if reporting := reporting or bool(_OPENING.search(line)):
            _add(text, line)
        for pattern, remedy in _BROKEN_HOST:
            if not text and (match := pattern.search(line)):
                raise HarnessError(f"The sanitizer cannot work here: {match[0].decode()}.", remedy)


def _parse_report(text: str, audited: str) -> SanitizerReport | None:
    """The kind and the frames are those of the first report."""
    if not text:
        return (
            SanitizerReport(f"audit: {audited.splitlines()[0][:200]}", (), audited.strip())
            if audited
            else None
        )
    first = re.split(r"(?m)(?<=\n)(?=.*(?:==ERROR: |: runtime error: ))", text, maxsplit=1)[0]
    kinds = (name or match[1] for pattern, name in _KINDS if (match := pattern.search(first)))
    stack = first.partition(" #0 ")[2].partition("\n\n")[0]
    frames = [frame for frame in _FRAME.findall(f"#0 {stack}") if frame and not _OWN_FRAME.match(frame)]
    return SanitizerReport(next(kinds, "report"), tuple(frames[:_FRAMES]), (audited + text).strip())
