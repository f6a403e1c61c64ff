"""Counts a survey's outcomes by directory, feature and refusal code."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import msgspec

from lanes.commands.survey.journal import VERSION, Header, Journal
from lanes.core.terminal_text import one_line

FILE_NAME = "survey.json"
_ROWS = 25
# What did not compile, or was declined, is no wrong answer. Every other failure is.
_COLUMNS = ("pass", "wrong", "refused", "build-failed", "skipped")

Counts = Mapping[str, int]


class Summary(msgspec.Struct, frozen=True):
    """Counts are of cells, by verdict. A directory counts all that is below it."""

    version: int
    survey: Header
    left: int  # the selected cells that have no outcome yet
    total: Counts
    directories: Mapping[str, Counts]
    features: Mapping[str, Counts]
    refusals: Counts
    skips: Counts


def summarize(journal: Journal, left: int) -> Summary:
    directories: dict[str, Counter[str]] = defaultdict(Counter)
    features: dict[str, Counter[str]] = defaultdict(Counter)
    cells = journal.cells.values()
    for cell in cells:
        folder = cell.case
        while folder := posixpath.dirname(folder):
            directories[folder][cell.verdict] += 1
        for feature in set(cell.features):
            features[feature][cell.verdict] += 1
    return Summary(
        VERSION,
        journal.header,
        left,
        Counter(cell.verdict for cell in cells),
        dict(sorted(directories.items())),
        dict(sorted(features.items())),
        dict(Counter(cell.code for cell in cells if cell.verdict == "refused").most_common()),
        dict(Counter(cell.reason for cell in cells if cell.verdict == "skipped").most_common()),
    )


def summary_lines(summary: Summary) -> Iterator[str]:
    yield from _table("directory", _top_directories(summary.directories))
    yield from _table("feature", summary.features)
    for title, counts in (("refusal", summary.refusals), ("reason to skip", summary.skips)):
        if counts:
            yield f"\n  cells  {title}"
            yield from (f"{count:7}  {one_line(name)}" for name, count in list(counts.items())[:_ROWS])
            yield from _more(len(counts))
    totals = ", ".join(f"{count} {name}" for name, count in _columns(summary.total).items())
    wrong = ", ".join(f"{count} {name}" for name, count in summary.total.items() if name not in _COLUMNS)
    yield f"\nTest262 at {summary.survey.commit[:19]}: {totals}." + (f" Wrong: {wrong}." if wrong else "")
    if names := summary.survey.stand_ins:
        yield f"Not the upstream harness: the project's stand-ins replace {', '.join(names)}."


def _top_directories(directories: Mapping[str, Counts]) -> Mapping[str, Counts]:
    """The outermost level that divides the survey, with the one directory above it."""
    for depth in range(max((name.count("/") for name in directories), default=0) + 1):
        if sum(name.count("/") == depth for name in directories) > 1:
            break
    return {name: counts for name, counts in directories.items() if depth - 1 <= name.count("/") <= depth}


def _columns(counts: Counts) -> dict[str, int]:
    wrong = sum(count for verdict, count in counts.items() if verdict not in _COLUMNS)
    return {name: counts.get(name, 0) for name in _COLUMNS} | {"wrong": wrong}


def _table(title: str, rows: Mapping[str, Counts]) -> Iterator[str]:
    """Where there are too many rows, those with the most failures."""
    if not rows:
        return
    table = {name: _columns(counts) for name, counts in rows.items()}
    worst = sorted(
        table, key=lambda name: table[name]["pass"] + table[name]["skipped"] - sum(rows[name].values())
    )
    yield "\n" + "".join(f"{name:>{len(name) + 3}}" for name in _COLUMNS) + f"  {title}"
    for name in sorted(worst[:_ROWS]):
        counts = "".join(f"{count:{len(column) + 3}}" for column, count in table[name].items())
        yield f"{counts}  {one_line(name)}"
    yield from _more(len(table))


def _more(rows: int) -> list[str]:
    return [f"  and {rows - _ROWS} more, in {FILE_NAME}"] if rows > _ROWS else []
