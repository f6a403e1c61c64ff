"""Reads which images a Dockerfile starts from, and writes it again with others in their place."""

import re
from collections.abc import Iterator, Mapping

import msgspec

STAND_IN_LABEL = "crosslane.stand-in"  # on an image: the system that it only stands in for

_ESCAPE = re.compile(r"(?i)\A(?:#\s*\w+\s*=.*\n)*?#\s*escape\s*=\s*([`\\])")
_FROM = re.compile(
    r"(?i)FROM\s+(?:--platform=(?P<platform>\S+)\s+)?(?P<image>\S+)(?:\s+AS\s+(?P<stage>\S+))?"
)
_COPY = re.compile(r"(?i)COPY\s+(?:--\S+\s+)*?--from=(?P<image>\S+)\s.*")
_ARGUMENT = re.compile(r"""(\w+)=("[^"]*"|'[^']*'|\S*)""")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::([-+])([^${}]*))?\})")


class Source(msgspec.Struct, frozen=True):
    """An image that a FROM or a COPY --from names."""

    image: str
    platform: str = ""  # where the instruction has its own


class _Instruction(msgspec.Struct, frozen=True):
    text: str  # on one line
    lines: range

    @property
    def keyword(self) -> str:
        return self.text.split()[0].upper()


class _Mention(msgspec.Struct, frozen=True):
    source: Source
    instruction: _Instruction
    span: tuple[int, int]


class Dockerfile:
    """Whatever this does not understand stays as it is, for the engine to build or to refuse."""

    def __init__(self, text: str) -> None:
        text = text.replace("\r\n", "\n")
        escape = _ESCAPE.match(text)
        self._lines = text.split("\n")
        self._instructions = list(_instructions(self._lines, escape[1] if escape else "\\"))
        self._mentions = list(_mentions(self._instructions))

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(mention.source for mention in self._mentions))

    @property
    def adds_nothing(self) -> bool:
        """Whether a program would see no difference between its image and its one base."""
        steps = [
            one.keyword
            for one in self._instructions
            if one.keyword not in ("ARG", "LABEL") or STAND_IN_LABEL in one.text
        ]
        return steps == ["FROM"] and len(self._mentions) == 1

    def with_images(self, images: Mapping[Source, str]) -> str:
        """Line numbers stay the same, since the engine's errors give them."""
        lines = self._lines.copy()
        for mention in self._mentions:
            text, place, (start, end) = mention.instruction.text, mention.instruction.lines, mention.span
            changed = text[:start] + images[mention.source] + text[end:]
            lines[place.start : place.stop] = [changed] + [""] * (len(place) - 1)
        return "\n".join(lines)


def _instructions(lines: list[str], escape: str) -> Iterator[_Instruction]:
    pieces: list[str] = []
    first = 0
    for number, line in enumerate(lines):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        first = first if pieces else number
        pieces.append(line.rstrip().removesuffix(escape))
        if not line.rstrip().endswith(escape):
            yield _Instruction("".join(pieces).strip(), range(first, number + 1))
            pieces = []
    if text := "".join(pieces).strip():
        yield _Instruction(text, range(first, len(lines)))


def _mentions(instructions: list[_Instruction]) -> Iterator[_Mention]:
    arguments: dict[str, str] = {}  # only those before the first FROM apply to a FROM
    stages, in_stage = {"scratch"}, False
    for instruction in instructions:
        if instruction.keyword == "ARG" and not in_stage:
            for name, value in _ARGUMENT.findall(instruction.text):
                arguments[name] = _expand(value, arguments)
        elif found := _FROM.fullmatch(instruction.text):
            source = Source(_expand(found["image"], arguments), _expand(found["platform"] or "", arguments))
            if (
                source.image
                and source.image.lower() not in stages
                and "$" not in source.image + source.platform
            ):
                yield _Mention(source, instruction, found.span("image"))
            stages.add((found["stage"] or "scratch").lower())
            in_stage = True
        elif found := _COPY.fullmatch(instruction.text):
            image = found["image"].strip("\"'")
            if image.lower() not in stages and not image.isdecimal() and "$" not in image:
                yield _Mention(Source(image), instruction, found.span("image"))


def _expand(word: str, arguments: Mapping[str, str]) -> str:
    """A variable with no default stays, since some builders define their own, such as TARGETARCH."""

    def value(found: re.Match[str]) -> str:
        name, operator, alternative = found[1] or found[2], found[3], found[4]
        if operator == "-":
            return arguments.get(name) or alternative
        if operator == "+":
            return alternative if arguments.get(name) else ""
        return arguments.get(name, found[0])

    return _VARIABLE.sub(value, re.sub("[\"']", "", word))
