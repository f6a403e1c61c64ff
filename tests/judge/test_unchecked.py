"""No cell passes, or is an expected failure, with a part of its evidence unread."""

import struct
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from workspace import SHELL, sides

from lanes.build.binary_format import is_truncated
from lanes.build.failures import truncated_program
from lanes.core import globs
from lanes.core.errors import HarnessError
from lanes.core.observation import SUCCESS, Ending, Observation, Output
from lanes.core.patterns import compile_pattern
from lanes.judge.finding import Finding
from lanes.judge.signature import signature
from lanes.judge.trials import Rules, Trial, judge

FAILURE, TIMEOUT = Ending("exit", 1), Ending("timeout")
NO_FACTS = "e3b0c44298fc"
TRACEBACK = "Traceback (most recent call last):"
DECLARES_FAR = {"stderr_pattern": compile_pattern(b"far", "")}
UBSAN = "a.c:1:2: runtime error: signed integer overflow"


def seen(stdout="", ending=SUCCESS, stderr="", **more):
    return Observation(Output(stdout.encode()), Output(stderr.encode()), ending, **more)


def finding(rules, *pairs):
    return judge(rules, [Trial(f"/run/{number}", *pair) for number, pair in enumerate(pairs)])[0]


def signed(*pairs, **rules):
    return signature(finding(Rules(**rules), *pairs), {})


@pytest.mark.parametrize(
    ("oracle", "binary", "rules", "passes"),
    [
        ("RangeError: far", "panic: corrupt heap", {}, False),
        ("RangeError: far", "Uncaught RangeError", {}, True),
        ("panic: far", "panic: too far", {}, True),
        ("panic: far", f"panic: far\n{UBSAN}", {}, False),
        ("RangeError: far", "fatal: bad node", {"crash": "bad node"}, False),
        (None, "panic: corrupt heap", {}, False),
        (None, "panic: far", {"stderr_pattern": compile_pattern(b"panic: far", "")}, True),
        (None, "far\npanic: heap", DECLARES_FAR, False),
        (None, "panic: far\n\ngoroutine 1 [running]:", DECLARES_FAR, True),
        (None, "thread 'a' panicked at b:\nfar", {"stderr_pattern": compile_pattern(b"b:\nfar", "")}, True),
        (None, "panic: far", {"checks_stderr": True}, True),
        (None, f"{TRACEBACK}\nValueError: far", {}, False),
        (None, f"{TRACEBACK}\nValueError: far", DECLARES_FAR, True),
        (None, "thread 'main' panicked at a.rs:1:2:\ntoo far", DECLARES_FAR, True),
        (None, f"far\n{TRACEBACK}\nKeyError", DECLARES_FAR, False),
        (None, f"{UBSAN}\nfar", DECLARES_FAR, False),
        ("RangeError: far", "panic: RangeError: far", DECLARES_FAR, True),
    ],
)
def test_stderr_that_is_not_compared_is_read_for_a_crash(oracle, binary, rules, passes):
    pair = oracle and seen("", FAILURE, oracle), seen("", FAILURE, binary)
    assert (finding(Rules(exit=1, **rules), pair) is None) == passes


def test_so_is_that_of_a_success_and_of_a_skip():
    assert finding(Rules(stderr="never"), (seen(), seen(stderr="panic: x"))).verdict == "diverged"
    assert finding(Rules(), (None, seen(stderr=UBSAN))).verdict == "diverged"
    assert finding(Rules(), (None, seen(stderr=TRACEBACK))) is None  # which it may have handled
    assert finding(Rules(), (None, seen(stderr="Segmentation fault (core dumped)"))).verdict == "diverged"
    skip = Ending("exit", 77)
    assert finding(Rules(skip_exit=77), (seen("", skip), seen("", skip, "panic: x"))).verdict == "diverged"


def test_a_declared_signal_may_come_with_any_message_but_a_sanitizers():
    def aborts(message):
        return finding(Rules(exit="SIGABRT"), (None, seen("", Ending("signal", 6, "SIGABRT"), message)))

    assert aborts("a: a.c:1: main: Assertion `0' failed.") is None
    assert aborts(UBSAN).verdict == "diverged"


def test_a_run_lists_once_the_names_that_nothing_declares(project):
    cases = {"a": "# @slow\n# @owner: me\ntrue\n# @late", "b": "# @slow\n# @known\n# @exit: 0\n# @stage: run"}
    project.shell(cases, "directives.stage = { pattern = '@stage: (.*)' }\n[directives.known]")
    [warning] = [line for line in project.lane().said.splitlines() if "nothing declares" in line]
    assert ": @owner (corpus/a.sh), @slow (corpus/a.sh)." in warning


