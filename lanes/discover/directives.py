"""Reads the `@directives` in the comment lines at the top of a case."""

import codecs
import difflib
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import msgspec

from lanes.config import placeholders
from lanes.config.patterns import Pattern, compile_pattern
from lanes.config.schema import MAX_SECONDS, Argv, DirectiveSettings, Environment
from lanes.errors import UsageError


class Directives(msgspec.Struct, frozen=True):
    exit: int | str | None = None  # a status, or a signal's name
    args: tuple[str, ...] = ()
    stdin: bytes = b""
    env: dict[str, str] = {}
    timeout: float | None = None
    stderr: Pattern[bytes] | None = None
    live: bool = False
    serial: bool = False
    requires: tuple[str, ...] = ()
    # What the project's own directives add.
    compiler: tuple[str, ...] = ()
    oracle: tuple[str, ...] = ()
    modes: tuple[str, ...] | None = None


NONE = Directives()

_FORMS = {
    "exit": "@exit: 3, or @exit: SIGABRT",
    "args": '@args: ["one", "two"]',
    "stdin": '@stdin: "a line\\n"',
    "env": "@env: NAME=value",
    "timeout": f"@timeout: SECONDS, above 0 and at most {MAX_SECONDS}",
    "stderr": "@stderr: REGEX",
    "live": "@live",
    "serial": "@serial",
    "requires": "@requires: tty, ipv6",
}
_SIGNALS = "ABRT ALRM BUS FPE HUP ILL INT KILL PIPE PROF QUIT SEGV SYS TERM TRAP USR1 USR2 VTALRM XCPU XFSZ"
_BLOCKS = {b"/*": b"*/", b"(*": b"*)", b"{-": b"-}", b"(;": b";)", b"<!--": b"-->"}
_LINE_COMMENT = re.compile(rb"(?://+|#+|--+|;+|%+)!?")
_TAG = re.compile(rb"[\s*]*@([A-Za-z][\w-]*)(\s*:)?\s*(.*)")


def read_directives(content: bytes, own: Mapping[str, DirectiveSettings], name: str) -> Directives:
    """`own` holds the project's directives, and `name` is how errors call the file."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and b"@\0" in content:
        raise UsageError(f"{name} is saved as UTF-16, which hides its directives.", "Save it as UTF-8.")
    if b"@" not in content:
        return NONE
    found: dict[str, Any] = {}
    for number, comment in _comments(content):
        if not (tag := _TAG.match(comment)):
            continue
        word, where = tag[1].decode(), f"{name}:{number}"
        if word in own:
            _add_own(found, own[word], _text(tag[3], where))
        elif word in _FORMS and (tag[2] or word != "requires"):  # without a colon, that one is JSDoc's
            _add(found, word, _text(tag[3], where), where)
        elif tag[2] or not tag[3]:
            _refuse_near_miss(word, [*_FORMS, *own], where)
    return Directives(**found) if found else NONE


def _comments(content: bytes) -> Iterator[tuple[int, bytes]]:
    closer = b""
    for number, raw in enumerate(content.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        line = raw.strip()
        if not closer and (opener := next(filter(line.startswith, _BLOCKS), None)):
            closer, line = _BLOCKS[opener], line[len(opener) :]
        if closer:
            line, closed, _ = line.partition(closer)
            closer = b"" if closed else closer
            yield number, line.strip()
        elif marker := _LINE_COMMENT.match(line):
            yield number, line[marker.end() :]
        elif line:
            return


def _text(value: bytes, where: str) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise UsageError(f"{where}: the directive is not UTF-8.", "Save the file as UTF-8.") from None


def _add(found: dict[str, Any], word: str, text: str, where: str) -> None:
    try:
        value = _value(word, text, where)
    except ValueError:
        raise UsageError(f"{where}: cannot read '@{word}: {text[:80]}'.", f"Write {_FORMS[word]}") from None
    if word == "env":
        value = found.get(word, {}) | value
    elif word == "requires":
        value = found.get(word, ()) + value
    elif word in found:
        raise UsageError(f"{where}: a second @{word}.", "Keep one of them.")
    found[word] = value


def _value(word: str, text: str, where: str) -> Any:
    match word:
        case "exit" if text.startswith("SIG") and text[3:] in _SIGNALS.split():
            return text
        case "exit" if -(1 << 31) <= (status := int(text, 0)) < 1 << 32:
            return status % (1 << 32)
        case "args":
            return msgspec.json.decode(text, type=Argv)
        case "stdin":
            return msgspec.json.decode(text, type=str).encode()
        case "env" if "=" in text:
            return msgspec.convert(dict([text.split("=", 1)]), Environment)
        case "timeout":
            return msgspec.convert(float(text), Annotated[float, msgspec.Meta(gt=0, le=MAX_SECONDS)])
        case "stderr" if text:
            return compile_pattern(text.encode(), f"{where}: @stderr")
        case "live" | "serial":
            return True
        case "requires" if text:
            return tuple(text.replace(",", " ").split())
    raise ValueError(text)


def _add_own(found: dict[str, Any], directive: DirectiveSettings, text: str) -> None:
    for role in ("compiler", "oracle"):
        found[role] = found.get(role, ()) + placeholders.expand(getattr(directive, role), {"value": text})
    if directive.modes is not None:
        found["modes"] = tuple(
            mode for mode in found.get("modes", directive.modes) if mode in directive.modes
        )


def _refuse_near_miss(word: str, known: list[str], where: str) -> None:
    lowered = word.lower()
    shuffled = [name for name in known if sorted(name.lower()) == sorted(lowered)]
    for name in shuffled or difflib.get_close_matches(lowered, known, n=1, cutoff=0.8):
        raise UsageError(
            f"{where}: unknown directive '@{word}'.",
            f"Did you mean '@{name}'? If it is another tool's, add [directives.{word}] to lanes.toml.",
        )
