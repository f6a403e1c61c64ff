"""Writes `junit.xml`, in the part of the format that Jenkins, GitLab and GitHub's reporters all read."""

from xml.etree.ElementTree import Element, SubElement, tostring

from lanes.core.errors import Status
from lanes.core.terminal_text import one_line, printable
from lanes.core.verdicts import status_of
from lanes.report.model import Report, Result
from lanes.report.overview import Overview
from lanes.report.text import in_full, reason_of

_MESSAGE = 160
# GitLab refuses a file of 30 MB. Past this many characters of evidence, a failure keeps only its message.
_EVIDENCE = 4_000_000
_TAGS = {"pass": "", "skipped": "skipped", "xfail": "skipped"}


def junit(report: Report, answer: Overview) -> bytes:
    suites: dict[tuple[str, str, str], list[Result]] = {}
    for result in report.results:
        suites.setdefault((result.lane, result.target, result.suite), []).append(result)
    root, room = Element("testsuites", name=one_line(answer.title)), _EVIDENCE
    if answer.objections:  # a failing test for what no cell shows, since CI systems look at nothing else
        suite = SubElement(root, "testsuite", name="crosslane")
        case = SubElement(suite, "testcase", classname="crosslane.run", name=one_line(answer.title), time="0")
        tag = "failure" if answer.status == Status.FAILED else "error"
        _add_outcome(case, tag, "run", answer.objections[0], "\n".join(answer.objections))
        _add_totals(suite, 0)
    for (lane, target, name), results in suites.items():
        suite = SubElement(root, "testsuite", name=one_line(f"{lane} {target} {name}"))
        # Jenkins takes what stands before the last dot for a package, and a triple can hold dots.
        classname = one_line(f"{lane}.{f'{target}/{name}'.replace('.', '_')}")
        # Of two tests with one name GitLab keeps the first, so failures go in front.
        for result in sorted(results, key=lambda result: result.verdict in _TAGS):
            title = one_line(f"{result.case} [{result.mode}]")
            case = SubElement(
                suite, "testcase", classname=classname, name=title, time=f"{result.seconds:.3f}"
            )
            if result.file:
                case.attrib |= {"file": one_line(result.file), "line": str(result.line or 1)}
            case.tail = "\n"
            if tag := _TAGS.get(
                result.verdict, "error" if status_of(result.verdict) == Status.BROKEN else "failure"
            ):
                message = ": ".join(filter(None, (result.verdict, reason_of(result))))
                brief = tag == "skipped" or result.verdict == "not-run"
                body = "" if room <= 0 else message if brief else in_full(report, result)
                room -= len(body)
                _add_outcome(case, tag, result.verdict, message, body)
        _add_totals(suite, sum(result.seconds for result in results))
    _add_totals(root, sum(run.seconds for run in report.runs))
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, "unicode").encode()


def _add_outcome(case: Element, tag: str, verdict: str, message: str, body: str) -> None:
    """Jenkins shows the message. GitLab shows only the body."""
    typed = {} if tag == "skipped" else {"type": one_line(verdict)}
    SubElement(case, tag, {"message": one_line(message[:_MESSAGE]), **typed}).text = printable(body)


def _add_totals(parent: Element, seconds: float) -> None:
    counts = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    parent.attrib |= {name: str(sum(1 for _ in parent.iter(tag))) for name, tag in counts.items()}
    parent.set("time", f"{seconds:.3f}")
    parent.text = parent.tail = "\n"