def test_a_scenario_needs_no_declaring_in_a_generated_program(project):
    made = (
        'command = ["printf", "# @scenario: walks\\n# @slow\\ntrue # %s", "{seed}"]\nname = "made/{seed}.sh"'
    )
    said = project.shell({"a": "true"}, f"[suites.made.generator]\n{made}").lane().said
    assert "have no effect: @slow (made/1.sh)." in said


def test_a_binary_that_skips_alone_is_signed_by_its_output():
    one, other = (signed((seen("2\n"), seen(text, Ending("exit", 77))), skip_exit=77) for text in "01")
    assert one.startswith("diverged:")
    assert one != other


def test_a_skip_that_a_kind_finds_needs_the_oracle_to_skip_too():
    rules = Rules(stderr="never", check=lambda run: Finding("skipped", "no GPU") if run.stderr.size else None)
    assert finding(rules, (seen(), seen(stderr="skip"))).verdict == "diverged"
    assert finding(rules, (seen(stderr="skip"), seen(stderr="skip"))).verdict == "skipped"
    assert finding(rules, (None, seen(stderr="skip"))).verdict == "skipped"


def test_a_timeout_with_nothing_to_compare_is_signed_by_each_sort_of_line():
    def hang(*lines):
        return signed((None, seen("".join(f"{line}\n" for line in lines), TIMEOUT)))

    assert hang("start", "ok 1") == hang("start", "ok 1", "ok 2") != hang("start", "ok 1", "FAIL 2")
    assert hang("tick 1") == hang("tick 1", "tick 2") != hang("tick 2")


def test_a_timeout_is_signed_by_a_crash_in_a_stderr_that_is_not_compared():
    def hang(stderr):
        return signed((seen("", FAILURE), seen("", TIMEOUT, stderr)), exit=1)

    assert hang("") == hang("working\n") != hang("panic: corrupt heap\n")


@pytest.mark.parametrize("ending", [TIMEOUT, Ending("output-limit")])
@pytest.mark.parametrize(
    ("printed", "least"),
    [
        ("".join(f"{number}\n" for number in range(900)), 40),  # goes on past the end
        ("".join(f"wrong {number}\n" for number in range(9)), 8),  # is slow
        ("0\n" + "." * 500, 3),
    ],
)
def test_where_a_run_is_cut_does_not_change_its_signature(ending, printed, least):
    oracle = seen("".join(f"{number}\n" for number in range(12)))
    cuts = {signed((oracle, seen(printed[:size], ending))) for size in range(least, min(len(printed), 300))}
    assert len(cuts) == 1
    assert cuts != {signed((oracle, seen("", ending)))}


def test_a_timeout_is_signed_by_what_was_wrong_before_it():
    def hang(text, **more):
        return signed((seen("one\ntwo\n", **more), seen(text, TIMEOUT)))

    assert {hang("one\ntwo\n"[:size]) for size in range(9)} == {f"timeout:{NO_FACTS}"}
    outputs = ["one\ntwo\n", "1\ntwo\n", "1\n2\n", "one\n2\n", "one\ntwo\nthree\n", "one\nx"]
    assert len(set(map(hang, outputs))) == len(outputs)
    assert hang("one\n2", rules=("numbers",)) == f"timeout:{NO_FACTS}"


@pytest.mark.parametrize(
    ("more", "files"),
    [
        ('kind = "golden"', {"corpus/a-expected.txt": "1\nright\n", "corpus/b-expected.txt": "1\nright\n"}),
        ('kind = "message"', {"corpus/a.out": "*\nright\n", "corpus/b.out": "*\nright\n"}),
        ('kind = "inline"\nexpect = "# out: (.*)"', {}),
    ],
)
def test_a_kind_without_an_oracle_knows_what_was_wrong_before_a_timeout(project, more, files):
    case = "# out: 1\n# out: right\necho 1; echo {}; sleep 30"
    project.shell({"a": case.format("right"), "b": case.format("WRONG")}, f"timeout = 0.7\n{more}")
    results = project.write(files).lane().results
    assert results["a"]["signature"] == f"timeout:{NO_FACTS}" != results["b"]["signature"]
    assert "before that, stdout differs at byte 2" in results["b"]["reason"]


def test_a_flaky_binary_is_signed_by_what_every_run_got_wrong():
    def flaky(steady, *values):
        return signed(*((seen("4\n0\n"), seen(f"{steady}\n{value}\n")) for value in values))

    assert flaky(4, 17, 18) == flaky(4, 71, 72, 73) != flaky(5, 17, 18) != flaky(6, 17, 18)
    assert flaky(4, 0, 18) == f"flaky:{NO_FACTS}"


