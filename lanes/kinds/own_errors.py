"""Tells an error that a mutant raised itself, as a failed check does, from one that the runtime raised.

A name that nothing defines is put where the program raises. If a run gets there, its error names that.
"""

import re
from pathlib import Path

from lanes.case.context import CaseContext
from lanes.core.observation import Observation
from lanes.discover.staging import discard, restage
from lanes.judge.latitude import reports_error

_MARK = b"zq_zq"
# A bare name after `throw` is an error that is passed on, whoever raised it.
_RAISE = re.compile(rb"\b(?:throw|raise)[ \t]+(?=\S)(?!\w+[ \t]*(?:[;}#\r\n]|\Z))|(?<![\w.:])error(?= ?\()")


def is_own_error(context: CaseContext, mode: str, seen: Observation) -> bool:
    """`seen` is the compiler's side, which alone stopped with an error."""
    text = Path(context.unprepared.source.origin).read_bytes()
    places = list(_RAISE.finditer(text))
    # A mark in another place may get past a handler, so those on a line that the error names go first.
    numbers = set(re.findall(rb"\d+", seen.stderr.read(0, 4000)))
    named = [one for one in places if b"%d" % (text.count(b"\n", 0, one.start()) + 1) in numbers]
    choices = dict.fromkeys(_marked(text, some) for some in (named, places) if some)
    return any(_reaches_mark(context, mode, marked) for marked in choices)


def _marked(text: bytes, places: list[re.Match[bytes]]) -> bytes:
    for place in reversed(places):
        mark = _MARK if place[0] == b"error" else b"%s%s + " % (place[0], _MARK)
        text = text[: place.start()] + mark + text[place.end() :]
    return text


def _reaches_mark(context: CaseContext, mode: str, text: bytes) -> bool:
    """On the compiler's side alone."""
    case = context.unprepared
    copy = restage(case, {case.source.path: text}, private=True)
    try:
        with CaseContext.open(context.open_target, copy) as marked:
            binary = marked.build(marked.tools.compiler, mode)
            seen = None if binary.program.failure else marked.run_once(binary)
            said = seen.stderr.read(0, 4000).splitlines() if seen and reports_error(seen) else []
            names_mark = any(_MARK in line and line.strip() not in text for line in said)  # and is no quote
            is_alone = names_mark and not marked.reference(mode).finding
            marked.cache_writes.clear()
            return is_alone
    finally:
        discard(copy)
