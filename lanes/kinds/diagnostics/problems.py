"""Judges one build: what is wrong with its messages and its status."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec

from lanes.core.observation import Output
from lanes.judge.finding import Finding, Log
from lanes.kinds.diagnostics.comments import Expected, Source
from lanes.kinds.diagnostics.matching import Matching
from lanes.kinds.diagnostics.messages import Message
from lanes.kinds.diagnostics.settings import Syntax

_SHOWN_PROBLEMS = 20
_SHOWN_CHARACTERS = 300
SHOWN_LOG_BYTES = 8000


class Problem(msgspec.Struct, frozen=True):
    what: str  # it has no line number, so that it is the same after an edit above it
    file: str = ""
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        what = self.what.partition("\n")[0][:_SHOWN_CHARACTERS]
        return f"{place}: {what}" if self.line else what


def missing(one: Expected | Message) -> Problem:
    what = f"missing {one.level or 'message'}: {one.text.strip() or '(any text)'}"
    return Problem(what, one.file or "", one.line, one.column)


def unexpected(message: Message, main: Source) -> Problem:
    what = f"unexpected {message.level or 'message'}: {message.text.strip()}"
    return Problem(what, message.file or main.name, message.line, message.column)


def message_problems(matching: Matching, main: Source) -> list[Problem]:
    problems = [*map(missing, matching.missing), *(unexpected(one, main) for one in matching.unexpected)]
    return sorted(problems, key=lambda problem: (problem.line or 0, problem.what))


def status_problems(
    status: int, accepted: Sequence[Message], excused: Sequence[Message], main: Source, syntax: Syntax
) -> Iterator[Problem]:
    """The compiler must fail if it was right to give an error, and only then."""
    must_compile = any(one and one.search(main.text) for one in (syntax.must_compile, syntax.must_run))
    must_fail = not must_compile and (
        any(message.level in syntax.error_levels for message in accepted)
        or (syntax.must_fail and syntax.must_fail.search(main.text))
    )
    # A message without a level, such as a linker's, may or may not be an error.
    may_fail = any(message.level in ("", *syntax.error_levels) for message in (*accepted, *excused))
    if must_fail and status == 0:
        yield Problem("the compiler exited 0, but must fail")
    elif status != 0 and must_compile:
        yield Problem(f"the compiler exited {status}, but must succeed")
    elif status != 0 and not (must_fail or may_fail):
        yield Problem(f"the compiler exited {status}, but no line of its log is an error by `diagnostic`")


def code_at(problem: Problem, sources: Mapping[str, Source]) -> str:
    return sources[problem.file].line(problem.line) if problem.file in sources else ""


def finding_of(problems: Sequence[Problem], sources: Mapping[str, Source], log: bytes) -> Finding | None:
    """The signature has each problem with the text of its line, and not with its number."""
    if not problems:
        return None
    lines = [str(problem) for problem in problems[:_SHOWN_PROBLEMS]]
    if len(problems) > _SHOWN_PROBLEMS:
        lines.append(f"and {len(problems) - _SHOWN_PROBLEMS} more")
    facts = sorted(f"{problem.what}\0{code_at(problem, sources)}\n" for problem in problems)
    # Where a problem has no line, only the log tells it from another.
    unexplained = [log] if problems[0].what.startswith("the compiler exited") else []
    return Finding(
        "diverged",
        "\n".join(lines),
        str(Problem(problems[0].what)),
        ("diagnostics", *(Log(Output(fact)) for fact in ("".join(facts).encode(), *unexplained))),
        log=log[:SHOWN_LOG_BYTES].decode(errors="replace"),
    )
