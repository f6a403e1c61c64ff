"""Reads how a program ended from what its launcher printed: `launcher_crash` and `launcher_done`."""

import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from lanes.core.errors import HarnessError
from lanes.core.observation import Ending, Observation, Output
from lanes.core.patterns import Pattern
from lanes.runner.connection import Process

TAIL_BYTES = 1 << 16
_STREAMS = ("stderr", "stdout")
_STATUS = re.compile(rb"-?\d{1,10}")


def reported_fault(crash: Pattern[bytes] | None, seen: Observation, status: int) -> Ending | None:
    """A board has one console, so the report may be on either stream."""
    for output in (seen.stderr, seen.stdout):
        report = crash.search(output.read(max(0, output.size - TAIL_BYTES))) if crash else None
        if report:
            return Ending("exception", status, _text(report[report.lastindex or 0] or b""))
    return None


class _Line(NamedTuple):
    text: bytes  # less its LF or CRLF
    start: int
    end: int


class _LineReader:
    """Splits a stream into lines as it arrives. Of a very long line only the end is kept."""

    def __init__(self) -> None:
        self._size = 0
        self._partial = b""

    def feed(self, data: bytes) -> Iterator[_Line]:
        start = self._size - len(self._partial)
        self._size += len(data)
        *lines, rest = (self._partial + data).split(b"\n")
        self._partial = rest[-TAIL_BYTES:]
        for line in lines:
            end = start + len(line) + 1
            yield _Line(line.removesuffix(b"\r"), start, end)
            start = end


class DoneLine:
    """For an emulator that never exits. The first line that reports an end or a fault ends the program."""

    def __init__(self, done: Pattern[bytes], crash: Pattern[bytes] | None, chatter: Pattern[bytes] | None):
        self._done, self._crash, self._chatter = done, crash, chatter

    def watch(self, process: Process) -> None:
        threading.Thread(target=self._stop_at_the_end, args=(process,), daemon=True).start()

    def _stop_at_the_end(self, process: Process) -> None:
        readers = {name: _LineReader() for name in _STREAMS}
        with suppress(HarnessError):  # whoever waits for the process meets the same error
            for name, data in process.chunks():
                if any(map(self._is_last, readers[name].feed(data))):
                    process.stop()
                    return

    def _is_last(self, line: _Line) -> bool:
        return bool(self._done.search(line.text) or (self._crash and self._crash.search(line.text)))

    def interpret(self, seen: Observation) -> Observation | None:
        """None without such a line. What follows it is dropped, since chance decides how much arrived."""
        statuses, before_the_end = [], seen
        for name in _STREAMS:
            output: Output = getattr(seen, name)
            line = self._last_line(output, is_complete=seen.ending.kind == "exit")
            if line is None:
                continue
            before_the_end = replace(before_the_end, **{name: head(output, line.end)})
            done = self._done.search(line.text)
            statuses += [_status(done)] if done else []
            is_chatter = done and self._chatter and self._chatter.search(line.text)
            seen = replace(seen, **{name: head(output, line.start if is_chatter else line.end)})
        if fault := reported_fault(self._crash, before_the_end, 1):
            return replace(seen, ending=fault)
        return replace(seen, ending=Ending("exit", max(statuses))) if statuses else None

    def _last_line(self, output: Output, *, is_complete: bool) -> _Line | None:
        """Unless the output `is_complete`, a line with no newline may lack the end of its status."""
        reader = _LineReader()
        for piece in output.chunks():
            if line := next(filter(self._is_last, reader.feed(piece)), None):
                return line
        return next(filter(self._is_last, reader.feed(b"\n")), None) if is_complete else None


def _status(done: re.Match[bytes]) -> int:
    if not done.re.groups:
        return 0
    if done[1] is None:  # the line may well report a failure
        raise HarnessError(
            f"The group of `launcher_done` finds no status in the line {_text(done.string)!r}.",
            "Have that line hold a status for the group, or match a failure's line with `launcher_crash`.",
        )
    status = int(done[1]) if _STATUS.fullmatch(done[1]) else None
    if status is None or abs(status) >> 32:
        raise HarnessError(
            f"`launcher_done` takes {_text(done[1])!r} for a status, in the line {_text(done.string)!r}.",
            "Make its group match a decimal number of up to 32 bits.",
        )
    return status & 0xFFFFFFFF


def head(output: Output, size: int) -> Output:
    start = Output()
    for piece in output.chunks():
        start.append(piece[: max(0, size - start.size)])
    return start


def _text(words: bytes) -> str:
    return words.decode(errors="replace").strip()[:200]
