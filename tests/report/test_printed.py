"""A failure shows what the program printed."""

from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reporting import cell

from lanes.case.outcome import Outcome
from lanes.case.results import with_outcome
from lanes.core.observation import Ending, Observation, Output
from lanes.judge.finding import Finding
from lanes.judge.trials import Trial
from lanes.report.folder import RunFolder
from lanes.report.model import Evidence, Side, Stream
from lanes.report.printed import printed

ASSERTIONS = """
[compiler]
run = ["sh", "{source}"]
[suites.corpus]
kind = "assertion"
files = "corpus/*.sh"
"""
CASES = {
    "fails": "seq 5000; printf 'FAIL: 2 is not 3\\033[2J]]>\\0\\n'; exit 1",
    "crashes": "echo 'panic: no frame' >&2; seq 5000 >&2; echo 'last words'; kill -SEGV $$",
    "hangs": "# @timeout: 1\nseq 5000; echo 'waiting for the lock'; exec sleep 60",
    "hangs-too": "# @timeout: 1\necho 'waiting for the reader' >&2; exec sleep 60",
}
SAID = ("FAIL: 2 is not 3", "panic: no frame", "last words", "for the lock", "for the reader")


@pytest.mark.smoke
def test_every_format_shows_why_an_assertion_failed_crashed_or_hung(project):
    done = project.shell(CASES, toml=ASSERTIONS).lane()
    assert sorted(done.verdicts.values()) == ["crashed", "diverged", "timeout", "timeout"]
    junit = "".join(ElementTree.parse(done.out / "junit.xml").getroot().itertext())
    for text in (done.stdout, junit, (done.out / "summary.md").read_text()):
        assert [words for words in SAID if words not in text] == []
        assert text.replace("\n", "").isprintable()
        assert len(text.splitlines()) < 150
    out = project.new_out()
    project.crosslane("repro", "--run", done.out, "--case", "corpus/fails.sh", "--out", out)
    assert "| FAIL: 2 is not 3" in (out / "repro.txt").read_text()


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    folder = RunFolder(tmp_path_factory.mktemp("run"))

    def lines(stdout=b"", driver=None, **finding):
        seen = Observation(Output(stdout), Output(), Ending("exit", 1), driver=driver)
        outcome = Outcome(Finding("diverged", "", **finding), trial=Trial("", None, seen))
        return list(printed(with_outcome(cell(), outcome, folder)))

    return lines


@given(data=st.binary(max_size=60), times=st.integers(0, 400))
def test_any_output_is_short_and_printable_and_keeps_its_end(shown, data, times):
    lines = shown(data * times + b"the end\n")
    assert lines[-1].endswith("the end")
    assert len(lines) <= 20
    assert all(line.isprintable() and len(line) < 2100 for line in lines)


def test_a_short_output_is_whole_even_where_it_is_stored_in_two_parts(shown):
    lines = [f"{number}{'é' * 90}" for number in range(10)]
    assert shown("\r\n".join(lines).encode()) == ["the binary's stdout:", *(f"| {line}" for line in lines)]


def test_what_the_log_has_is_not_said_twice(shown):
    assert shown(b"wrong\r\n", log="first\nwrong") == ["| first", "| wrong"]


def test_a_long_build_log_shows_its_first_error_and_its_end(shown):
    log = b"error: first\n" + b"note\n" * 5000 + b"KeyError: 'x'\n"
    lines = shown(log=log[:8000].decode(), whole_log=log)
    assert (lines[0], lines[-1], len(lines)) == ("| error: first", "| KeyError: 'x'", 21)


def test_a_driver_is_heard_too(shown):
    driver = Observation(Output(), Output(b"no answer\n"), Ending("timeout"))
    assert shown(driver=driver) == ["the driver's stderr:", "| no answer"]


def test_an_older_report_does_not_pass_the_start_of_an_output_for_its_end():
    side = Side(stdout=Stream(5000, "", b"one\ntw"))
    lines = list(printed(cell("crashed", evidence=Evidence(side))))
    assert lines[1:] == ["| one", "...", "| (5000 bytes in all)"]
