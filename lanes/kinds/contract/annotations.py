"""Reads the `@contract` annotations of a source, and labels the calls that are made of them."""

import difflib
import json
import re

import msgspec

from lanes.core.errors import UsageError
from lanes.kinds.contract.arguments import Value
from lanes.kinds.contract.shapes import Shape, parse_signature

_TAGGED = re.compile(r"^[^\w\n]*@(\w+)(.*)", re.MULTILINE)
_CONTRACT = re.compile(r"\s+([^\s:()]+)\s*:(.*?)(?:\*[/)]|-->)?\s*")
_FORM = (
    "Write @contract NAME: (int, string) -> bool. "
    "The types are int, 0..255, float, bool, string, null, [T], {T} and A | B; a result may add | throws."
)


class Contract(msgspec.Struct, frozen=True):
    function: str
    text: str
    parameters: tuple[Shape, ...]
    result: Shape
    body: str  # from its annotation to the next


class Call(msgspec.Struct, frozen=True):
    contract: Contract
    arguments: list[Value]
    number: int

    @property
    def function(self) -> str:
        return self.contract.function

    @property
    def written(self) -> str:
        return f"{self.function}({', '.join(json.dumps(value.plain()) for value in self.arguments)})"

    @property
    def label(self) -> str:
        return f"{self.written} #{self.number}"


def read_contracts(source: str, name: str) -> list[Contract]:
    tags = [
        tag for tag in _TAGGED.finditer(source) if difflib.get_close_matches(tag[1], ["contract"], 1, 0.8)
    ]
    if not tags:
        raise UsageError(f"{name} has no contract.", _FORM)
    contracts = []
    for tag, end in zip(tags, [*(tag.start() for tag in tags[1:]), len(source)], strict=True):
        try:
            if tag[1] != "contract" or not (match := _CONTRACT.fullmatch(tag[2])):
                raise ValueError("it is not in the form of one")
            contracts.append(
                Contract(match[1], match[2].strip(), *parse_signature(match[2]), source[tag.end() : end])
            )
        except ValueError as error:
            line = source.count("\n", 0, tag.start()) + 1
            raise UsageError(f"{name}:{line}: cannot read the contract: {error}.", _FORM) from None
    return contracts


def call_numbers(program: bytes) -> set[int]:
    """Of the calls whose labels stand in a program."""
    return set(map(int, re.findall(rb"\) #(\d{1,9})", program)))
