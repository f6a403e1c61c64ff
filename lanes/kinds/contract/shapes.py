"""The types of a contract: how they are written, and which values they hold."""

import re
from typing import Any

import msgspec

_TOKEN = re.compile(r"-?\d+\s*\.\.\s*-?\d+|->|\w+|\S")
_INT = (-(2**31), 2**31 - 1)
_NAMES = ("float", "bool", "string", "null", "throws")
_CONTAINERS = {"[": ("list", "]"), "{": ("object", "}")}
_MAX_DEPTH = 4


class Shape(msgspec.Struct, frozen=True):
    """`parts` has the item of a `list` or an `object`, or the members of a `union`."""

    kind: str
    parts: tuple["Shape", ...] = ()
    bounds: tuple[int, int] = _INT

    def holds(self, value: Any) -> bool:
        """`value` is decoded JSON."""
        match self.kind:
            case "union":
                return any(part.holds(value) for part in self.parts)
            case "list":
                return isinstance(value, list) and all(map(self.parts[0].holds, value))
            case "object":
                return isinstance(value, dict) and all(map(self.parts[0].holds, value.values()))
            case "int":
                whole = type(value) is int or (type(value) is float and value.is_integer())
                return whole and self.bounds[0] <= value <= self.bounds[1]
        types = {"float": (int, float), "bool": (bool,), "string": (str,), "null": (type(None),)}
        return type(value) in types.get(self.kind, ())

    @property
    def throws(self) -> bool:
        return self.kind == "throws" or any(part.throws for part in self.parts)


def parse_signature(text: str) -> tuple[tuple[Shape, ...], Shape]:
    """The parameters and the result of `(int, string) -> bool`. Raises ValueError."""
    tokens = ["", *reversed(_TOKEN.findall(text))]
    _expect(tokens, "(")
    parameters = [] if tokens[-1] == ")" else _separated(tokens, ",", 0)
    _expect(tokens, ")")
    _expect(tokens, "->")
    result = _union(tokens, 0)
    _expect(tokens, "")
    if any(parameter.throws for parameter in parameters):
        raise ValueError("only a result can be 'throws'")
    return tuple(parameters), result


def _expect(tokens: list[str], wanted: str) -> None:
    if (found := tokens.pop()) != wanted:
        raise ValueError(f"expected {_shown(wanted)}, and found {_shown(found)}")


def _shown(token: str) -> str:
    return f"'{token[:40]}'" if token else "the end of the line"


def _separated(tokens: list[str], separator: str, depth: int) -> list[Shape]:
    read = _union if separator == "," else _single
    shapes = [read(tokens, depth)]
    while tokens[-1] == separator:
        tokens.pop()
        shapes.append(read(tokens, depth))
    return shapes


def _union(tokens: list[str], depth: int) -> Shape:
    members = _separated(tokens, "|", depth)
    return Shape("union", tuple(members)) if members[1:] else members[0]


def _single(tokens: list[str], depth: int) -> Shape:
    token = tokens.pop()
    if token in _CONTAINERS:
        if depth == _MAX_DEPTH:
            raise ValueError(f"types nest at most {_MAX_DEPTH} deep")
        kind, closer = _CONTAINERS[token]
        item = _union(tokens, depth + 1)
        _expect(tokens, closer)
        return Shape(kind, (item,))
    if ".." in token:
        low, high = map(int, token.split(".."))
        if low > high:
            raise ValueError(f"the range {token} is empty")
        return Shape("int", bounds=(low, high))
    if token not in ("int", *_NAMES):
        raise ValueError(f"expected a type, and found {_shown(token)}")
    return Shape(token)
