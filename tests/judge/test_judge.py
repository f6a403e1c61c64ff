"""Properties of the judging. Above all: nothing passes that should not."""

from hypothesis import given
from hypothesis import strategies as st

from lanes.core.observation import SUCCESS, Ending, Observation, Output, SanitizerReport
from lanes.core.terminal_text import visible
from lanes.core.verdicts import worst_status
from lanes.judge.difference import first_difference
from lanes.judge.signature import masked
from lanes.judge.stored_observation import restore, store
from lanes.judge.trials import Rules, Trial, judge

BYTES = st.sampled_from([b"", b"a", b"a\n", b"a\r\n", b"\xfe", b"\xff"])
ENDINGS = st.sampled_from(
    [
        *[SUCCESS] * 8,
        *(Ending("exit", code) for code in (3, 139, 256)),
        Ending("signal", detail="SIGSEGV"),
        Ending("exception", 0xC0000005),
        *map(Ending, ("timeout", "output-limit", "not-started", "stopped")),
    ]
)
SEEN = st.builds(Observation, st.builds(Output, BYTES), st.builds(Output, BYTES), ENDINGS)
PAIRS = st.tuples(SEEN, SEEN) | SEEN.map(lambda seen: (seen, seen))
EXITS = st.sampled_from([0, 0, 3, 139, "SIGSEGV", None])


def verdict(rules, *pairs):
    finding, _ = judge(rules, [Trial("/run/1", *pair) for pair in pairs])
    return finding.verdict if finding else "pass"


def seen(stdout=b"", ending=SUCCESS, stderr=b"", **more):
    return Observation(Output(stdout), Output(stderr), ending, **more)


@given(PAIRS, EXITS)
def test_a_pass_is_exactly_equal_bytes_and_the_declared_ending(pair, declared):
    oracle, binary = pair
    ending = oracle.ending
    as_declared = {None: ending.kind == "exit", "SIGSEGV": ending.kind == "signal"}.get(
        declared, ending == Ending("exit", declared)
    )
    same = (oracle.stdout.read(), ending) == (binary.stdout.read(), binary.ending)
    same_stderr = ending != SUCCESS or oracle.stderr.read() == binary.stderr.read()
    assert (verdict(Rules(declared), pair) == "pass") == (as_declared and same and same_stderr)


@given(st.lists(PAIRS, min_size=1, max_size=4), PAIRS, EXITS)
def test_another_run_never_turns_a_failure_into_a_pass(pairs, another, declared):
    rules = Rules(declared)
    assert verdict(rules, *pairs, another) != "pass" or verdict(rules, *pairs) == "pass"


def test_precedence():
    ladder = {
        "oracle-failed": (seen(ending=Ending("timeout")), seen()),
        "sanitizer": (seen(), seen(sanitizer_report=SanitizerReport("leak", (), ""))),
        "timeout": (seen(), seen(ending=Ending("timeout"))),
        "crashed": (seen(), seen(ending=Ending("signal", detail="SIGBUS"))),
        "oracle-unstable": (seen(b"other"), seen(b"third")),
        "flaky": (seen(), seen()),
        "diverged": (seen(), seen(b"wrong")),
    }
    for rung, name in enumerate(ladder):
        assert verdict(Rules(), *reversed(list(ladder.values())[rung:])) == name


def test_a_loader_that_gives_up_is_a_crash_even_where_its_exit_code_is_declared():
    refusal = seen(ending=Ending("exit", 127), stderr=b"./a: error while loading shared libraries: libx.so")
    assert verdict(Rules(127), (seen(ending=Ending("exit", 127)), refusal)) == "crashed"


def test_an_unknown_verdict_is_a_failure():
    assert (worst_status(["pass", "from-the-future"]), worst_status(["diverged", "not-run"])) == (1, 3)


@given(st.integers(0, 600_000), st.binary(max_size=9), st.binary(max_size=9))
def test_the_first_difference_is_found_across_chunks(shared, ours, theirs):
    start = (b"line\n" * shared)[:shared]
    found = first_difference("stdout", Output(start + ours), Output(start + theirs))
    assert (found is None) == (ours == theirs)
    if found:
        expected, actual, at = start + ours, start + theirs, found.offset
        assert expected[:at] == actual[:at]
        assert expected[at : at + 1] != actual[at : at + 1]
        assert found.line == expected.count(b"\n", 0, at) + 1
        assert (found.expected, found.actual) == (expected[found.start :], actual[found.start :])


@given(st.integers(-30, 5), st.lists(st.sampled_from([b"/tmp/run", b"/tmp/run/work", b"/tmp/", b"x"])))
def test_masking_in_pieces_is_masking_the_whole(offset, pieces):
    data = b"." * ((1 << 18) + offset) + b"".join(pieces)
    whole = data.replace(b"/tmp/run/work", b"W").replace(b"/tmp/run", b"R")
    assert b"".join(masked(Output(data), {"/tmp/run": "R", "/tmp/run/work": "W"})) == whole


@given(st.binary(), st.binary())
def test_different_bytes_never_look_alike(ours, theirs):
    assert (visible(ours) == visible(theirs)) == (ours == theirs)
    assert visible(ours).isprintable()


@given(st.binary() | st.text().map(str.encode), ENDINGS)
def test_a_stored_observation_comes_back_whole(data, ending):
    assert restore(store(seen(data, ending, data[::-1]))) == seen(data, ending, data[::-1])
