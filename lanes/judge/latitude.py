"""Recognizes the differences that languages leave to each implementation.

Whoever writes a test keeps these out of its output. A mutation does not, so they are no finding for a mutant.
"""

import math
import re
from itertools import zip_longest

from lanes.core.observation import Observation

_ERROR = re.compile(rb"(?i)error|exception|traceback")
# The start of a handler of errors: its line, and the next.
_HANDLER = re.compile(rb"\b(?:except|catch|rescue)\b.*\n?.*")
_FAILED_ASSERTION = re.compile(rb"(?im)^(?![ \t]).*assert")  # an indented line is a frame or quoted source
_ASSERTION_FRAME = re.compile(rb"(?i)\s+(?:\[C\]: in [a-z ]+'|at )[\w.]*assert")
_STRING = re.compile(rb"""(["'])(.{3,200}?)\1""")
_OUT_OF_MEMORY = re.compile(rb"(?i)out of memory|not enough memory|bad_alloc|alloc\w*.* fail|cannot allocate")
_ADDRESS = re.compile(rb"0x[0-9a-fA-F]{6,}|\bat [0-9a-f]{6,}|<[A-Za-z][^<>]*>|<[a-z]+ ")
_KIND_OF_OBJECT = re.compile(rb"\[object\b[^]]*\]")
_ITEM = re.compile(rb"[-+]?[\w.]+(?:(?<=\de)[-+]\d+)?")
_NUMBER = re.compile(rb"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_WORD = re.compile(rb"[A-Za-z]{3,}")
_LONG_FRACTION = re.compile(rb"[-+]?(?=[\d.]{15})\d+\.\d+(?:e[-+]?\d+)?")
# Of a fraction in a base above ten, where fewer digits hold a float.
_LATE_DIGITS = re.compile(rb"(?<=[0-9a-z]\.)(?=\d*[a-df-z])(?=[a-z]*\d)([0-9a-z]{8})[0-9a-z]+")
_LAST_COMMA = re.compile(rb"(?<=[^,]),(?=\))")
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5}))")
_NEGATIVE_NAN = re.compile(rb"(?i)-(?=nan\b)")
_PADDED_INTEGER = re.compile(rb"-?\d{16,}0")  # a large float, as some languages print it
# Values and types, which a program prints without spelling them.
VALUE_WORDS = frozenset(
    b"true false none null nil undefined nan inf infinity number string boolean object function table".split()
)
_ROUNDING = 1e-13  # the last of 14 digits


def first_wrong_line(expected: bytes, actual: bytes) -> int:
    """Its index. The outputs differ."""
    pairs = zip_longest(expected.split(b"\n"), actual.split(b"\n"))
    return next(index for index, (ours, theirs) in enumerate(pairs) if ours != theirs)


def line_of(output: bytes, index: int) -> bytes | None:
    lines = output.split(b"\n", index + 1)
    return lines[index] if index < len(lines) else None


def reports_error(seen: Observation) -> bool:
    """Whether it gave up in an orderly way, and said why."""
    has_failed = seen.ending.kind == "exit" and seen.ending.code != 0
    return has_failed and bool(seen.stderr.size or _ERROR.search(_tail(seen)))


def failed_assertion(seen: Observation, source: bytes) -> bool:
    """One with a message may not say that it is one. Then its innermost frame or that message tells."""
    said = seen.stderr.read(0, 4000) or _tail(seen)
    frames = [line for line in said.splitlines() if line[:1].isspace()]
    if _FAILED_ASSERTION.search(said) or (frames and _ASSERTION_FRAME.match(frames[0])):
        return True
    assertions = (line for line in source.splitlines() if b"assert" in line.lower())
    messages = tuple(b": " + text for line in assertions for _, text in _STRING.findall(line)[-1:])
    return any((b": " + line).endswith(messages) for line in said.splitlines() if not line[:1].isspace())


def ran_out_of_memory(seen: Observation) -> bool:
    return seen.ending.detail == "SIGKILL" or bool(_OUT_OF_MEMORY.search(seen.stderr.read(0, 4000)))


def _tail(seen: Observation) -> bytes:
    return seen.stdout.read(max(0, seen.stdout.size - 300))


def latitude(expected: bytes, actual: bytes, source: bytes, *, same_implementation: bool) -> str:
    """The cause of the first difference, if both outputs may be right. The rest may follow from it."""
    index = first_wrong_line(expected, actual)
    ours, theirs = line_of(expected, index) or b"", line_of(actual, index) or b""
    if _ADDRESS.search(ours) and _ADDRESS.search(theirs):
        return "how an object or an address is shown"
    if same_implementation:
        return ""
    if any(_ERROR.search(line) or _comes_from_handler(line, source) for line in (ours, theirs)):
        return "an error that the program caught"
    if _ADDRESS.search(ours) or _ADDRESS.search(theirs) or _has_own_words(ours, theirs, source):
        return "the implementation's own words"
    our_items, their_items = _ITEM.findall(ours), _ITEM.findall(theirs)
    if _is_reordered(our_items, their_items) or _is_reordered(_bare_lines(expected), _bare_lines(actual)):
        return "order"
    if _is_reordered(ours.split(b","), theirs.split(b",")) or _is_reordered_inside(ours, theirs):
        return "order"
    if _lacks_value(our_items, their_items, source):
        return "a value that the implementation lacks"
    return _other_spelling(ours, theirs) if ours != theirs else ""


