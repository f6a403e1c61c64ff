"""Writes `summary.md`, for a CI job's page."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from lanes.core.errors import Status
from lanes.core.terminal_text import one_line, printable
from lanes.report.model import Report
from lanes.report.overview import Overview, tally
from lanes.report.text import alike, failures, in_full, reason_of, timings, title

# GitHub drops a step's summary of more than 1 MiB whole. This leaves room for the step to add to it.
_BYTES = 900_000
_GROUPS = 50
_ROWS = 100
_CELLS = 10
_WIDTH = 400
_MARKS = {Status.FINE: "✅", Status.FAILED: "❌", None: "📊"}


def summary(report: Report, answer: Overview) -> bytes:
    kept, room = [], _BYTES
    for block in _blocks(report, answer):
        data = f"{block}\n\n".encode()
        if (room := room - len(data)) < 0:
            kept.append(b"The rest is in `index.html`.\n")
            break
        kept.append(data)
    return b"".join(kept)


def _blocks(report: Report, answer: Overview) -> Iterator[str]:
    yield f"## {_MARKS.get(answer.status, '⚠️')} {_text(answer.title)}: {_text(answer.text)}"
    yield _text(answer.tally)
    for lines in (answer.objections, answer.remarks):
        if lines:
            yield "\n".join(
                _first([f"- {_text(' '.join(line.splitlines()))}" for line in lines], _ROWS, "- ")
            )
    for listing in answer.listings:
        yield from _table(listing.title, listing.columns, listing.rows)
    yield from _table("Targets", ("lane", "target", "host", "cells"), _targets(report))
    yield from _failures(report)
    yield from _table("Benchmarks", ("cell", "binary", "oracle"), timings(report))
    excused = Counter(
        (result.verdict, reason_of(result))
        for result in report.results
        if result.verdict in ("xfail", "skipped")
    )
    rows = [(str(count), *key) for key, count in excused.most_common()]
    yield from _table("Expected failures and skips", ("cells", "verdict", "reason"), rows)
    notes = dict.fromkeys((note,) for run in report.runs for note in run.notes)
    yield from _table("Notes", ("note",), list(notes))


def _targets(report: Report) -> list[tuple[str, ...]]:
    hosts: dict[tuple[str, str], dict[str, None]] = {}
    for run in report.runs:
        for target in run.targets:
            native = [f"native {tool.role}" for tool in target.tools if tool.native]
            text = ", ".join(dict.fromkeys([str(target.host or "build only"), *native]))
            hosts.setdefault((run.options.lane, target.triple), {})[text] = None
    counts: dict[tuple[str, str], Counter[str]] = {}
    for (lane, triple, verdict), count in Counter(
        (r.lane, r.target, r.verdict) for r in report.results
    ).items():
        counts.setdefault((lane, triple), Counter())[verdict] = count
    return [(*key, "; ".join(hosts.get(key, ["none"])), tally(found)) for key, found in counts.items()]


def _failures(report: Report) -> Iterator[str]:
    groups = alike(failures(report))
    if groups:
        yield "### Failures"
    for results in sorted(groups, key=len, reverse=True)[:_GROUPS]:
        first = results[0]
        others = _first([f"also: {title(result)}" for result in results[1:]], _CELLS)
        heading = f"**{_text(first.verdict)}** {_code(title(first))}"
        yield f"{heading}\n\n{_fenced([in_full(report, first), *others])}"
    if len(groups) > _GROUPS:
        yield f"{len(groups) - _GROUPS} more different failures are in `index.html`."


def _table(name: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    def line(cells: Iterable[str]) -> str:
        # A table is cut at its bars before anything else is read, even inside code.
        return "| " + " | ".join(_text(cell).replace("|", r"\|") for cell in cells) + " |"

    if rows:
        yield f"### {_text(name)}"
        yield "\n".join([line(columns), "|" + " --- |" * len(columns), *map(line, rows[:_ROWS])])
    if len(rows) > _ROWS:
        yield f"{len(rows) - _ROWS} more rows are in `index.html`."


def _first(lines: list[str], most: int, lead: str = "") -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"{lead}and {len(lines) - most} more"]


def _text(text: str) -> str:
    """Plain words stay as they are. All else is code, the one place where GitHub makes no link or mention."""
    plain = re.fullmatch(r"(?!\d+[.)] )[A-Za-z0-9](?:[A-Za-z0-9 ,;()'%-]|[.:](?= |$))*", text[: _WIDTH + 1])
    return text if not text or (plain and len(text) <= _WIDTH) else _code(text)


def _code(text: str) -> str:
    text = one_line(text[:_WIDTH]) + ("..." if len(text) > _WIDTH else "")
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}"


def _fenced(lines: list[str]) -> str:
    text = printable("\n".join(lines))
    ticks = _ticks(text, 3)
    return f"{ticks}diff\n{text}\n{ticks}"


def _ticks(text: str, least: int) -> str:
    """More backticks than the text has in a row."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
