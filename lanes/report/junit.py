"""Writes `junit.xml`, in the part of the format that Jenkins, GitLab and GitHub's reporters all read."""

from collections import Counter
from collections.abc import Iterator

from lanes.core.errors import Status
from lanes.core.verdicts import status_of
from lanes.core.terminal_text import one_line, printable
from lanes.report.overview import Overview
from lanes.report.model import Report, Result
from lanes.report.text import escaped, in_full, reason_of

_MESSAGE = 160
# GitLab refuses a file of 30 MB. Past this many characters of evidence, a failure keeps only its message.
_EVIDENCE = 4_000_000
_TAGS = {"pass": "", "skipped": "skipped", "xfail": "skipped"}


def junit(report: Report, answer: Overview) -> bytes:
    suites: dict[tuple[str, str, str], list[Result]] = {}
    for result in report.results:
        suites.setdefault((result.lane, result.target, result.suite), []).append(result)
    document = _Document(report)
    if answer.objections:
        document.add_objections(answer)
    for (lane, target, suite), results in suites.items():
        document.add_suite(lane, target, suite, results)
    return b"".join(document.pieces(answer.title))


def _tag(verdict: str) -> str:
    return _TAGS.get(verdict, "error" if status_of(verdict) == Status.BROKEN else "failure")


def _attribute(text: str) -> str:
    return escaped(one_line(text))


def _totals(tags: Counter[str], seconds: float) -> str:
    return (
        f'tests="{tags.total()}" failures="{tags["failure"]}" errors="{tags["error"]}"'
        f' skipped="{tags["skipped"]}" time="{seconds:.3f}"'
    )


def _outcome(tag: str, kind: str, message: str, body: str) -> str:
    """Jenkins shows the message. GitLab shows only the body."""
    typed = "" if tag == "skipped" else f' type="{_attribute(kind)}"'
    return f'<{tag} message="{_attribute(message[:_MESSAGE])}"{typed}>{escaped(printable(body))}</{tag}>'


class _Document:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._suites: list[bytes] = []
        self._tags: Counter[str] = Counter()
        self._room = _EVIDENCE

    def add_objections(self, answer: Overview) -> None:
        """A failing test for what no cell shows, since that is all that a CI system looks at."""
        tag = "failure" if answer.status == Status.FAILED else "error"
        outcome = _outcome(tag, "run", answer.objections[0], "\n".join(answer.objections))
        case = f'<testcase classname="crosslane.run" name="{_attribute(answer.title)}" time="0">'
        self._add("crosslane", Counter([tag]), 0, [f"{case}{outcome}</testcase>\n"])

    def add_suite(self, lane: str, target: str, suite: str, results: list[Result]) -> None:
        # Jenkins takes what stands before the last dot for a package, and a triple can hold dots.
        classname = _attribute(f"{lane}.{f'{target}/{suite}'.replace('.', '_')}")
        # Of two tests with one name GitLab keeps the first, so failures go in front.
        results.sort(key=lambda result: result.verdict in _TAGS)
        cases = [self._case(classname, result) for result in results]
        tags = Counter(_tag(result.verdict) for result in results)
        self._add(f"{lane} {target} {suite}", tags, sum(result.seconds for result in results), cases)

    def _case(self, classname: str, result: Result) -> str:
        name = _attribute(f"{result.case} [{result.mode}]")
        opening = f'<testcase classname="{classname}" name="{name}" time="{result.seconds:.3f}"'
        if result.verdict == "pass":
            return f"{opening}/>\n"
        tag, body = _tag(result.verdict), ""
        message = ": ".join(filter(None, (result.verdict, reason_of(result))))
        if self._room > 0:
            body = (
                message if tag == "skipped" or result.verdict == "not-run" else in_full(self._report, result)
            )
            self._room -= len(body)
        return f"{opening}>{_outcome(tag, result.verdict, message, body)}</testcase>\n"

    def _add(self, name: str, tags: Counter[str], seconds: float, cases: list[str]) -> None:
        self._tags += tags
        opening = f'<testsuite name="{_attribute(name)}" {_totals(tags, seconds)}>\n'
        self._suites.append("".join([opening, *cases, "</testsuite>\n"]).encode())

    def pieces(self, title: str) -> Iterator[bytes]:
        totals = _totals(self._tags, sum(run.seconds for run in self._report.runs))
        yield b'<?xml version="1.0" encoding="UTF-8"?>\n'
        yield f'<testsuites name="{_attribute(title)}" {totals}>\n'.encode()
        yield from self._suites
        yield b"</testsuites>\n"
