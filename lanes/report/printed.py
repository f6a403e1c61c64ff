"""What a program or a build printed, in lines that cannot steer a terminal."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lanes.core.disk import read_file
from lanes.core.terminal_text import printable
from lanes.core.verdicts import ORACLE_FAULTS
from lanes.report.model import Evidence, Result, Side, Stream

# A failed check is at the end of an output, but a panic's message stands before its stack trace.
_OUTPUT_LINES = (6, 12)
# A compiler's first error matters most, but a traceback ends with its cause.
_LOG_LINES = (12, 8)
_WIDTH = 200
_WHOLE_BYTES = 1 << 20


def printed(result: Result) -> Iterator[str]:
    """The log, then each output that neither the log nor the diff has shown."""
    evidence = result.evidence or Evidence()
    log = _lines(evidence.log)
    yield from _quoted(log, log, _LOG_LINES)
    logged = "\n".join(log)
    for name, stream in _streams(result.verdict, evidence):
        start, end = _ends(stream)
        if "\n".join(end).strip() not in logged:
            yield f"{name}:"
            yield from _quoted(start, end, _OUTPUT_LINES)


def printed_in_full(result: Result, folder: Path) -> Iterator[str]:
    """Each output of the binary, uncut if the run's folder has it and it is no flood."""
    for name, stream in _streams(result.verdict, result.evidence or Evidence()):
        start, end = _ends(stream)
        if start is not end and stream.file and stream.size <= _WHOLE_BYTES:
            with suppress(OSError):
                start = end = _lines(_decoded(read_file(folder / stream.file)))
        yield f"{name}:"
        if start is end:
            yield from (f"| {printable(line.expandtabs(4))}".rstrip() for line in start)
        else:
            yield from _quoted(start, end, (len(start), len(end)))
            yield from [printable(f"all of it: {folder / stream.file}")] if stream.file else []


def clipped(line: str, width: int) -> str:
    return printable(line if len(line) <= width else f"{line[: width // 2]} ... {line[-width // 2 :]}")


def _streams(verdict: str, evidence: Evidence) -> Iterator[tuple[str, Stream]]:
    role = "oracle" if verdict in ORACLE_FAULTS else "binary"
    side: Side = getattr(evidence, role) or Side()
    differs = evidence.difference.stream if evidence.difference else ""
    streams = {
        f"the {role}'s stdout": None if differs else side.stdout,
        f"the {role}'s stderr": None if differs == "stderr" or evidence.sanitizer else side.stderr,
        "the driver's stdout": None if differs else side.driver,
        "the driver's stderr": None if differs == "the driver's stderr" else side.driver_stderr,
    }
    return ((name, stream) for name, stream in streams.items() if stream and stream.head)


def _ends(stream: Stream) -> tuple[list[str], list[str]]:
    """The lines of its start and of its end. They are one list where the report has the whole output."""
    if len(stream.head) + len(stream.tail) >= stream.size:
        whole = _lines(_decoded(stream.head + stream.tail))
        return whole, whole
    start, end = _lines(_decoded(stream.head)), _lines(_decoded(stream.tail))
    # The lines at the gap are partial. The tail may be missing.
    return start[:-1] or start, end[1:] or end or [f"({stream.size} bytes in all)"]


def _quoted(start: list[str], end: list[str], most: tuple[int, int]) -> Iterator[str]:
    first, last = most
    if start is not end:
        shown = [start[:first], end[-last:]]
    else:
        shown = [start] if len(start) <= first + last + 1 else [start[:first], start[-last:]]
    for number, lines in enumerate(shown):
        yield from ["..."] if number else []
        yield from (f"| {clipped(line.expandtabs(4), _WIDTH)}".rstrip() for line in lines)


def _decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _lines(text: str) -> list[str]:
    text = text.replace("\r\n", "\n").rstrip("\n")
    return text.split("\n") if text else []
