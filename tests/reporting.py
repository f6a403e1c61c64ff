"""Small reports for the tests of each format."""

from pathlib import Path

from lanes.config.options import Options
from lanes.core.observation import Ending, Output, SanitizerReport
from lanes.judge.difference import first_difference
from lanes.judge.votes import Vote
from lanes.report.folder import RunFolder
from lanes.report.model import (
    Evidence,
    HostRecord,
    PackRecord,
    Report,
    Result,
    RuleRecord,
    Run,
    Side,
    Stream,
    TargetRecord,
    ToolRecord,
)
from lanes.report.overview import Headline, Listing

STORED = Path(__file__).parent / "stored" / "report-1.json"
TRIPLE = "x86_64-linux-gnu.2.36"
MARKUP = "</script><img src=x onerror=\"document.title='run'\"><!-- ]]> &amp; {{data}} ``` | [a](b) @c *d*"
HOSTILE = f"{MARKUP}\0\x1b[2J\x9b\u202e\uffff\r\n# e"


def cell(verdict="pass", case="a.c", **fields):
    place = {"suite": "corpus", "lane": "plain", "target": TRIPLE, "mode": "release"}
    return Result(case=case, verdict=verdict, **place | fields)


def run_of(**fields):
    given = {"project": "/project", "options": Options("plain")} | fields
    return Run(id="run", crosslane="0.1.0", started="2026-01-01T00:00:00+00:00", **given)


def report_of(*results, **fields):
    return Report(runs=[run_of(cells=len(results), **fields)], results=list(results))


def diverged(expected, actual, **fields):
    difference = first_difference("stdout", Output(expected), Output(actual))
    return cell("diverged", reason="stdout differs", evidence=Evidence(difference=difference), **fields)


def written(folder, report, headline=None):
    RunFolder(folder).write(report, headline)
    return folder


def everywhere(text):
    """A report and a headline with the text in every place that holds one."""
    data = text.encode() + b"\xff"
    stream = Stream(len(data), text, data, text)
    side = Side((text,), Ending("signal", detail=text), stream, stream, stream)
    evidence = Evidence(
        side,
        side,
        first_difference(text, Output(data), Output(b"x" + data)),
        SanitizerReport(text, (text,), text),
        (Vote(text, text, "binary", text),),
        text,
    )
    names = (
        "reason",
        "signature",
        "symptom",
        "expected",
        "recorded",
        "output",
        "build_cache",
        "oracle_cache",
    )
    fields = dict.fromkeys(("suite", "lane", "target", "mode", *names), text)
    fields |= {"normalized": (text,), "steps": (text,), "evidence": evidence, "seconds": 1.0}
    tool = ToolRecord(text, (text,), text, text, packs=(PackRecord(text, text, text, text),))
    report = report_of(
        *(cell(verdict, text, **fields) for verdict in ("diverged", "xfail", "skipped", "pass", text)),
        project=text,
        options=Options(text, filter=text, host=text),
        targets=(TargetRecord(text, HostRecord(*[text] * 9), (tool,)),),
        notes=(text,),
        problems=(text,),
        rules=(RuleRecord(text, text, text),),
        timed=(text,),
    )
    return report, Headline(text, text, False, (text,), (Listing(text, (text,), ((text,),)),))
