"""Shows users' text and bytes so that nothing is invisible and nothing steers a terminal."""

import errno
import io
import itertools
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from lanes.core.disk import NotAFileError
from lanes.core.errors import CrosslaneError, Status, UsageError
from lanes.core.passwords import without_passwords

Notify = Callable[[str], None]

_DIFF_LINES = 200
_NAMED = {"\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\"}
# GitHub Actions obeys a line that starts with :: after any white space, and ##[ anywhere in a line.
_WORKFLOW_COMMAND = re.compile(r"(?<![^\r\n])[^\S\r\n]*::|##\[")


def _escape(letter: str) -> str:
    code = ord(letter)
    if 0xDC80 <= code <= 0xDCFF:  # a byte that is not UTF-8
        return f"\\x{code - 0xDC00:02x}"
    return _NAMED.get(letter) or (f"\\x{code:02x}" if code < 0x80 else f"\\u{{{code:x}}}")


def printable(text: str) -> str:
    """Text that cannot steer a terminal. Line ends stay."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() or letter == "\n" else _escape(letter) for letter in text)


def visible(data: bytes) -> str:
    """Bytes on one line, such that different bytes never look alike."""
    text = data.decode(errors="surrogateescape")
    return "".join(letter if letter.isprintable() and letter != "\\" else _escape(letter) for letter in text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def shell_line(argv: Iterable[str], variables: Mapping[str, str] | None = None) -> str:
    """As it is typed, but for passwords. `&&` stands between commands, and each gets the variables."""
    prefix = "".join(
        f"{name}={shlex.quote(without_passwords(value))} " for name, value in (variables or {}).items()
    )
    commands = (words for is_joint, words in itertools.groupby(argv, "&&".__eq__) if not is_joint)
    return " && ".join(prefix + shlex.join(map(without_passwords, words)) for words in commands)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or f'{noun}s'}"


def some(names: Iterable[str], count: int | None = None, most: int = 3) -> str:
    """The first few names, and how many more there are of `count`."""
    count = len(names := list(names)) if count is None else count
    return ", ".join(itertools.islice(names, most)) + (f" and {count - most} more" if count > most else "")


def changed_lines(before: bytes, after: bytes) -> Iterator[str]:
    """A diff of the lines from the first that changed. Matching is slow on long texts, so it has a limit."""
    from difflib import unified_diff

    ours, theirs = before.splitlines(keepends=True), after.splitlines(keepends=True)
    same = next((at for at, line in enumerate(ours) if theirs[at : at + 1] != [line]), len(ours))
    start = max(0, same - 1)
    shown = ([visible(line) for line in lines[start : start + _DIFF_LINES]] for lines in (ours, theirs))
    yield from (
        line[:300] for line in list(unified_diff(next(shown), next(shown), n=1))[3:] if line[:2] != "@@"
    )
    if max(len(ours), len(theirs)) > start + _DIFF_LINES:
        yield f"(nothing is shown past line {start + _DIFF_LINES})"


def under_github_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def without_workflow_commands(text: str) -> str:
    return _WORKFLOW_COMMAND.sub(lambda mark: mark[0][:-1] + _escape(mark[0][-1]), text)


class _Sink(io.FileIO):
    """Drops what is written once the reader has gone: a closed pipe, or a terminal that hung up."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._was_terminal = self.isatty()

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno != errno.EPIPE and (error.errno != errno.EIO or not self._was_terminal):
                raise
            return len(data)


class _Text(io.TextIOWrapper):
    """Any text may quote a program, which must not give orders to the CI service that reads it."""

    def write(self, text: str, /) -> int:
        super().write(without_workflow_commands(text) if under_github_actions() else text)
        return len(text)


class _Messages(_Text):
    """Stderr, where tracebacks and the logs of libraries go too. A program's bytes go to its `buffer`."""

    def write(self, text: str, /) -> int:
        super().write(without_passwords(text))
        return len(text)


def outlive_readers() -> None:
    """After `| head` has had its lines, a task still ends its work and exits with its own status."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper) and stream is getattr(sys, f"__{name}__"):
            stream.flush()
            by_line = stream.line_buffering or stream.write_through
            sink = io.BufferedWriter(_Sink(stream.fileno()))
            wrapper = _Messages if name == "stderr" else _Text
            setattr(sys, name, wrapper(sink, stream.encoding, "backslashreplace", line_buffering=by_line))


def say(text: str) -> None:
    say_verbatim(without_passwords(text))


def say_verbatim(text: str) -> None:
    """For what a program wrote, where a mask could hide the very difference."""
    print(printable(text), flush=True)


def progress(text: str) -> None:
    """To stderr, so that stdout suits a pipe."""
    print(printable(without_passwords(text)), file=sys.stderr, flush=True)


def complain(error: CrosslaneError | OSError) -> Status:
    if isinstance(error, NotAFileError):
        error = UsageError(
            f"{error.filename} is not a regular file.",
            "A FIFO, a socket or a device cannot be used here. Remove it, or leave it out of the glob.",
        )
    progress(f"error: {error}")
    return error.status if isinstance(error, CrosslaneError) else Status.BROKEN
