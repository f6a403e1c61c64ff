"""Experiments which show that a small program's wrong output is no bug."""

import re
from collections.abc import Iterator

from lanes.core.syntax import Syntax
from lanes.judge.latitude import VALUE_WORDS
from lanes.triage.mutation.parts import Parts
from lanes.triage.mutation.printing_line import PrintingLine, Run
from lanes.triage.passes.edits import Splice, apply
from lanes.triage.tokens import Token, tokens

_MOST_NAMES = 6
_NAME = re.compile(rb"(?=.*[A-Za-z]{3})[A-Za-z_]\w{3,}")
_INTEGER = re.compile(rb"-?[1-9]\d{15,16}0*")  # with no more digits than it takes to tell doubles apart
_NO_DOUBLE = b"%d" % (2**53 + 1)


def excuse(program: bytes, outputs: tuple[bytes, bytes], run: Run) -> str:
    """Why both of the program's `outputs` may be right, or nothing."""
    line = PrintingLine.ending(program)
    if not line or not all(outputs) or outputs[0] == outputs[1]:
        return ""
    if _is_one_double(line, outputs, run):
        return "both sides print the same double, in a language with no wider integers"
    own = set(map(_name, tokens(program[: line.inside[0].start])))  # an earlier line may have set these
    names = [
        at for at, one in enumerate(line.inside) if _name(one) not in own and _may_be_looked_up(one, line)
    ]
    for at in names[:_MOST_NAMES]:
        if side := _side_without(line, at, outputs, run):
            return f"the {side} does not know the name {_name(line.inside[at]).decode()}"
    return ""


def unspecified(program: bytes, syntax: Syntax) -> list[str]:
    """What it may do that the language leaves open."""
    code = without_comments(program, syntax) if syntax.unspecified else b""
    return [what for what, pattern in syntax.unspecified.items() if re.search(pattern.encode(), code)]


def without_comments(program: bytes, syntax: Syntax) -> bytes:
    comments = (one for one in tokens(program, syntax) if one.kind == "comment")
    return apply(program, [Splice(one.start, one.end) for one in comments])


def without_try(parts: Parts) -> Iterator[bytes]:
    """The program with just the body in place of each `try` statement."""
    tree = parts.tree
    for statement, body in parts.frames:
        if tree.word(statement[0]) == b"try":
            inner, outer = (b"\n" + parts.indent(one[0]) for one in (body, statement))
            yield apply(parts.text, [tree.replace(*statement, tree.source(*body).replace(inner, outer))])


def _is_one_double(line: PrintingLine, outputs: tuple[bytes, bytes], run: Run) -> bool:
    ours, theirs = (output.strip() for output in outputs)
    if not (_INTEGER.fullmatch(ours) and _INTEGER.fullmatch(theirs)) or float(ours) != float(theirs):
        return False
    shown = run(line.printing(_NO_DOUBLE))[0].strip()
    return bool(_INTEGER.fullmatch(shown)) and shown != _NO_DOUBLE


def _name(token: Token) -> bytes:
    return token.text[1:-1] if token.kind == "string" else token.text


def _may_be_looked_up(token: Token, line: PrintingLine) -> bool:
    """A string that spells a value is data, and so is one that the program has twice, as a search has."""
    name = _name(token)
    if not _NAME.fullmatch(name) or name.lower() in VALUE_WORDS:
        return False
    others = (_name(one) for one in line.inside if one != token and one.kind == "string")
    return token.kind == "word" or not any(one and (one in name or name in one) for one in others)


def _side_without(line: PrintingLine, at: int, outputs: tuple[bytes, bytes], run: Run) -> str:
    """The side to which this name means no more than a made-up one."""
    token = line.inside[at]
    name = _name(token)
    made_up = [token.text.replace(name, one) for one in (b"zq" + name[2:], name[:-2] + b"zq")]
    before, after = line.text[: token.start], line.text[token.end :]
    ours, theirs = run(before + made_up[0] + after)
    if ours != theirs or ours not in outputs or run(before + made_up[1] + after) != (ours, ours):
        return ""
    side = outputs.index(ours)
    if token.kind == "word":  # a comparison is false for a wrong value, as for a missing one
        owner = line.text[line.operand_start(at) : token.start]
        real, unknown = (run(line.printing(owner + one))[side] for one in (token.text, made_up[0]))
        if real != unknown:
            return ""
    return ("oracle", "compiler")[side]
