"""Puts a test and its harness together as the one file that an engine gets."""

from collections.abc import Iterable
from pathlib import Path

from lanes.core.files import File
from lanes.core.saved_text import without_mark
from lanes.kinds.test262.frontmatter import FrontMatter

STARTED = "Test262:Started"
FINISHED = "Test262:Finished"
EVALUATED = "Test262:Evaluated"


def _literal(marker: str) -> str:
    """In two halves, so that an engine that quotes a line of the source has not printed the marker."""
    return f'"{marker[:8]}" + "{marker[8:]}"'


# A test that must not be evaluated gets no harness, so that an error in one is not taken for its own.
_TRIPWIRE = f"function $DONOTEVALUATE() {{ throw {_literal(EVALUATED)}; }}\n$DONOTEVALUATE();\n".encode()


def assemble(source: File, matter: FrontMatter, variant: str, harness: Iterable[File]) -> bytes:
    if "raw" in matter.flags:
        return Path(source.origin).read_bytes()
    strict = b'"use strict";\n' if variant == "strict" else b""
    if matter.fails_early:
        return strict + _TRIPWIRE + _text(source)
    started, finished = (f";print({_literal(marker)});\n".encode() for marker in (STARTED, FINISHED))
    if variant == "module" and "async" in matter.flags:  # asyncHelpers.js looks for it there
        started = b";globalThis.$DONE = $DONE" + started
    return strict + b"\n".join([*map(_text, harness), started, _text(source), finished])


def _text(file: File) -> bytes:
    return without_mark(Path(file.origin).read_bytes())
