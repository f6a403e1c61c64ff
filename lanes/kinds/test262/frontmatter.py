"""Reads the YAML between `/*---` and `---*/` in a test."""

import re
import textwrap
from functools import lru_cache
from typing import Literal

import msgspec
import yaml

from lanes.core.errors import UsageError
from lanes.core.saved_text import refuse_utf_16

Phase = Literal["parse", "resolution", "runtime"]

# Parsing every description would take most of discovery's time. The keys that matter, with the lines that
# belong to them, come in a few thousand combinations, and each is parsed once.
_ENTRY = re.compile(r"^(?:flags|features|includes|negative) *:.*\n(?:(?:[ \t#\]-].*)?\n)*", re.MULTILINE)
_FORM = "See INTERPRETING.md in the checkout for the format."


class Negative(msgspec.Struct, frozen=True):
    phase: Phase
    type: str


class FrontMatter(msgspec.Struct, frozen=True):
    flags: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    includes: tuple[str, ...] = ()
    negative: Negative | None = None

    @property
    def variants(self) -> tuple[str, ...]:
        for flag, variant in (
            ("module", "module"),
            ("raw", "raw"),
            ("onlyStrict", "strict"),
            ("noStrict", "sloppy"),
        ):
            if flag in self.flags:
                return (variant,)
        return ("sloppy", "strict")

    @property
    def fails_early(self) -> bool:
        """Whether none of it may be evaluated."""
        return bool(self.negative and self.negative.phase != "runtime")


def read_front_matter(content: bytes, name: str) -> FrontMatter:
    start = content.find(b"/*---")
    end = content.find(b"---*/", start + 5)
    refuse_utf_16(content, name, "front matter")
    if start < 0 or end < 0:
        raise UsageError(f"{name} has no front matter.", "Add it, or name the file *_FIXTURE.js.")
    text = content[start + 5 : end].decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    if text.lstrip("\n").startswith((" ", "\t")):
        text = _unindented(text)
    try:
        return _parse("".join(_ENTRY.findall(f"{text}\n")))
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError, ValueError) as error:
        problem = " ".join(str(error).split())
        raise UsageError(f"{name}: cannot read its front matter: {problem}.", _FORM) from None


def _unindented(text: str) -> str:
    """By the first key's indentation, which a comment or the end of the block need not share."""
    lines = [line for line in text.split("\n") if line.strip() and not line.lstrip().startswith("#")]
    return textwrap.dedent("\n".join(lines))


@lru_cache(maxsize=16384)
def _parse(entries: str) -> FrontMatter:
    found = yaml.load(entries, yaml.CSafeLoader) or {}
    return msgspec.convert(found, FrontMatter)
