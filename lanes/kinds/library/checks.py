"""Judges an archive's symbols, and what its probe prints."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from lanes.config.schema import listed
from lanes.core.files import File
from lanes.core.observation import Observation, Output
from lanes.core.saved_text import is_utf_16, mark_of, without_mark
from lanes.judge.finding import Finding, compare
from lanes.kinds.library.symbols import Symbol
from lanes.kinds.library.table import Library

_NAMED = 8


def check_symbols(library: Library, symbols: Sequence[Symbol]) -> Finding | None:
    """Exactness and the audit together, so that one run names every fault."""
    faults: dict[tuple[str, str], dict[str, None]] = {}
    for fault, name, member in _faults(library, symbols):
        faults.setdefault((fault, name), {})[member] = None
    if not faults:
        return None
    lines = [
        f"{fault} {name}" + (f" (in {', '.join(members)})" if any(members) else "")
        for (fault, name), members in faults.items()
    ]
    more = [f"and {len(lines) - _NAMED} more"] if len(lines) > _NAMED else []
    return Finding(
        "diverged",
        "; ".join(lines[:_NAMED] + more),
        ", ".join(dict.fromkeys(fault for fault, _ in faults)),
        tuple(sorted(f"{fault} {name}" for fault, name in faults)),  # a member's name may be a temporary one
        log="\n".join(lines[_NAMED:]),
    )


def _faults(library: Library, symbols: Sequence[Symbol]) -> Iterator[tuple[str, str, str]]:
    """The extra exports come last, since there can be hundreds."""
    defined, declared = {symbol.name for symbol in symbols if symbol.defined}, set(library.exports)
    yield from (("missing export", name, "") for name in library.exports if name not in defined)
    for symbol in symbols:
        if symbol.name in defined:  # if not by this member, then by another
            continue
        if any(fnmatchcase(symbol.name, pattern) for pattern in listed(library.forbid)):
            yield "forbidden import", symbol.name, symbol.member
        elif library.prefix and symbol.name.startswith(library.prefix) and symbol.name not in declared:
            yield "undefined symbol", symbol.name, symbol.member
    for symbol in symbols:
        if symbol.defined and symbol.name.startswith(library.prefix) and symbol.name not in declared:
            yield "extra export", symbol.name, symbol.member


def check_output(expected: File, probe: Observation) -> Finding | None:
    wanted = Path(expected.origin).read_bytes()
    finding = compare("stdout", Output(wanted), probe.stdout)
    if finding is None:
        return None
    causes = _causes(expected.path, wanted, probe.stdout.read(0, 2 * len(wanted) + 1))
    return replace(
        finding, reason="\n".join([f"against {expected.path}, the probe's {finding.reason}", *causes])
    )


def _causes(name: str, wanted: bytes, printed: bytes) -> Iterator[str]:
    """The differences that an editor or a platform makes, and that are hard to see."""
    if is_utf_16(wanted) and not is_utf_16(printed):
        yield f"{name} is saved as UTF-16: save it as UTF-8."
    if mark_of(wanted) and not mark_of(printed):
        yield f"{name} starts with a byte order mark (BOM): save it as UTF-8 without one."
        wanted = without_mark(wanted)
    if wanted != printed and wanted.replace(b"\r\n", b"\n") == printed.replace(b"\r\n", b"\n"):
        if wanted.count(b"\r\n") > printed.count(b"\r\n"):
            yield f"{name} has CRLF line ends where the probe prints LF: save it with LF."
        else:
            yield f"The probe prints CRLF where {name} has LF: `expected` can name a file for each target."
    elif printed == wanted + b"\n":
        yield f"{name} lacks the last newline."
    elif wanted != printed and wanted.split() == printed.split():
        yield f"{name} differs only in spaces and line ends, which count like any other byte."
