"""The kind `external`, with small harnesses of the tests' own, and with lit and pytest."""

import io
import os
import signal
import stat
import sys
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab_fixtures import eventually, processes_with
from release_fixtures import PLAIN, qualify, says_no
from workspace import SHELL

from lanes.core.targets import native_target
from lanes.kinds.external.junit import JUnitError, read_junit, with_unique_names

SUITE = """
[suites.h]
kind = "external"
command = ["sh", "harness.sh", "{exec}", "{junit}", "{mode}", "{flags}"]
"""
# `check NAME COMMAND...` is one test.
HARNESS = """
run=$1 junit=$2 mode=$3 flags=$4 status=0
check() {
    name=$1; shift
    if said=$("$@" 2>&1); then failure=; else status=1 failure="<failure>$said</failure>"; fi
    echo "<testcase classname='c' name='$name' time='1.5'>$failure</testcase>" >>"$junit.part"
}
finish() { { echo '<testsuite>'; cat "$junit.part"; echo '</testsuite>'; } >"$junit"; exit "${1:-$status}"; }
"""
PASSED = '<testsuite><testcase name="a"/></testsuite>'


def harness(project, body, more="", toml=SUITE):
    files = {"harness.sh": f"{HARNESS}{body}\nfinish\n", "program": '#!/bin/sh\neval "$1"\n'}
    return project.write({"lanes.toml": toml + more, **files})


def verdicts(done):
    return {result["case"]: result["verdict"] for result in done.report["results"]}


def read(text):
    return read_junit(io.BytesIO(text if isinstance(text, bytes) else text.encode()))


TWO = "check good $run program true; check bad $run program 'echo \"in $PWD\"; cat bug; exit 1'"


@pytest.mark.smoke
def test_each_test_is_a_cell(project):
    done = harness(project, TWO).lane()
    assert (done.status, verdicts(done)) == (1, {"h#c.good": "pass", "h#c.bad": "diverged"})
    assert "in {run}/work" in done.stdout
    assert done.report["results"][0]["seconds"] >= 1.5


def test_a_blessed_failure_stays_expected_until_it_changes(project):
    first = harness(project, TWO, 'uses = ["bug"]\n').write({"bug": "one"}).lane()
    assert project.crosslane("bless", "--run", first.out, "--reason", "known").status == 0
    again = project.lane()
    assert (again.status, verdicts(again)["h#c.bad"]) == (0, "xfail")
    assert "matches no case" not in again.said
    changed = project.write({"bug": "two"}).lane()
    assert (changed.status, verdicts(changed)["h#c.bad"]) == (1, "diverged")
    assert "h#c.bad" in project.crosslane("diff", again.out, changed.out).stdout
    project.crosslane("repro", "--run", changed.out, "--case", "h#c.bad").refused("only together")


def test_selection(project):
    harness(project, f"echo ran >>runs; {TWO}")
    assert verdicts(project.lane("--filter", r"^h#c\.bad$")) == {"h#c.bad": "diverged"}
    assert verdicts(project.lane("--failed")) == {"h#c.bad": "diverged"}
    project.lane("--select", "h#c.absent").refused("matches no case")
    (project.root / "runs").unlink()
    shards = [project.lane("--shard", f"{index}/2") for index in (1, 2)]
    assert sorted(len(verdicts(shard)) for shard in shards) == [0, 2]
    assert (project.root / "runs").read_text() == "ran\n"


def test_after_a_broken_run_failed_takes_the_whole_suite_once(project):
    assert harness(project, "exit 2").lane().status == 3
    assert len(verdicts(harness(project, TWO).lane("--failed"))) == 2
    assert verdicts(project.lane("--failed")) == {"h#c.bad": "diverged"}


def test_it_runs_for_each_mode_with_the_lanes_variables(project):
    compiler = SHELL.partition("[oracle]")[0].replace('"{output}"]', '"{output}", "{flags}"]')
    compiler += 'modes = { slow = ["-O0"], fast = ["-O2"] }\n[lanes.plain]\nenv = { LANE = "l" }\n'
    body = "check \"$mode$flags-$RUNNER_SEEN-$($run --env X=x program 'echo $LANE$OWN$X$RUNNER_SEEN')\" true"
    done = harness(project, body, 'env = { OWN = "o", RUNNER_SEEN = "{mode}" }\n', compiler + SUITE).lane()
    assert verdicts(done) == {"h#c.slow-O0-slow-lox": "pass", "h#c.fast-O2-fast-lox": "pass"}


