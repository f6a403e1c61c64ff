"""The mutations. Apart from boundary values, each uses only what the program or its donors have."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from random import Random

from lanes.triage.mutation.literals import other_number, other_string
from lanes.triage.mutation.parts import Parts
from lanes.triage.passes.edits import Splice, apply
from lanes.triage.passes.tree import Range

_OPERATOR_KINDS = (
    b"+ - * / % ** & | ^ << >> >>>".split(),
    b"< <= > >= == != === !==".split(),
    b"+= -= *= /= %= **= &= |= ^= <<= >>= >>>=".split(),
    b"&& || ??".split(),
    b"and or".split(),
    b"++ --".split(),
)
_TRIES = 12
_LONGEST_LENT = 150  # tokens
_MOST_COPIES = 4


class Mutator:
    """Makes mutants of one program. The same state of `random` gives the same ones."""

    def __init__(self, random: Random, program: Parts, donors: Sequence[Parts]) -> None:
        self._random, self._program, self._tree = random, program, program.tree
        self._sources = [program, *donors]
        self._seen = {
            kind: list(dict.fromkeys(word for source in self._sources for word in source.spellings(kind)))
            for kind in ("number", "string", "operator")
        }

    def mutant(self, mutations: Sequence[str]) -> bytes:
        """With each of these `MUTATIONS` that finds something to change that the others leave alone."""
        program, splices = self._program, list[Splice]()
        for mutation in mutations if program.statements else ():
            _, change = MUTATIONS[mutation]
            tries = (change(self, self._random.choice(program.statements)) for _ in range(_TRIES))
            splices += next((new for new in tries if new and not _overlap(new, splices)), [])
        return apply(program.text, splices)

    def _token_in(self, tokens: Sequence[int], statement: Range) -> int | None:
        inside = tokens[bisect_left(tokens, statement[0]) : bisect_left(tokens, statement[1])]
        return self._random.choice(inside) if inside else None

    def _expression_in(self, statement: Range) -> Range | None:
        low, high = statement
        inside = [one for one in self._program.expressions if low <= one[0] and one[1] <= high]
        return self._random.choice(inside) if inside else None

    def swap_number(self, statement: Range) -> list[Splice]:
        at = self._token_in(self._program.of_kind("number"), statement)
        if at is None:
            return []
        number = other_number(self._random, self._tree.word(at), self._seen["number"])
        may_negate = b"-" in self._seen["operator"] and self._tree.word(at - 1) not in (b"-", b"+")
        sign = b"-" if may_negate and self._random.random() < 0.25 else b""
        return [self._tree.replace(at, at + 1, sign + number)]

    def swap_string(self, statement: Range) -> list[Splice]:
        at = self._token_in(self._program.of_kind("string"), statement)
        if at is None:
            return []
        string = other_string(self._random, self._tree.word(at), self._seen["string"])
        return [self._tree.replace(at, at + 1, string)]

    def swap_operator(self, statement: Range) -> list[Splice]:
        at = self._token_in(self._program.of_kind("operator"), statement)
        if at is None:
            return []
        kind = next((kind for kind in _OPERATOR_KINDS if self._tree.word(at) in kind), [])
        others = [operator for operator in kind if operator in self._seen["operator"]]
        return [self._tree.replace(at, at + 1, self._random.choice(others))] if others else []

    def swap_name(self, statement: Range) -> list[Splice]:
        program = self._program
        at = self._token_in(program.used_names, statement)
        if at is None:
            return []
        source = self._random.choice(self._sources)
        names = source.names.get(program.surroundings(at), [])
        if source is not program:
            names = [name for name in names if name not in source.own_names]
        return [self._tree.replace(at, at + 1, self._random.choice(names))] if names else []

    def splice_expression(self, statement: Range) -> list[Splice]:
        old, source = self._expression_in(statement), self._random.choice(self._sources)
        if not (old and source.expressions):
            return []
        new = self._random.choice(source.expressions)
        return [self._tree.replace(*old, source.tree.source(*new))] if self._has(source, new, old) else []

    def wrap_expression(self, statement: Range) -> list[Splice]:
        old, source = self._expression_in(statement), self._random.choice(self._sources)
        if not (old and source.holes):
            return []
        outer, hole = self._random.choice(source.holes)
        if not all(self._has(source, part, old) for part in ((outer[0], hole[0]), (hole[1], outer[1]))):
            return []
        text = self._tree.source(*old)
        is_element = source.tree.word(hole[0] - 1) in (b"(", b"[", b",") and not source.is_member(hole[1] + 1)
        inner = text if is_element or old[1] - old[0] == 1 else b"(%s)" % text
        return [self._tree.replace(*old, _with_splices(source, outer, [source.tree.replace(*hole, inner)]))]

    def change_list(self, statement: Range) -> list[Splice]:
        """Drops an argument or an element, adds one, or exchanges two."""
        tree, (low, high) = self._tree, statement
        lists = [one for one in self._program.lists if low <= one[0][0] < high]
        if not lists:
            return []
        elements = self._random.choice(lists)
        index, other = self._random.randrange(len(elements)), self._random.choice(elements)
        one, added = elements[index], self._random.choice([tree.source(*other), *self._seen["number"][:3]])
        return self._random.choice(
            (
                [tree.cut_elements(elements, index, index)],
                [tree.replace(*one, b"%s, %s" % (tree.source(*one), added))],
                self._exchanged(one, other),
            )
        )

    def repeat_statement(self, statement: Range) -> list[Splice]:
        """The copies differ a little, so one run tries several things. The original still does its work."""
        if statement[1] - statement[0] > _LONGEST_LENT:
            return []
        copies = []
        for _ in range(self._random.randint(1, _MOST_COPIES)):
            _, change = MUTATIONS[self._random.choice(_WITHIN_A_STATEMENT)]
            copies.append(_with_splices(self._program, statement, change(self, statement)))
        return [self._after(statement, list(dict.fromkeys(copies)))]

    def splice_statement(self, statement: Range) -> list[Splice]:
        source = self._random.choice(self._sources)
        if not source.blocks:
            return []
        block = self._random.choice(source.blocks)
        first = self._random.randrange(len(block))
        lent = block[first][0], self._random.choice(block[first : first + 3])[1]
        if lent[1] - lent[0] > _LONGEST_LENT or not self._has(source, lent, statement):
            return []
        if self._program.indent(statement[0]) and source.defines_function(*lent):
            return []
        text = _moved(source.tree.source(*lent), source.indent(lent[0]), self._program.indent(statement[0]))
        return [self._after(statement, [text])]

    def wrap_statement(self, statement: Range) -> list[Splice]:
        source = self._random.choice(self._sources)
        if not source.frames or self._program.defines_function(*statement):
            return []
        outer, body = self._random.choice(source.frames)
        if not all(self._has(source, part, statement) for part in ((outer[0], body[0]), (body[1], outer[1]))):
            return []
        indent = self._program.indent(statement[0])
        inner = _moved(self._tree.source(*statement), indent, source.indent(body[0]))
        wrapped = _with_splices(source, outer, [source.tree.replace(*body, inner)])
        return [self._tree.replace(*statement, _moved(wrapped, source.indent(outer[0]), indent))]

    def reorder_statements(self, statement: Range) -> list[Splice]:
        block = next(block for block in self._program.blocks if statement in block)
        index = block.index(statement)
        return self._exchanged(statement, self._random.choice(block[max(0, index - 2) : index + 3]))

    def drop_statement(self, statement: Range) -> list[Splice]:
        return [self._tree.cut(*statement)]

    def _exchanged(self, one: Range, other: Range) -> list[Splice]:
        tree = self._tree
        if one == other:
            return []
        return [tree.replace(*one, tree.source(*other)), tree.replace(*other, tree.source(*one))]

    def _has(self, source: Parts, lent: Range, place: Range) -> bool:
        """Whether the names that the lent tokens need have appeared by that place in the program."""
        needed = source.needs(*lent)
        return not needed or needed <= self._program.own_names & set(map(self._tree.word, range(place[1])))

    def _after(self, statement: Range, statements: Sequence[bytes]) -> Splice:
        end, indent = self._tree.tokens[statement[1] - 1].end, self._program.indent(statement[0])
        return Splice(end, end, b"".join(b"\n" + indent + one for one in statements))


def _overlap(new: Sequence[Splice], old: Sequence[Splice]) -> bool:
    return any(one.start <= other.end and other.start <= one.end for one in new for other in old)


def _with_splices(source: Parts, part: Range, splices: Sequence[Splice]) -> bytes:
    """The text of that part, after splices that lie in it."""
    start, end, _ = source.tree.replace(*part)
    moved = (Splice(max(0, one.start - start), one.end - start, one.text) for one in splices)
    return apply(source.text[start:end], moved)


def _moved(text: bytes, old_indent: bytes, new_indent: bytes) -> bytes:
    return text.replace(b"\n" + old_indent, b"\n" + new_indent)


# By name: the weight that each starts with, and what it does to a statement.
MUTATIONS: dict[str, tuple[float, Callable[[Mutator, Range], list[Splice]]]] = {
    "number": (4, Mutator.swap_number),
    "string": (3, Mutator.swap_string),
    "operator": (2, Mutator.swap_operator),
    "name": (2, Mutator.swap_name),
    "expression": (3, Mutator.splice_expression),
    "wrap expression": (2, Mutator.wrap_expression),
    "list": (1, Mutator.change_list),
    "repeat": (6, Mutator.repeat_statement),
    "statement": (1, Mutator.splice_statement),
    "wrap statement": (1, Mutator.wrap_statement),
    "reorder": (1, Mutator.reorder_statements),
    "drop": (0.5, Mutator.drop_statement),
}
_WITHIN_A_STATEMENT = (
    *("number", "number", "number", "string", "string", "expression", "expression"),
    *("operator", "name", "wrap expression", "list"),
)
