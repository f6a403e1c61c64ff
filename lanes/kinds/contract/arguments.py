"""Chooses the arguments of a contract's calls: from the function's own source, the boundaries, and chance."""

import json
import math
import re
import sys
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

import msgspec

from lanes.kinds.contract.shapes import Shape

# These are the spellings that most languages share. A wrong guess only costs one call.
_QUOTED = re.compile(r""""((?:[^"\\\n]|\\.){0,200})"|(?<!\w)'((?:[^'\\\n]|\\.){0,200})'""")
_NUMBER = re.compile(r"(?<![\w.])(?:0[xX][\da-fA-F_]+|0[bB][01_]+|\d[\d_]*(?:\.\d+)?(?:[eE][-+]?\d+)?)")
_PROPERTY = re.compile(r"(?:\.|->)([A-Za-z_]\w*)")
_STRINGS = ("", " ", "a", "0", "-1", "\n", "\"'\\", "é", "ß", "\U0001f600", "x" * 257)
_FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, 0.1, 2.0**31, 2.0**53, 1e21, 5e-324, sys.float_info.max)
_LETTERS = "abcxyzABC019 _-.,:é"


class Value(msgspec.Struct, frozen=True):
    """What a template gets. A list holds Values, and an object maps names to them."""

    type: str
    value: Any

    def plain(self) -> Any:
        if self.type == "list":
            return [item.plain() for item in self.value]
        if self.type == "object":
            return {name: item.plain() for name, item in self.value.items()}
        return self.value


class Constants(msgspec.Struct, frozen=True):
    numbers: tuple[int | float, ...]
    words: tuple[str, ...]  # string literals, then property names


def constants_in(text: str) -> Constants:
    quoted = [_unescaped(double or single) for double, single in _QUOTED.findall(text)]
    numbers = [_number(digits.replace("_", "")) for digits in _NUMBER.findall(text) if len(digits) < 100]
    numbers += [ord(word) for word in quoted if len(word) == 1]
    return Constants(tuple(dict.fromkeys(numbers)), tuple(dict.fromkeys(quoted + _PROPERTY.findall(text))))


def _number(digits: str) -> int | float:
    try:
        return int(digits, 0)
    except ValueError:
        return 0 if digits[-1] in "xXbB" else float(digits)


def _unescaped(literal: str) -> str:
    try:
        return str(json.loads(f'"{literal}"', strict=False)).encode(errors="replace").decode()
    except ValueError:
        return literal


class Arguments:
    """`own` are the constants of the function, and `shared` those of its whole file."""

    def __init__(self, own: Constants, shared: Constants, random: Random) -> None:
        self._own = own
        self._shared = shared
        self._random = random
        self._pools: dict[Shape, list[Value]] = {}

    def calls(self, parameters: Sequence[Shape], count: int) -> Iterator[list[Value]]:
        """Each parameter first sweeps its pool, the function's own constants first. Then they are mixed."""
        for number in range(count if parameters else 1):
            pools = map(self._pool, parameters)
            yield [
                pool[number] if number < min(len(pool), (count * 3 + 3) // 4) else self._draw(shape)
                for shape, pool in zip(parameters, pools, strict=True)
            ]

    def _pool(self, shape: Shape) -> list[Value]:
        if shape not in self._pools:
            own = self._literal(shape, self._own)
            others = [*self._near(shape), *self._boundaries(shape), *self._literal(shape, self._shared)]
            self._random.shuffle(own)
            self._random.shuffle(others)
            self._pools[shape] = list({repr(value): value for value in own + others}.values())
        return self._pools[shape]

    def _literal(self, shape: Shape, constants: Constants) -> list[Value]:
        match shape.kind:
            case "union":
                return [value for part in shape.parts for value in self._literal(part, constants)]
            case "list":
                return [Value("list", [item]) for item in self._literal(shape.parts[0], constants)]
            case "object":
                return [Value("object", {name: self._draw(shape.parts[0])}) for name in constants.words]
        return _fitting(shape, [*constants.numbers, *constants.words])

    def _near(self, shape: Shape) -> list[Value]:
        numbers = [near for one in self._own.numbers for near in (one - 1, one + 1, -one)]
        words = [near for one in self._own.words for near in (one[:-1], f"{one}x", one.swapcase())]
        return _fitting(shape, [*numbers, *words])

    def _boundaries(self, shape: Shape) -> list[Value]:
        low, high = shape.bounds
        match shape.kind:
            case "union":
                return [value for part in shape.parts for value in self._pool(part)]
            case "list":
                return [Value("list", []), Value("list", self._pool(shape.parts[0])[:8])]
            case "object":
                return [Value("object", {})]
            case "int":
                powers = [2**bits + step for bits in (7, 8, 15, 16, 31, 32, 53) for step in (-1, 0)]
                return _fitting(shape, [low, low + 1, -1, 0, 1, *powers, high - 1, high])
        return _fitting(shape, [*_FLOATS, math.inf, -math.inf, math.nan, *_STRINGS, True, False, None])

    def _draw(self, shape: Shape) -> Value:
        random = self._random
        if shape.kind == "union":
            return self._draw(random.choice(shape.parts))
        if shape.kind == "list":
            return Value("list", [self._draw(shape.parts[0]) for _ in range(random.randrange(5))])
        if shape.kind == "object":
            names = [name for name in self._own.words[:16] if random.random() < 0.5] + [self._word()]
            return Value("object", {name: self._draw(shape.parts[0]) for name in names})
        own, pool = self._literal(shape, self._own), self._pool(shape)
        number = random.uniform(-1, 1) * 2.0 ** random.randrange(-8, 40)
        blind = {"int": random.randint(*shape.bounds), "float": number, "string": self._word()}
        chance = [Value(shape.kind, blind[shape.kind])] if shape.kind in blind else pool
        return random.choice(random.choice([own or pool, pool, chance]))

    def _word(self) -> str:
        return "".join(self._random.choices(_LETTERS, k=self._random.randrange(1, 9)))


def _fitting(shape: Shape, values: Sequence[Any]) -> list[Value]:
    """Those that are of a simple type."""
    if shape.parts:
        return []
    exact = {"int": int, "float": float}.get(shape.kind)
    return [Value(shape.kind, exact(value) if exact else value) for value in values if shape.holds(value)]