def test_the_sanitized_lane_runs_it_only_by_name_and_misses_no_report(project):
    project.write({"report.sh": "echo '==1==ERROR: AddressSanitizer: heap-use-after-free' >&2"})
    body = "check expects-a-failure sh -c \"! $run --file report.sh program '. ./report.sh'\""
    assert verdicts(harness(project, body).lane("sanitized")) == {"h": "skipped"}
    done = harness(project, body, 'lanes = ["sanitized"]\n').lane("sanitized")
    assert (done.status, verdicts(done)) == (1, {"h": "sanitizer", "h#c.expects-a-failure": "pass"})


def test_a_harness_that_runs_nothing_on_the_target_is_warned_of(project):
    done = harness(project, "check a true").lane("emulated", "--target", native_target().triple)
    assert "ran no program through {exec}" in done.stdout


def test_qualify(project):
    harness(project, "check good $run program true", f"uses = []\n{PLAIN}")
    assert qualify(project).status == 0
    says_no(qualify(harness(project, TWO, f"uses = []\n{PLAIN}")), "h#c.bad")


@pytest.mark.parametrize(
    ("body", "said", "kept"),
    [
        ("echo its last words; exit 0", "is missing", False),
        (": >$junit; exit 0", "is empty", False),
        ("echo '<testsuites/>' >$junit; exit 0", "has no <testcase>", False),
        (f"echo '{PASSED[:-3]}' >$junit; exit 0", "not well-formed", False),
        ("cp -p old.xml $junit; exit 0", "is stale", False),
        ("mkfifo $junit; exit 0", "cannot be read", False),
        (f"echo '{PASSED}' >$junit; kill -KILL $$", "SIGKILL", False),
        ("check a true; finish 2", "none of its tests failed", True),
        ('check a sh -c "! $run absent"', "'absent' is not a file", True),
        ("check a sh -c \"! $run --timeout 0.1 program 'sleep 60'\"", "ended with timeout", True),
        # The program's parent is its keeper, whose parent is the runner that this lane started.
        ("check a sh -c \"! $run program '. ./lose.sh'\"", "results are left out", False),
    ],
)
def test_what_makes_a_run_incomplete(project, body, said, kept):
    lose = "read _ _ _ runner _ </proc/$PPID/stat; kill -TERM $runner; sleep 60"
    harness(project, body, 'uses = ["lose.sh"]\n').write({"old.xml": PASSED, "lose.sh": lose})
    os.utime(project.root / "old.xml", (0, 0))
    done = project.lane()
    assert (done.status, verdicts(done)) == (3, {"h": "error"} | ({"h#c.a": "pass"} if kept else {})), (
        done.said
    )
    assert said in done.stdout


def test_a_harness_that_hangs_is_ended_with_its_programs(project):
    seconds = f"601.{os.getpid()}"
    done = harness(
        project, f"echo '{PASSED}' >$junit; $run program 'sleep {seconds}'", "timeout = 1\n"
    ).lane()
    assert (done.status, verdicts(done)) == (3, {"h": "error"})
    assert "`timeout`" in done.stdout
    eventually(lambda: not processes_with(seconds))


def test_programs_run_side_by_side_and_end_with_their_clients(project, tmp_path):
    body = f"""
    mkfifo {tmp_path}/meeting
    $run program 'echo $$ >{tmp_path}/meeting; exec sleep 600' &
    pid=$($run program 'cat {tmp_path}/meeting')
    check alive kill -0 $pid
    kill -KILL $!
    while kill -0 $pid; do sleep 0.05; done
    check closed-stdin sh -c "$run program cat <&-"
    """
    done = harness(project, body, "timeout = 120\n").lane("--jobs", "1")
    assert verdicts(done) == {"h#c.alive": "pass", "h#c.closed-stdin": "pass"}


