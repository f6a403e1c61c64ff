"""What a run prints."""

import shlex
from pathlib import Path

from reporting import HOSTILE, cell, diverged, everywhere, report_of
from workspace import sides

from lanes.report.events import Finished, Note, Started
from lanes.report.terminal import Terminal


def shown(capsys, report):
    terminal, run = Terminal(Path("out")), report.runs[0]
    for event in (Started(run), *run.targets, *map(Note, run.notes), *report.results, Finished(report)):
        terminal(event)
    return "".join(capsys.readouterr())


def test_a_failure_shows_its_byte_its_diff_and_a_command_that_reruns_it(project):
    done = project.shell({"it's (é)": sides("echo a", "echo 'a '"), "fine": "echo"}).lane()
    assert "stdout differs at byte 1, line 1" in done.stdout
    assert "    - a\\n\n    + a\\x20\\n\n" in done.stdout
    command = shlex.split(done.stdout.partition("rerun: ")[2].splitlines()[0])
    assert project.lane(*command[2:]).verdicts == {"it's (é)": "diverged"}


def test_a_run_whose_host_never_opened_is_short_and_ends_on_the_remedy(project, tmp_path):
    project.shell({str(number): "echo" for number in range(30)})
    engine = {"DOCKER_HOST": f"unix://{tmp_path}/absent"}
    done = project.lane("linux", "--target", "x86_64-linux-gnu.2.36", env=engine)
    assert done.status == 3
    assert len(done.said.splitlines()) == 4
    assert done.stdout.splitlines()[-1].startswith("INCOMPLETE: 30 not-run.")
    remedy = "choose another with DOCKER_HOST. `lane emulated --target TRIPLE` needs no engine and no root.\n"
    assert done.stderr.endswith(remedy)


def test_nothing_steers_the_terminal(capsys):
    text = shown(capsys, everywhere(HOSTILE)[0])
    assert text.replace("\n", "").isprintable()
    assert r"\x00\x1b[2J\u{9b}\u{202e}" in text


def test_a_few_cells_that_fail_alike_are_explained_once_and_all_named(capsys):
    text = shown(capsys, report_of(diverged(b"1", b"2"), diverged(b"1", b"2", mode="dev")))
    assert (text.count("+ 2"), text.count("rerun:")) == (1, 1)
    assert "likewise      a.c [dev" in text


def test_many_cells_that_fail_alike_are_counted(capsys):
    many = (diverged(b"1", b"2", case=f"{n}.c", signature="diverged:1") for n in range(500))
    text = shown(capsys, report_of(*many, diverged(b"1", b"3", case="other.c", signature="diverged:2")))
    assert (text.count("+ 2"), text.count("+ 3")) == (1, 1)
    assert "496 more, 500 in all" in text
    assert len(text.splitlines()) < 30


def test_a_flood_of_failures_gets_a_line_each(capsys):
    text = shown(capsys, report_of(*(diverged(b"", b"%d" % n, case=f"{n}.c") for n in range(200))))
    assert (text.count("DIVERGED"), text.count("rerun:")) == (200, 50)


def test_benchmarks_show_their_times(capsys):
    timed = cell(suite="bench", binary_seconds=0.0123, oracle_seconds=0.25)
    text = shown(capsys, report_of(timed, cell(case="b.c", binary_seconds=1), timed=("bench",)))
    assert "12.3 ms      250 ms  a.c" in text
    assert "b.c" not in text