def test_an_unstable_oracle_excuses_only_what_varies():
    def unstable(steady):
        return signed(*((seen(f"4\ntook {time}\n"), seen(f"{steady}\ntook 0\n")) for time in (17, 18)))

    assert unstable("4") == f"oracle-unstable:{NO_FACTS}"
    assert len({unstable(text) for text in ("4", "5", "4\nheap corrupted")}) == 3


def test_a_finding_without_facts_is_signed_by_the_output():
    runs = [seen("a"), seen("b"), seen("a", stderr="c")]
    assert len({signed((None, run), check=lambda _: Finding("diverged", "noise")) for run in runs}) == 3


def test_a_kind_cannot_excuse_a_compilers_crash_or_sign_all_its_errors_alike(project):
    kind = (
        "from lanes.kinds import Finding, Suite\nclass Rejected(Suite):\n"
        "    def check_build(self, case, failure):\n"
        "        return Finding('diverged', 'odd') if 'odd' in failure.log else None\n"
    )
    cases = {
        "declines": "exit 1",
        "dies": "kill -SEGV $$",
        "a": "echo odd a; exit 1",
        "b": "echo odd b; exit 1",
    }
    project.shell(cases, 'kind = "kind.py:Rejected"').write({"kind.py": kind, "compile.sh": '. "$1"'})
    done = project.lane()
    assert done.verdicts == {"declines": "pass", "dies": "build-failed", "a": "diverged", "b": "diverged"}
    assert done.results["a"]["signature"] != done.results["b"]["signature"]


def test_a_failure_shows_the_error_of_an_oracle_that_failed_too(project):
    case = "# @exit: 1\n" + sides("echo 'no module named x' >&2; exit 1", "echo fine")
    assert "no module named x" in project.shell({"a": case}).lane().stdout


def test_a_server_that_was_ended_at_its_limit_is_named():
    oracle = seen("", TIMEOUT, driver=seen("", FAILURE))
    assert "the oracle's server at its time limit" in finding(Rules(), (oracle, None)).reason


@pytest.mark.skipif(sys.platform != "linux", reason="it cuts an ELF program short")
def test_half_a_program_is_the_compilers_fault_even_if_the_next_is_whole(project):
    once = 'if mkdir tried; then head -c -9 /bin/true; else cat /bin/true; fi >"$2"'
    result = project.shell({"a": ""}).write({"compile.sh": once}).lane().results["a"]
    assert (result["verdict"], result.get("retried", "")) == ("build-failed", "")
    with pytest.raises(HarnessError, match="disk"):
        truncated_program("compiler", "program", b"write: No space left on device")


@pytest.mark.parametrize(("size", "truncated"), [(20, True), (100, True), (179, True), (180, False)])
def test_a_32_bit_program_ends_with_its_table_of_sections(tmp_path, size, truncated):
    header = b"\x7fELF\1\2".ljust(32, b"\0") + struct.pack(">I10xHH", 100, 40, 2)
    (tmp_path / "program").write_bytes(header.ljust(200, b"\0")[:size])
    assert is_truncated(str(tmp_path / "program")) == truncated


@given(st.text("a*?\\/[]", min_size=1, max_size=5), st.text("a*?\\/[]", min_size=1, max_size=5))
def test_an_escaped_id_matches_itself_alone(one, other):
    glob = globs.escape(one)
    for case_id in (one, other, glob):
        assert globs.matches(glob, case_id) == globs.Globs([glob]).cover(case_id) == (case_id == one)


def test_bless_escapes_an_id_and_finds_its_entry_again(project):
    project.shell({"op*": "echo $SIDE", "op+": ""})
    project.crosslane("bless", "--run", project.lane().out, "--reason", "known")
    assert project.lane().verdicts == {"op*": "xfail", "op+": "pass"}
    fixed = project.shell({"op*": ""}).lane()
    assert "removed" in project.crosslane("bless", "--run", fixed.out).stdout


def test_a_directive_can_name_a_variable_and_a_lone_cr_is_no_line_end(project):
    more = (
        'kind = "inline"\nexpect = { pattern = "# out: (.*)", text = "{1} {line}" }\n'
        "directives.set = { pattern = '^# set (.*):(.*)', env = { '{1}' = '{2}' } }"
    )
    cases = {"a": '# set SHADE:teal\nx="a\rb"\necho $SHADE 3 # out: teal\n', "b": "# set A=B:c\n"}
    assert project.shell(cases, more, SHELL).lane().verdicts == {"a": "pass", "b": "skipped"}
