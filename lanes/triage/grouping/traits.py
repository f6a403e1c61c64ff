"""Finds by experiment what a reduced program's failure needs, and compares that with another's.

A word that can be renamed is the program's own, and one that can be deleted plays no part. The rest are its
marks: keywords, library names and operators. Those that few of the suite's tests have say most about the bug.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from string import ascii_letters

import msgspec

from lanes.discover.case import BaseSuite
from lanes.discover.suites import matching_files
from lanes.triage.grouping.parts import LAST_DIGITS
from lanes.triage.mutation.printing_line import PrintingLine, Run
from lanes.triage.tokens import tokens
from lanes.triage.trigger import Passes, Trigger, has_family, substituted, token_counts

# Whether a changed program still fails in the same way, given the name that has taken another's place.
StillFails = Callable[[bytes, Mapping[str, str]], bool]

_IN_STRING = "string "
_PUNCTUATION = {";", ",", ".", "prefix ;", "prefix ,", "prefix ."}
_NEW_NAME = "zq"
_MOST_TRIED, _MOST_INPUTS = 60, 6
_PLAIN_TEXT = re.compile(rb"[A-Za-z_]+|\d{1,15}")
_DIGITS = re.compile(rb"(?<=0x)[\da-f]+|\d+")
_CODE = re.compile(rb"\\(?:u([\da-fA-F]{4})|x([\da-fA-F]{2})|(0)(?!\d))")
_SIGNED_ARGUMENT = re.compile(rb"(?<=\()-[\d.]+(?=\))")
_OPENING_WORDS = 3
ODD_SPACE, NUMBER = "a space beyond ASCII", "a number by itself"
_SHORTEST_SIBLING, _MOST_ADDED = 5, 4
_LIST_OF_ONE = re.compile(rb"\[\s*([-+.\w]+)\s*\]")
_MOST_FILES, _MOST_BYTES = 500, 1 << 15  # of the suite, to learn what is common
# The largest shares of the suite's tests that may have a mark.
_UNCOMMON, _RARE = 0.5, 0.15
_QUOTED = re.compile(r"(?<!\w)['`‘]([^'`’]*)['`’]")
_LETTERS = re.compile(rb"\\.|([A-Za-z]+)", re.DOTALL)
_SHIFTED = bytes.maketrans(ascii_letters.encode(), b"bcdefghijklmnopqrstuvwxyzaBCDEFGHIJKLMNOPQRSTUVWXYZA")


class Traits(msgspec.Struct, frozen=True):
    verdict: str
    message: str  # the binary's or the compiler's, without the program's own names
    change: str  # to the output, if it gave no message
    marks: dict[str, float]  # each with the share of the suite's tests that have it
    is_generated: bool  # then there are no tests, and every share is 1
    inputs: tuple[str, ...] = ()  # the odd strings without which it passes, apart from digits, signs and case
    numbers: tuple[str, ...] = ()  # as inputs: the signed numbers with which it fails alike in quotes
    edit: str = ""  # the odd text that one side alone prints around the value

    @property
    def telling_words(self) -> list[str]:
        """The uncommon words among its marks, the rarest first."""
        words = (mark for mark, share in self.marks.items() if share <= _UNCOMMON and _is_word(mark))
        return sorted(words, key=self.marks.__getitem__)

    @property
    def needs(self) -> set[str]:
        """What any program with this bug is taken to have. Common marks may only serve to show it."""
        limit = _UNCOMMON if self.telling_words else 1
        return {mark for mark, share in self.marks.items() if share <= limit}

    @property
    def misread_text(self) -> str:
        """The odd input, if that alone does it. The fault then lies in reading that text, whoever asks."""
        is_one_text = len(self.inputs) == 1 and self.inputs != (NUMBER,)
        return self.inputs[0] if is_one_text and not self._needs_name else ""

    @property
    def _needs_name(self) -> bool:
        return any(not word.startswith(_IN_STRING) for word in self.telling_words)

    def reads(self, text: str) -> bool:
        return any(one and (text in one or one in text) for one in self.inputs) or text in self.numbers

    def contradicts(self, other: "Traits") -> bool:
        both_say_why = self.message and other.message
        return bool(both_say_why and self.message != other.message)

    def matches(self, other: "Traits") -> bool:
        if self.verdict != other.verdict:
            return False
        if self.contradicts(other):
            return self._is_variant_of(other) or other._is_variant_of(self)
        if self.message == other.message and _QUOTED.search(self.message):
            return True  # it names what is wrong
        are_inputs_telling = any(self.inputs) or self.change == other.change  # an empty string says little
        if self.inputs and self.inputs == other.inputs and are_inputs_telling:
            return True  # many operations read their text with one routine
        if self.edit and self.edit == other.edit:
            return True  # one routine shows the results of many operations
        if self.change and self.change == other.change and self._has_sibling_in(other):
            return True
        if self.is_generated and self.change:  # checksums share their words, whatever the bug
            return self.marks == other.marks and self.change == other.change
        if self._has_more_text_than(other) or other._has_more_text_than(self):
            return True
        return self._explains(other) or other._explains(self) or (self._meets(other) and other._meets(self))

    def is_surely(self, other: "Traits") -> bool:
        """Whether both need the same and fail alike, and that is more than printing a wrong value."""
        is_telling = len(self.marks) > 1 and min(self.marks.values()) <= _UNCOMMON
        return self == other and (is_telling or bool(_QUOTED.search(self.message)))

    def _has_more_text_than(self, other: "Traits") -> bool:
        """Whether it needs the same uncommon names as the other, and at most words in strings besides."""
        more = self.marks.keys() - other.marks.keys()
        return (
            other._needs_name
            and other.marks.keys() <= self.marks.keys()
            and all(one.startswith(_IN_STRING) for one in more)
        )

    def _is_variant_of(self, other: "Traits") -> bool:
        """A parser words its complaint about one construct by where that stands."""
        ours, theirs = (re.findall(r"[^\W\d_]+", one.message)[:_OPENING_WORDS] for one in (self, other))
        names_cause = _QUOTED.search(self.message) or _QUOTED.search(other.message)
        return (
            ours == theirs
            and not names_cause
            and bool(other.telling_words)
            and other.needs <= self.marks.keys()
        )

    def _explains(self, other: "Traits") -> bool:
        """What kills one program may be caught by another, and then shows as wrong output."""
        fails_alike = (self.message, self.change) == (other.message, other.change)
        may_be_caught = bool(self.message and self.telling_words)
        if self._is_vague and (other.telling_words or self._operators != other._operators):
            return False
        has_needs = self.needs <= other.marks.keys() if self.marks else not other.marks
        return (fails_alike or may_be_caught) and has_needs

    @property
    def _is_vague(self) -> bool:
        """Whether it is, say, just a wrong number from the function that prints, which would explain any."""
        has_rare_mark = min(self.marks.values(), default=1) <= _RARE
        is_number_format = self.change == LAST_DIGITS or "." in self.change
        return not (self.is_generated or self.telling_words or has_rare_mark or is_number_format)

    @property
    def _operators(self) -> set[str]:
        return {mark for mark in self.marks if not _is_word(mark)}

    @property
    def _rarest_words(self) -> list[str]:
        limit = min(_RARE, 2 * min(self.marks.values(), default=0))
        return [word for word in self.telling_words if self.marks[word] <= limit]

    def _meets(self, other: "Traits") -> bool:
        return any(word in other.marks for word in self._rarest_words)

    def _has_sibling_in(self, other: "Traits") -> bool:
        return any(
            _are_siblings(ours, theirs) for ours in self._rarest_words for theirs in other._rarest_words
        )


def _are_siblings(one: str, other: str) -> bool:
    """Whether a name is the other with a few letters before one of its words, as `lstrip` is."""
    short, long = sorted((one, other), key=len)
    added = len(long) - len(short)
    if len(short) < _SHORTEST_SIBLING or not 0 < added <= _MOST_ADDED or long.startswith(_IN_STRING):
        return False
    starts = (match.start() for match in re.finditer(r"^|(?<=[a-z])[A-Z]|(?<=_)[a-z]", short))
    return any((long[:at] + long[at + added :]).lower() == short.lower() for at in starts)


def _is_word(mark: str) -> bool:
    return bool(re.fullmatch(r"[\w$\x80-\xff]+", mark.removeprefix(_IN_STRING)))


def spelled(mark: str) -> str:
    return mark.rpartition(" ")[2].encode("latin-1").decode(errors="replace")


def possible_marks(text: bytes) -> set[str]:
    found = set(token_counts(text)) - _PUNCTUATION
    for token in tokens(text):
        if token.kind == "string":
            found |= {_IN_STRING + word.decode() for word in _LETTERS.findall(token.text) if word}
    return found


@cache
def shares_in(suite: BaseSuite) -> Mapping[str, float]:
    """For each possible mark, the share of the suite's tests that have it."""
    paths = sorted(path for _, path in matching_files(suite)) if suite.settings.files else []
    paths = paths[:: len(paths) // _MOST_FILES + 1]
    counts: Counter[str] = Counter()
    for path in paths:
        with suppress(OSError), open(path, "rb") as stream:
            counts.update(possible_marks(stream.read(_MOST_BYTES)))
    return {mark: count / len(paths) for mark, count in counts.items()}


def find_marks(text: bytes, trigger: Trigger, still_fails: StillFails) -> set[str]:
    """Past the first tokens of a long program, each is taken for a mark."""
    keys = [key for key in token_counts(text) if key not in _PUNCTUATION]
    marks = set(keys[_MOST_TRIED:])
    for key in keys[:_MOST_TRIED]:
        if has_family(key) and key not in trigger:
            continue
        if _is_word(key) and any(still_fails(one, {_NEW_NAME: spelled(key)}) for one in _renamed(text, key)):
            continue
        if still_fails(without := substituted(text, {key: " "}), {}):
            text = without
        else:
            marks.add(key)
    in_strings = sorted(mark for mark in possible_marks(text) if mark.startswith(_IN_STRING))
    if in_strings and not still_fails(_shifted(text, in_strings), {}):
        marks |= {mark for mark in in_strings[:_MOST_TRIED] if not still_fails(_shifted(text, [mark]), {})}
    return marks


def find_inputs(text: bytes, passes: Passes) -> tuple[str, ...]:
    """Plain words and numbers are left out, as a reduction leaves them in programs of any bug."""
    found = set()
    strings = [one for one in tokens(text) if one.kind == "string"]
    for string in strings[:_MOST_INPUTS]:
        quote, inside = string.text[:1], string.text[1:-1]
        plain = text[: string.start] + quote + b"1" + quote + text[string.end :]
        if not _PLAIN_TEXT.fullmatch(inside) and passes(plain):
            found.add(_as_input(inside))
    return tuple(sorted(found))


def numbers_read_as_text(text: bytes, still_fails: StillFails) -> tuple[str, ...]:
    """A function that takes text may have been given a number, as in `parseFloat(-1)`."""
    matches = list(_SIGNED_ARGUMENT.finditer(text))[:_MOST_INPUTS]
    quoted = ((one[0], b'%s"%s"%s' % (text[: one.start()], one[0], text[one.end() :])) for one in matches)
    return tuple(sorted({_as_input(number) for number, changed in quoted if still_fails(changed, {})}))


def _as_input(text: bytes) -> str:
    """Alike for any sign, case and way to escape a character. Digits are only few or many."""
    coded = _CODE.sub(lambda code: chr(int(b"".join(code.groups(b"")), 16)).encode(errors="replace"), text)
    plain = _DIGITS.sub(lambda digits: b"9" if digits[0][15:] else b"0", coded.lower())
    return plain.replace(b"+", b"-").decode("latin-1")


def prints_only_a_number(text: bytes) -> bool:
    """An implementation has one routine that reads numbers, and one that shows them."""
    line = PrintingLine.of(text)
    return bool(line and [one.kind for one in line.inside if one.text != b"-"] == ["number"])


def needs_odd_space(text: bytes, run: Run, passes: Passes) -> bool:
    """However it is written. An implementation has one list of such spaces, for all that skips them."""
    line = PrintingLine.of(text)
    if not line:
        return False
    ends = [at for at, token in enumerate(line.inside) if token.kind == "string" or token.text == b")"]
    for at in ends[:_MOST_INPUTS]:
        start, end = line.operand_start(at), line.inside[at].end
        ours, theirs = run(line.printing(text[start:end]))
        value = ours.rstrip(b"\r\n").decode(errors="replace")
        is_odd_space = ours == theirs and value.isspace() and not value.isascii()
        if is_odd_space and passes(text[:start] + b'" "' + text[end:]):
            return True
    return False


def with_lists_as_text(text: bytes, still_fails: StillFails) -> bytes:
    """A list that fails as the text of its one item does is only another way to write that text."""
    for match in reversed(list(_LIST_OF_ONE.finditer(text))[:_MOST_INPUTS]):
        changed = b'%s"%s"%s' % (text[: match.start()], match[1], text[match.end() :])
        if not _PLAIN_TEXT.fullmatch(match[1]) and still_fails(changed, {}):
            text = changed
    return text


def _renamed(text: bytes, word: str) -> list[bytes]:
    """A string may name it too."""
    everywhere = re.sub(rb"\b%s\b" % re.escape(word.encode("latin-1")), _NEW_NAME.encode(), text)
    both = dict.fromkeys([substituted(text, {word: _NEW_NAME}), everywhere])
    return [one for one in both if one != text]


def _shifted(text: bytes, marks: list[str]) -> bytes:
    """With the next letters of the alphabet in these words of its strings."""
    words = {spelled(mark).encode() for mark in marks}
    changed = bytearray(text)
    for token in (one for one in tokens(text) if one.kind == "string"):
        changed[token.start : token.end] = _LETTERS.sub(
            lambda match: match[0].translate(_SHIFTED) if match[1] in words else match[0], token.text
        )
    return bytes(changed)


def general_message(message: str, marks: set[str]) -> str:
    """Without what it quotes of the program's own names and data."""
    kept = set(map(spelled, marks))
    return _QUOTED.sub(lambda quoted: quoted[0] if quoted[1] in kept else "_", message)


def without_lines_that_have(text: bytes, marks: set[str]) -> bytes:
    return b"".join(line for line in text.splitlines(keepends=True) if not marks <= possible_marks(line))