def _other_spelling(ours: bytes, theirs: bytes) -> str:
    """What two lines differ in, if they show the same values."""
    if _are_same_characters(ours, theirs):
        return "how a character is encoded or escaped"
    if _as_shown_by_any(ours) == _as_shown_by_any(theirs):
        return "how an object or an address is shown"
    if _NEGATIVE_NAN.sub(b"", ours) == _NEGATIVE_NAN.sub(b"", theirs):
        return "the sign of a NaN"
    if _LATE_DIGITS.sub(rb"\1", ours) == _LATE_DIGITS.sub(rb"\1", theirs):
        return "rounding"
    if _NUMBER.split(ours) != _NUMBER.split(theirs):
        return ""
    return "rounding" if all(map(_is_close, _NUMBER.findall(ours), _NUMBER.findall(theirs))) else ""


def _as_shown_by_any(line: bytes) -> bytes:
    return _KIND_OF_OBJECT.sub(b"[object]", _LAST_COMMA.sub(b"", line))


def _are_same_characters(ours: bytes, theirs: bytes) -> bool:
    try:
        return _characters(ours) == _characters(theirs)
    except UnicodeDecodeError:
        return False


def _characters(line: bytes) -> str:
    """Of UTF-8, or of its variants with surrogates and a two-byte NUL. Escapes of ASCII stay as they are."""

    def unescaped(escape: re.Match[str]) -> str:
        character = chr(int("".join(escape.groups("")), 16))
        return escape[0] if character.isascii() else character

    text = _ESCAPE.sub(unescaped, line.replace(b"\xc0\x80", b"\0").decode(errors="surrogatepass"))
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _lacks_value(ours: list[bytes], theirs: list[bytes], source: bytes) -> bool:
    """That is how a missing feature shows where a program asks for it, or swallows the error."""
    pairs = (pair for pair in zip(ours, theirs, strict=False) if pair[0] != pair[1])
    expected, actual = next(pairs, (b"", b""))
    may_hide_error = expected in (b"function", b"object", b"table") or bool(_HANDLER.search(source))
    return actual in (b"undefined", b"nil") and may_hide_error


def _comes_from_handler(line: bytes, source: bytes) -> bool:
    spellings = [b'"%s"' % line, b"'%s'" % line, b"(%s)" % line] if line else []
    return any(text in handler for handler in _HANDLER.findall(source) for text in spellings)


def _has_own_words(ours: bytes, theirs: bytes, source: bytes) -> bool:
    """Whether a line has words that do not come from the program, as a message has."""
    spelled = source.lower()
    our_words, their_words = (
        {word for word in set(_WORD.findall(line[:2000].lower())) - VALUE_WORDS if word not in spelled}
        for line in (ours, theirs)
    )
    return our_words != their_words and max(len(our_words), len(their_words)) > 1


def _bare_lines(output: bytes) -> list[bytes]:
    """The last of a list's lines lacks the comma that the others have."""
    return [line.removesuffix(b",") for line in output.split(b"\n")]


def _is_reordered(ours: list[bytes], theirs: list[bytes]) -> bool:
    return ours != theirs and sorted(ours) == sorted(theirs)


def _is_reordered_inside(ours: bytes, theirs: bytes) -> bool:
    """Text that is joined to a list hides where its first or last item ends. Digits alone may be chance."""
    for step in (1, -1):
        lines = [ours[::step], theirs[::step]]
        shared = next((at for at, (one, other) in enumerate(zip(*lines, strict=False)) if one != other), 0)
        our_items, their_items = (_ITEM.findall(line[shared:][::step]) for line in lines)
        if _is_reordered(our_items, their_items) and any(map(_WORD.match, our_items)):
            return True
    return False


def _is_close(ours: bytes, theirs: bytes) -> bool:
    if ours == theirs:
        return True
    have_exponents = len(ours) == len(theirs) and b"e" in ours and b"e" in theirs
    are_padded = _PADDED_INTEGER.fullmatch(ours) and _PADDED_INTEGER.fullmatch(theirs)
    if (have_exponents or are_padded) and float(ours) == float(theirs):
        return True
    if not (_LONG_FRACTION.fullmatch(ours) or _LONG_FRACTION.fullmatch(theirs)):
        return False
    try:
        return math.isclose(float(ours), float(theirs), rel_tol=_ROUNDING)
    except ValueError:
        return False
