"""A program of one line, which prints what stands between its first and its last round bracket."""

from collections.abc import Callable
from typing import NamedTuple

from lanes.triage.tokens import Token, tokens

# Runs a program, and returns what the reference and the compiler's side printed.
Run = Callable[[bytes], tuple[bytes, bytes]]
_OPENING, _CLOSING = (b"(", b"[", b"{"), (b")", b"]", b"}")


class PrintingLine(NamedTuple):
    text: bytes
    inside: list[Token]

    @classmethod
    def of(cls, program: bytes) -> "PrintingLine | None":
        code = [token for token in tokens(program) if token.kind != "comment"]
        brackets = [at for at, token in enumerate(code) if token.text in (b"(", b")")]
        inside = code[brackets[0] + 1 : brackets[-1]] if brackets else []
        if not inside or b"\n" in program[inside[0].start : inside[-1].end]:
            return None
        around = (
            program[code[0].start : code[brackets[0]].end] + program[code[brackets[-1]].start : code[-1].end]
        )
        return None if b"\n" in around else cls(program, inside)

    @classmethod
    def ending(cls, program: bytes) -> "PrintingLine | None":
        """The last line of a program that may have more."""
        start = program.rstrip().rfind(b"\n") + 1
        line = cls.of(b" " * start + program[start:])
        return cls.of(program) or (line and cls(program, line.inside))

    def printing(self, expression: bytes) -> bytes:
        return self.text[: self.inside[0].start] + expression + self.text[self.inside[-1].end :]

    def parts(self) -> list[tuple[int, int]]:
        """Where each run of tokens lies that may be an expression, the longest first. Not the whole."""
        inside, found = self.inside, []
        starts = [at for at in range(len(inside)) if _may_start_operand(inside, at)]
        for start in starts:
            depth = 0
            for at, token in enumerate(inside[start:], start):
                depth += (token.text in _OPENING) - (token.text in _CLOSING)
                if depth < 0 or (not depth and token.text == b","):
                    break
                goes_on = inside[at + 1 : at + 2] and inside[at + 1].text in (b".", b"(", b"[")
                if not (depth or goes_on or token.kind == "operator") and at - start + 1 < len(inside):
                    found.append((inside[start].start, token.end))
        return sorted(found, key=lambda part: part[0] - part[1])

    def operand_start(self, at: int) -> int:
        """Of the chain of members, calls and indexes that ends with this token."""
        depth = int(self.inside[at].text == b")")
        while at:
            token = self.inside[at - 1]
            if token.kind == "bracket":
                depth += 1 if token.text in b")]}" else -1
            if depth < 0 or (not depth and token.kind == "operator" and token.text != b"."):
                break
            at -= 1
        return self.inside[at].start


def _may_start_operand(inside: list[Token], at: int) -> bool:
    """A sign may follow an operator that is a word."""
    if not at or inside[at].text == b"-":
        return True
    before = inside[at - 1]
    return before.text in _OPENING or (before.kind == "operator" and before.text != b".")
