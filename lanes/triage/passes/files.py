"""Proposes to do without a case's other files."""

import posixpath
import re
from collections.abc import Iterator

from lanes.core.saved_text import without_mark
from lanes.triage.passes.edits import Splice, apply, halves
from lanes.triage.passes.tree import Tree

# The content of a case's files, by their paths from the project folder. The main source is the first.
Files = dict[str, bytes]

_PREAMBLE = (b"#", b"import", b"package", b"use")
_EXPORT = re.compile(rb"(?m)^export (?:default )?")


def is_text(content: bytes) -> bool:
    return b"\0" not in content


def names_file(content: bytes, path: str) -> bool:
    return bool(_mention(path).search(content))


def _mention(path: str) -> re.Pattern[bytes]:
    """Its name, or its stem at the end of a quoted path or in an import."""
    name = posixpath.basename(path).encode(errors="surrogateescape")
    stem = re.escape(posixpath.splitext(name)[0])
    forms = rb"""(?<![\w.-])%s(?![\w-])|["'/]%s(?:\.\w+)?["']|\b(?:import|from|mod|use) +%s\b"""
    return re.compile(forms % (re.escape(name), stem, stem))


def dropped(files: Files) -> Iterator[Files]:
    for run in halves(list(files)[1:]):
        yield {path: content for path, content in files.items() if path not in run}


def merged(files: Files) -> Iterator[Files]:
    """A file takes the place of the statement that names it. If none does, it joins the main source."""
    main, *others = files
    for path in filter(lambda path: is_text(files[path]), others):
        content = _EXPORT.sub(b"", without_mark(files[path])).rstrip()
        rest = {one: text for one, text in files.items() if one != path}
        naming = {one: cuts for one, text in rest.items() if is_text(text) and (cuts := _naming(text, path))}
        if naming:
            for one, cuts in naming.items():
                rest[one] = apply(rest[one], [cuts[0]._replace(text=content), *cuts[1:]])
            yield rest
        elif posixpath.splitext(path)[1] == posixpath.splitext(main)[1]:
            tree = Tree(rest[main])
            code = (one.low for one in tree.root.statements if tree.word(one.low) not in _PREAMBLE)
            start = next((tree.tokens[at].start for at in code), len(tree.text))
            yield rest | {main: apply(rest[main], [Splice(start, start, content + b"\n")])}
            yield rest | {main: rest[main].rstrip() + b"\n" + content + b"\n"}


def _naming(text: bytes, path: str) -> list[Splice]:
    if not (pattern := _mention(path)).search(text):
        return []
    tree = Tree(text)
    return [
        tree.replace(one.low, one.high)
        for one in tree.root.statements
        if pattern.search(tree.source(one.low, one.high))
    ]