@pytest.mark.parametrize(("ending", "odd_folder"), [(signal.SIGKILL, False), (signal.SIGINT, True)])
def test_the_socket_is_private_and_goes_with_the_run(project, tmp_path, ending, odd_folder):
    temporary = tmp_path / ("a long name " * 10)
    temporary.mkdir()
    harness(project, "$run program true && echo $run >where.part && mv where.part where; sleep 600")
    env = {"TMPDIR": str(temporary) if odd_folder else "/tmp"}
    process = project.start("lane", "plain", "--out", project.new_out(), env=env)
    eventually((project.root / "where").exists)
    folder = Path((project.root / "where").read_text().strip()).parent
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, folder / "socket")] == [0o700, 0o600]
    process.send_signal(ending)
    project.finish(process)
    eventually(lambda: not folder.exists())


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("", "is missing"),
        ('command = ["sh", "{exec}"]', "has no {junit}"),
        ('command = ["no-such-harness", "{junit}"]', "suites.h.command' starts with 'no-such-harness'"),
        ('command = ["sh", "{junit}", "{exce}"]', "Did you mean '{exec}'"),
        ('command = ["sh", "{junit}"]\neffects = true', "has no meaning"),
    ],
)
def test_mistakes_in_the_table(project, table, said):
    project.write({"lanes.toml": f'[suites.h]\nkind = "external"\n{table}\n'}).lane().refused(said)


def test_lits_expected_failures_are_no_passes(project):
    config = 'import lit.formats\nconfig.name = "a.b"\nconfig.suffixes = [".t"]\n'
    tests = {
        "pass.t": "RUN: true",
        "v1.0/xfail.t": "XFAIL: *\nRUN: false",
        "xpass.t": "XFAIL: *\nRUN: true",
        "unresolved.t": "",
        "lit.cfg": config + "config.test_format = lit.formats.ShTest()\n",
    }
    project.write({f"test/{name}": text for name, text in tests.items()})
    lit = f"'{Path(sys.executable).with_name('lit')}' -q -j1 --xunit-xml-output=$junit test >/dev/null; exit"
    assert verdicts(harness(project, lit).lane()) == {
        "h#a-b.a-b.pass.t": "pass",
        "h#a-b.v1_0.xfail.t": "xfail",
        "h#a-b.a-b.xpass.t": "diverged",
        "h#a-b.a-b.unresolved.t": "diverged",
    }


def test_pytests_outcomes(project):
    tests = """
import pytest
@pytest.fixture
def bad_teardown():
    yield
    raise ValueError
def test_pass(): pass
def test_skip(): pytest.skip("not here")
@pytest.mark.xfail(reason="a known bug")
def test_xfail(): assert False
def test_twice(bad_teardown): assert False
"""
    project.write({"test_it.py": tests})
    body = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 '{sys.executable}' -m pytest --junitxml=$junit; exit"
    done = harness(project, body).lane()
    assert verdicts(done) == {
        "h#test_it.test_pass": "pass",
        "h#test_it.test_skip": "skipped",
        "h#test_it.test_xfail": "xfail",
        "h#test_it.test_twice": "diverged",
        "h#test_it.test_twice (2)": "diverged",
    }
    assert done.report["results"][2]["expected"] == "a known bug"


@pytest.mark.parametrize(
    ("element", "status"),
    [
        ('<testcase name="a" status="run" result="completed" time="1,5"/>', "passed"),
        ('<testcase name="a" status="notrun" result="suppressed"/>', "skipped"),
        ('<testcase name="a" status="disabled"/>', "skipped"),
        ('<testcase name="a" status="fail"/>', "failed"),
        ('<testcase name="a"><skipped/><error/></testcase>', "failed"),
        ('<testcase name="a"><skipped message="User interrupt"/></testcase>', "not-run"),
        ('<testsuite xmlns="urn:x"><testcase name="a"><failure/></testcase></testsuite>', "failed"),
    ],
)
def test_dialects(element, status):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert [test.status for test in read(f"<testsuite>\r\n{element}</testsuite>".encode(encoding))] == [
            status
        ]


@pytest.mark.parametrize(
    "text",
    [
        '<testsuite errors="1"><testcase name="a"/></testsuite>',
        '<testsuite><error message="set-up"/><testcase name="a"/></testsuite>',
        '<?xml version="1.0" encoding="bogus"?><testcase name="a"/>',
        PASSED + PASSED,
    ],
)
def test_files_that_cannot_be_believed(text):
    with pytest.raises(JUnitError):
        read(text)


@given(st.lists(st.tuples(st.sampled_from(["a", "a (2)", "a (3)", "<é>", ""]), st.booleans()), min_size=1))
def test_no_test_is_lost_to_another_of_its_name(cases):
    elements = (
        f"<testcase name={quoteattr(name)}>{'<failure/>' if bad else ''}</testcase>" for name, bad in cases
    )
    tests = list(with_unique_names(read(f"<testsuite>{''.join(elements)}</testsuite>")))
    assert [test.status == "failed" for test in tests] == [bad for _, bad in cases]
    assert len({test.name for test in tests}) == len(cases)
