"""Campaigns over the mutants of a suite's own cases."""

import base64
import json
import re
import signal
import sys
import time
from types import SimpleNamespace

import pytest
from workspace import CHECKOUT, hosts, need_programs

from lanes.commands.fuzz import time_share

# The language is awk. The "compiler" passes a program through sed, which plants the fault.
COMPILER = """
[compiler]
run = ["sh", "engine.sh", "{source}", "{flags}"]
"""
ORACLE = '[oracle]\nrun = ["awk", "-f", "{source}"]\n'
MODES = 'modes = { plain = ["plain"], fast = ["fast"] }\n'
SUITE = '[suites.s]\nfiles = "cases/*.awk"\nuses = ["engine.sh"]\n'
RUN = 'exec awk -f "$1"\n'
# No case has a number of three digits.
IS_LARGE = """grep -q '[0-9][0-9][0-9]' "$1" """
WRONG = """exec awk "$(sed 's/[0-9][0-9][0-9][0-9]*/5/g' "$1")"\n"""
CASES = {
    "cases/sum.awk": "BEGIN {\n  a = 3\n  print(a + 4)\n  print(a * 2)\n}\n",
    "cases/text.awk": 'BEGIN {\n  print(length("abc") - 1)\n}\n',
}


def corpus(project, engine, toml=COMPILER + ORACLE + SUITE, cases=CASES):
    return project.write({"lanes.toml": toml, "engine.sh": engine, **cases})


def fuzz(project, *words, count=2, out=None):
    out = out or project.new_out()
    seeds = ("--seed", 1, "--count", count, "--jobs", 1) if count else ()
    return project.crosslane("fuzz", *seeds, "--out", out, *words, out=out)


def counts(done):
    return json.loads((done.out / "campaign.json").read_bytes())["counts"]


def first(done):
    assert done.status == 1, done.said
    return done.report["results"][0]


@pytest.mark.smoke
def test_a_finding_is_stored_whole_and_reproduces_and_reduces(project, tmp_path):
    done = fuzz(corpus(project, WRONG))

    found = first(done)
    assert (found["verdict"], "#mutant-" in found["case"]) == ("diverged", True)
    assert base64.b64decode(found["mutant"]) == next(done.out.glob("findings/1/*")).read_bytes()
    project.write(dict.fromkeys(CASES, "BEGIN { }\n"))  # so that no seed gives it again
    named = ("--run", done.out, "--case", found["case"])
    assert project.crosslane("repro", *named).status == 0
    reduced = project.crosslane("reduce", *named, "--output", tmp_path / "small.awk", "--jobs", 1)
    assert reduced.status == 0, reduced.said
    assert (tmp_path / "small.awk").read_text().count("print") == 1


def test_a_bug_is_reduced_and_promoted(project):
    done = fuzz(corpus(project, WRONG), "--reduce", count=1)

    assert first(done)["verdict"] == "diverged"
    output = project.root / "cases/bug.awk"
    promoted = project.crosslane("promote", "--run", done.out / "bugs/1", "--output", output, "--reason", "r")
    assert promoted.status == 0, promoted.said
    assert project.lane().verdicts["bug"] == "xfail"


def test_a_seed_gives_the_same_mutants_with_more_jobs_and_in_shards(project, tmp_path):
    log = tmp_path / "logs" / "sums"
    log.parent.mkdir()
    toml = f'{COMPILER}{ORACLE}{SUITE}writable = ["{log.parent}"]\n'
    corpus(project, f'cksum <"$1" >>{log}\n{WRONG}', toml)

    def programs(*runs):
        log.write_text("")
        for words in runs:
            fuzz(project, "--seed", 1, "--count", 4, *words, count=0)
        return set(log.read_text().splitlines())

    alone = programs(("--jobs", 1))
    assert len(alone) > 6
    assert programs(("--jobs", 2, "--shard", "2/2"), ("--jobs", 2, "--shard", "1/2")) == alone


def test_a_failing_case_is_no_parent(project):
    done = fuzz(corpus(project, "echo wrong"))

    assert done.status == 3
    assert "No case of the suite 's' can be mutated" in done.said
    assert "is diverged" in done.said


@pytest.mark.parametrize(
    "conduct",
    [
        "echo 'not implemented' >&2; exit 1",
        "echo 'RangeError: too large'; exit",
        "echo '<at 0x12345678>'; exit",
    ],
)
def test_what_is_left_to_the_implementation_is_no_finding(project, conduct):
    done = fuzz(corpus(project, f"if {IS_LARGE}; then {conduct}; fi\n{RUN}"), count=1)

    assert done.status == 0, done.said
    assert f"{counts(done)['excused']} cells excused, as " in done.said
    assert "excused, as " in (done.out / "known/1/why.txt").read_text()


@pytest.mark.parametrize(("engine", "status"), [('"awk", "-f"', 1), ('"sh", "engine.sh"', 0)])
def test_the_engines_have_to_confirm_the_oracle(project, engine, status):
    toml = f'{COMPILER}{ORACLE}{SUITE}[engines.third]\nrun = [{engine}, "{{source}}"]\n'

    assert fuzz(corpus(project, WRONG, toml), count=1).status == status


def test_one_engine_that_rejects_the_mutant_outweighs_one_that_confirms_it(project):
    toml = f"""{COMPILER}{ORACLE}{SUITE.replace('"engine.sh"', '"*.sh"')}
[engines.third]\nrun = ["awk", "-f", "{{source}}"]
[engines.fourth]\nrun = ["sh", "small.sh", "{{source}}"]\n"""
    corpus(project, WRONG, toml).write({"small.sh": f"if {IS_LARGE}; then exit 1; fi\n{RUN}"})

    done = fuzz(project, count=1)

    assert (done.status, counts(done)["excused"] > 0) == (0, True), done.said


@pytest.mark.parametrize(("seconds", "verdicts"), [(0.7, []), (60, ["timeout"])])
def test_a_hang_is_a_finding_and_a_slower_mutant_is_not(project, tmp_path, seconds, verdicts):
    cases = {"cases/one.awk": "BEGIN { print(1) }\n"}
    engine = f"""cmp -s "$1" original || sleep {seconds}\n{RUN}"""
    toml = COMPILER + ORACLE + SUITE.replace('"engine.sh"', '"engine.sh", "original"') + "timeout = 2\n"
    done = fuzz(corpus(project, engine, toml, cases | {"original": cases["cases/one.awk"]}), count=1)

    assert [one["verdict"] for one in done.report["results"]] == verdicts, done.said


def test_a_crash_on_an_invalid_program_is_found_and_reduced(project):
    toml = (
        COMPILER
        + '[oracle]\nrun = ["sh", "strict.sh", "{source}"]\n'
        + SUITE.replace('"engine.sh"', '"*.sh"')
    )
    corpus(project, f"{IS_LARGE} && kill -SEGV $$\n{RUN}", toml)
    project.write({"strict.sh": f"{IS_LARGE} && exit 2\n{RUN}"})

    done = fuzz(project, "--reduce", count=1)

    assert first(done)["verdict"] == "crashed"
    assert len(next(done.out.glob("bugs/1/*.awk")).read_text().strip()) < 12


def golden(project, engine, modes):
    toml = f'{COMPILER}{modes}{SUITE}kind = "golden"\n'
    goldens = {"cases/sum-expected.txt": "7\n6\n", "cases/text-expected.txt": "2\n"}
    return corpus(project, engine, toml, CASES | goldens)


@pytest.mark.parametrize(("right", "wrong"), [("plain", "fast"), ("fast", "plain")])
def test_without_an_oracle_the_modes_are_compared_and_an_engine_tells_the_wrong_one(project, right, wrong):
    engine = ORACLE.replace("oracle", "engines.third")
    done = fuzz(golden(project, f'[ "$2" = {right} ] && {RUN}{WRONG}', MODES + engine), "--reduce", count=1)

    found = first(done)
    assert (found["verdict"], found["mode"]) == ("diverged", "fast")
    assert "compared with 'plain'" in done.said
    assert (f"wrong mode: {wrong}\n" in done.said, "DOUBTFUL" in done.said) == (True, False), done.said
    assert project.crosslane("repro", "--run", done.out, "--case", found["case"]).status == 0
    output = project.root / "cases/bug.awk"
    promoted = project.crosslane("promote", "--run", done.out / "bugs/1", "--output", output, "--reason", "r")
    assert promoted.status == 0, promoted.said
    results = project.lane("--filter", "bug").report["results"]
    assert {one["mode"]: one["verdict"] for one in results} == {right: "pass", wrong: "xfail"}


def test_with_no_engine_neither_mode_is_blamed_or_promoted(project):
    done = fuzz(golden(project, f'[ "$2" = fast ] && {RUN}{WRONG}', MODES), "--reduce", count=1)

    assert ("wrong mode: plain or fast" in done.said, "fails on" in done.said) == (True, False), done.said
    words = ("--run", done.out / "bugs/1", "--output", "cases/bug.awk", "--reason", "r")
    project.crosslane("promote", *words).refused("no engine tells")
    assert not list(project.root.glob("cases/bug*"))


def blessed(project):
    assert project.crosslane("bless", "--run", project.lane().out, "--reason", "known").status == 0
    return project


LOOP = "while :; do :; done"
ODD = {"cases/odd.awk": 'BEGIN { print(toupper("a")) }\n'}


@pytest.mark.parametrize("words", [(), ("--reduce",)])
def test_an_expected_silent_crash_hides_no_other(project, words):
    engine = f'cmp -s "$1" odd && kill -SEGV $$\n{IS_LARGE} && kill -SEGV $$\n{RUN}'
    toml = COMPILER + ORACLE + SUITE.replace('"engine.sh"', '"engine.sh", "odd"')
    corpus(project, engine, toml, CASES | ODD | {"odd": ODD["cases/odd.awk"]})

    assert first(fuzz(blessed(project), *words, count=1))["verdict"] == "crashed"


def test_an_expected_wrong_number_hides_no_other(project):
    cases = CASES | {"cases/odd.awk": "BEGIN { print(7.5) }\n"}
    corpus(project, WRONG.replace("sed '", "sed 's/7[.]5/6.5/; "), cases=cases)

    assert first(fuzz(blessed(project), "--reduce", count=1))["verdict"] == "diverged"


def test_a_case_that_fails_unchanged_is_no_pass_until_it_is_expected(project):
    engine = f'cmp -s "$1" odd && kill -SEGV $$\n{RUN}'
    toml = COMPILER + ORACLE + SUITE.replace('"engine.sh"', '"engine.sh", "odd"')
    done = fuzz(corpus(project, engine, toml, CASES | ODD | {"odd": ODD["cases/odd.awk"]}), count=1)

    assert (done.status, "cases/odd.awk (crashed)" in done.said) == (3, True), done.said
    assert fuzz(blessed(project), count=1).status == 0


@pytest.mark.parametrize(
    ("conduct", "passes"), [(LOOP, False), ("yes", False), (f"timeout 2 sh -c '{LOOP}'", True)]
)
def test_a_case_that_hangs_or_floods_unchanged_is_no_pass_but_a_slow_one_is(project, conduct, passes):
    engine = f'if grep -q toupper "$1"; then {conduct}; fi\n{RUN}'
    toml = f"{COMPILER}{ORACLE}{SUITE}timeout = {30 if passes else 2}\n"

    done = fuzz(corpus(project, engine, toml, CASES | ODD), count=1)

    assert (done.status == 0) == passes, done.said


@pytest.mark.parametrize("said", ["lua: x:1: abc", r"lua: 7\nstack traceback:\n\t[C]: in function 'assert'"])
def test_a_failed_assertion_with_a_message_is_a_finding(project, said):
    engine = f'if {IS_LARGE}; then printf "{said}\\n" >&2; exit 1; fi\n{RUN}'
    cases = {"cases/a.awk": 'function assert(a, b) { print(a) }\nBEGIN {\n  assert(3 + 4, "abc")\n}\n'}

    assert first(fuzz(corpus(project, engine, cases=cases), count=1))["verdict"] == "diverged"


@pytest.mark.parametrize(
    ("table", "status", "said"),
    [
        ('[reduce]\nvalid = ["sh", "missing.sh", "{source}"]', 3, "has to accept each unchanged case"),
        ('[engines.e]\nrun = ["false", "{source}"]', 1, "The engine 'e' cannot run"),
        ('[engines.e]\nrun = ["true", "{source}"]', 1, "The engine 'e' cannot run"),
    ],
)
def test_a_judge_that_fails_on_the_unchanged_case_excuses_nothing(project, table, status, said):
    done = fuzz(corpus(project, WRONG, COMPILER + ORACLE + SUITE + table), count=1)

    assert (done.status, said in done.said) == (status, True), done.said


@pytest.mark.parametrize(("on_mutant", "status"), [("echo 9", 0), ("exit 1", 1)])
def test_a_working_engine_that_cannot_run_the_parent_has_a_say_where_it_gets_as_far(
    project, on_mutant, status
):
    toml = (
        COMPILER
        + ORACLE
        + SUITE.replace("engine.sh", "*.sh")
        + '[engines.e]\nrun = ["sh", "e.sh", "{source}"]'
    )
    cases = {"cases/a.awk": "BEGIN {}\n", "cases/b.awk": "# odd\nBEGIN {\n  a = 3\n  print(a + 4)\n}\n"}
    engine = f"""if {IS_LARGE}; then {on_mutant}; exit; fi; ! grep -q odd "$1" || exit 1\n{RUN}"""
    wrong = f"""if {IS_LARGE} && grep -q odd "$1"; then echo 8; exit; fi\n{RUN}"""

    done = fuzz(corpus(project, wrong, toml, cases).write({"e.sh": engine}), count=5)

    assert (done.status, "cannot run cases/b.awk" in done.said) == (status, True), done.said


def test_a_second_campaign_in_a_folder_names_the_old_findings_and_its_own(project):
    out = fuzz(corpus(project, WRONG), count=1).out

    assert "in this folder: findings/1. New: findings/2." in fuzz(project, count=1, out=out).said


def test_modes_that_agree_pass_whatever_the_golden_says(project):
    assert fuzz(golden(project, RUN, MODES), count=1).status == 0


def test_with_nothing_to_compare_a_crash_is_found_but_nothing_passes(project):
    quiet = fuzz(golden(project, RUN, ""), count=1)
    crashing = fuzz(golden(project, f"{IS_LARGE} && kill -SEGV $$\n{RUN}", ""), count=1)

    assert quiet.status == 3
    assert "two `modes`" in quiet.said
    assert first(crashing)["verdict"] == "crashed"


@hosts("local", "docker")
def test_an_assertion_suite_is_mutated_without_its_harness(project, on):
    engine = """exec sh -c "$(sed 's/[0-9][0-9][0-9][0-9]*/5/g' "$1")"\n"""
    suite = '[suites.s]\nkind = "assertion"\nfiles = "cases/*"\nuses = ["engine.sh"]\nharness = "show.sh"\n'
    files = {"cases/a.sh": "show 1\nshow $((2 + 3))\n", "show.sh": 'show() { echo "$1"; }\n'}
    corpus(project, engine, COMPILER + '[oracle]\nrun = ["sh", "{source}"]\n' + suite, files)

    done = fuzz(project, "--lane", *on, count=1)

    assert b"echo" not in base64.b64decode(first(done)["mutant"])
    assert project.crosslane("repro", "--run", done.out, "--case", first(done)["case"]).status == 0


def test_a_mutant_that_the_validity_check_rejects_is_no_finding(project):
    valid = """[reduce]\nvalid = ["sh", "-c", '! grep -q "[0-9][0-9][0-9]" "$0"', "{source}"]\n"""

    done = fuzz(corpus(project, WRONG, COMPILER + ORACLE + SUITE + valid), count=1)

    assert done.status == 0, done.said
    assert counts(done)["invalid"]


def test_a_mutant_is_confined(project, tmp_path):
    done = fuzz(corpus(project, f"{IS_LARGE} && echo >{tmp_path}/escaped && echo 1\n{RUN}"), count=1)

    assert done.status == 0, done.said
    assert counts(done)["confined"]
    assert not (tmp_path / "escaped").exists()


def test_a_mutant_keeps_its_parents_directives_and_neighbours(project):
    toml = (COMPILER + ORACLE).replace('"awk", "-f"', '"sh"').replace('"engine.sh", ', "")
    case = '# @env: N=4\n. "$(dirname "$0")"/"lib.inc"\nshow $((N + 1))\nshow 2\n'
    files = {"cases/a.sh": case, "cases/lib.inc": 'show() { [ "$N" = 4 ] && echo "$1"; }\n'}

    done = fuzz(corpus(project, "", toml + '[suites.s]\nfiles = "cases/*.sh"\n', files), count=1)

    assert done.status == 0, done.said
    assert counts(done)["pass"]


def test_a_campaign_that_is_killed_early_resumes_as_it_was_started(project):
    out = project.new_out()
    corpus(project, WRONG)
    process = project.start("fuzz", "--reduce", "--seed", 1, "--count", 1, "--jobs", 1, "--out", out)
    while not (out / "findings/1").exists() and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(signal.SIGKILL)
    project.finish(process)

    done = fuzz(project, "--resume", count=0, out=out)

    assert "1 seed from 1." in done.said
    assert "FOUND: 1 bug." in done.said


def test_a_long_reduction_leaves_a_third_of_the_time_to_new_programs(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time_share, "time", SimpleNamespace(monotonic=lambda: now[0]))
    share = time_share.TimeShare(deadline=90, workers=1)

    now[0] = 1
    assert share.allows_another
    assert not share.is_nearly_over
    with share.counting():
        now[0] = 60
        assert not share.is_used_up
        now[0] = 61
        assert share.is_used_up
    now[0] = 89
    assert not share.allows_another
    assert share.is_nearly_over


def test_the_mutants_of_an_inline_case_are_held_to_the_oracle_and_not_to_its_comments(project):
    toml = f"""{COMPILER}{ORACLE}{SUITE}kind = "inline"\nexpect = '# expect: (.*)'\n"""
    cases = {"cases/a.awk": "BEGIN {\n  print(3 + 4) # expect: 7\n  print(2) # expect: 2\n}\n"}

    assert fuzz(corpus(project, RUN, toml, cases), count=1).status == 0
    assert first(fuzz(corpus(project, WRONG, toml, cases), count=1))["verdict"] == "diverged"


def python_corpus(project, engine):
    python = f'"{sys.executable}", "-I", "-S"'
    toml = f"""[compiler]\nrun = [{python}, "engine.py", "{{source}}"]
[oracle]\nrun = [{python}, "{{source}}"]
[suites.s]\nfiles = "cases/*.py"\nuses = ["engine.py"]\n"""
    case = "n = 3\ntry:\n    print(abs(n))\nexcept:\n    print(0)\n"
    return project.write({"lanes.toml": toml, "engine.py": f"import sys\n{engine}\n", "cases/a.py": case})


def test_a_probe_that_is_a_bugs_own_program_is_not_reduced_again(project):
    engine = "exec(open(sys.argv[1]).read().replace('65536', '5'))"

    case = python_corpus(project, engine).root / "cases/a.py"
    case.write_text(f"# Each probe begins with this.\n{case.read_text()}")

    done = fuzz(project, "--reduce", count=4)

    assert counts(done)["new"] > 1
    assert done.said.count("Reducing ") == 1, done.said


def test_a_probe_of_the_library_is_reported_alone(project):
    engine = "exec(open(sys.argv[1]).read(), {'abs': lambda x: abs(x) + (abs(x) > 2**62)})"

    done = fuzz(python_corpus(project, engine), count=1)

    assert re.fullmatch(rb"print\(abs\(.*\)\)\n", base64.b64decode(first(done)["mutant"]))
    assert project.crosslane("repro", "--run", done.out, "--case", first(done)["case"]).status == 0


def test_a_seed_whose_probes_all_agree_still_compares_a_program(project):
    python = f'["{sys.executable}", "-I", "-S", "{{source}}"]'
    toml = f'[compiler]\nrun = {python}\n[oracle]\nrun = {python}\n[suites.s]\nfiles = "*.py"\n'
    project.write({"lanes.toml": toml, "a.py": "n = 3\ntry:\n    print(abs(n))\nexcept:\n    print(0)\n"})

    done = fuzz(project, count=1)

    assert (done.status, counts(done)["pass"] > 0) == (0, True), done.said


def test_a_name_that_only_the_compiler_knows_is_no_bug(project):
    engine = "exec(open(sys.argv[1]).read(), {'hasattr': lambda x, name: name == 'zork' or hasattr(x, name)})"
    case = "print('zork')\nprint(hasattr(0, 'real'))\nprint(hasattr(1, 'imag'))\n"

    done = fuzz(
        python_corpus(project, engine).write({"cases/a.py": case}),
        "--reduce",
        "--seed",
        1,
        "--count",
        1,
        count=0,
    )

    assert "shows no bug: the oracle does not know the name zork" in done.said
    assert (done.status, done.report["results"]) == (0, [])
    assert b"zork" in next(done.out.glob("known/*/a.py")).read_bytes()


def test_an_error_that_a_reduced_mutant_swallows_is_no_bug(project):
    engine = "exec(open(sys.argv[1]).read(), {'abs': lambda x: abs(x) if abs(x) < 100 else 1 / 0})"
    case = "n = 3\ntry:\n    print(abs(n))\nexcept ZeroDivisionError:\n    pass\n"

    done = fuzz(python_corpus(project, engine).write({"cases/a.py": case}), "--reduce", count=2)

    assert "shows no bug: one side alone has an error" in done.said
    assert "New bug" not in done.said


def test_a_finally_that_is_skipped_after_a_caught_error_is_a_bug(project):
    engine = """text = open(sys.argv[1]).read()
exec('ok = 1\\n' + text.replace('except:', 'except:\\n    ok = 0').replace('finally:', 'if ok:'))"""
    case = "n = 3\ntry:\n    print(abs(n))\nexcept:\n    pass\nfinally:\n    print(n + 1)\n"

    done = fuzz(python_corpus(project, engine).write({"cases/a.py": case}), "--reduce", count=2)

    assert b"finally" in next(done.out.glob("bugs/*/a.py")).read_bytes()


def lua_corpus(project, more=""):
    """It only asserts, and its compiler has a wrong `abs`."""
    need_programs("lua5.4")
    wrong = "local abs = math.abs; math.abs = function(x) return abs(x) > 2^30 and 0 or abs(x) end"
    toml = f"""[compiler]\nrun = ["lua5.4", "-e", "{wrong}", "{{source}}"]
[oracle]\nrun = ["lua5.4", "{{source}}"]\n[suites.s]\nfiles = "*.lua"\n{more}"""
    return project.write({"lanes.toml": toml, "a.lua": "local n = 3\nassert(math.abs(n) == 3)\n"})


@pytest.mark.parametrize("more", ["", '[engines.silent]\nrun = ["true", "{source}"]'])
def test_the_library_is_probed_though_the_corpus_only_asserts(project, more):
    mutant = base64.b64decode(first(fuzz(lua_corpus(project, more), count=1))["mutant"])

    assert re.fullmatch(rb"print\(.*abs\(.*\)\)\n", mutant)


def test_an_engine_that_reads_a_number_otherwise_confirms_nothing_about_it(project):
    """Lua 5.1 keeps one constant for 0 and -0, and to Lua 5.4 they are one integer."""
    need_programs("lua5.1", "lua5.4")
    toml = """[compiler]\nrun = ["sh", "-c", "sed 's/-0/tonumber(\\"-0\\")/g' $0 | lua5.1 -", "{source}"]
[oracle]\nrun = ["lua5.1", "{source}"]\n[engines.new]\nrun = ["lua5.4", "{source}"]
[suites.s]\nfiles = "*.lua"\n"""
    project.write(
        {"lanes.toml": toml, "a.lua": "local n = 0\nassert(math.min(n, 0) * 1 == 0)\nassert(n - 0 == 0)\n"}
    )

    done = fuzz(project, "--reduce", count=2)

    assert "the engine 'new' reads one of its numbers otherwise" in done.said


def test_an_error_of_the_programs_own_that_only_the_oracle_catches_is_a_finding(project):
    toml = lua_corpus(project).root / "lanes.toml"
    wrong = "local real = pcall; pcall = function(f) local ok, e = real(f); "
    wrong += "if not ok and e ~= 'boom' then error(e, 0) end return ok end; local abs"
    toml.write_text(toml.read_text().replace("local abs", wrong))
    project.write({"a.lua": 'print(pcall(function() error("boom", 0) end) == false)\n'})

    assert b"error(" in base64.b64decode(first(fuzz(project, count=2))["mutant"])


def checking_corpus(project, check, wrong):
    """Its one case checks `abs` by itself, and nothing probes the library."""
    engine = f"exec(compile(open(sys.argv[1]).read(), 'a.py', 'exec'), {{'abs': lambda x: {wrong}}})"
    case = f"n = 3\nif abs(n) != n:{check}\n"
    return python_corpus(project, engine).write({"cases/a.py": case, "syntaxes/p.toml": 'suffixes = [".py"]'})


@pytest.mark.parametrize("check", ["\n    raise ValueError(f'wrong for {n}')", " raise KeyError()"])
def test_an_error_that_a_mutant_raises_is_one_bug_whatever_it_says(project, check):
    done = fuzz(checking_corpus(project, check, "x if x == 3 else None"), "--reduce", count=3)

    assert counts(done)["new"] > 1
    assert "FOUND: 1 bug." in done.said, done.said


def test_a_missing_feature_on_the_line_of_a_raise_is_not_the_mutants_own_error(project):
    done = fuzz(checking_corpus(project, " raise KeyError()", "x if x == 3 else lacking"), count=2)

    assert (done.status, "as of a missing feature" in done.said) == (0, True), done.said


def open_corpus(project, pattern):
    syntax = (CHECKOUT / "syntaxes/lua.toml").read_text()
    syntax = syntax.replace("[unspecified]", f"[unspecified]\n'a size' = '{pattern}'")
    return lua_corpus(project).write({"syntaxes/lua.toml": syntax})


def test_what_the_syntax_leaves_open_is_no_bug_and_is_reduced_however_often_it_shows(project):
    syntax = 'suffixes = [".awk"]\nunspecified."a size" = "[0-9]{3}"\n'
    cases = {"cases/a.awk": "BEGIN {\n  print(3)\n}\n", "syntaxes/awk.toml": syntax}

    done = fuzz(corpus(project, WRONG, cases=cases), "--reduce", count=10)

    assert done.said.count("shows no bug: the language leaves open a size") > 5
    assert done.status == 0, done.said
    assert any(b"print" in path.read_bytes() for path in done.out.glob("known/*/a.awk"))


def test_what_the_syntax_leaves_open_hides_no_bug_in_the_same_function(project):
    done = fuzz(open_corpus(project, r"abs\([^-]"), "--reduce", count=1)

    assert "abs(-" in next(done.out.glob("bugs/*/a.lua")).read_text(), done.said


def test_a_faulty_pattern_is_bad_usage(project):
    done = fuzz(open_corpus(project, "x*"), count=1)

    assert (done.status, "matches empty text" in done.said) == (2, True)


@pytest.mark.parametrize(("lacks", "status"), [("abs", 0), ("float", 1), ("print", 1)])
def test_an_engine_that_cannot_run_the_parent_has_a_say_on_one_line(project, lacks, status):
    python_corpus(project, "exec(open(sys.argv[1]).read(), {'abs': lambda x: abs(x) if x == 3 else 4})")
    toml = project.root / "lanes.toml"
    engine = f"import sys; exec(open(sys.argv[1]).read(), dict({lacks}=None))"
    toml.write_text(
        f'{toml.read_text()}[engines.old]\nrun = ["{sys.executable}", "-c", "{engine}", "{{source}}"]'
    )
    project.write({"cases/a.py": "print(abs(3), float(1))\n"})

    done = fuzz(project, "--reduce", count=1)

    assert done.status == status, done.said
    assert ("shows no bug: the engine 'old' does not confirm" in done.said) == (not status)


def test_the_words_of_a_comment_are_not_the_programs_own(project):
    engine = f"if {IS_LARGE}; then echo native code; exit; fi\n{RUN}"
    cases = {"cases/a.awk": "BEGIN {\n  print(3 + 4) # native code\n}\n"}
    syntax = {"syntaxes/awk.toml": "suffixes = ['.awk']\ncomments = ['#[ a-z]*']\n"}

    done = fuzz(corpus(project, engine, cases=cases | syntax), "--reduce", count=1)

    assert "shows no bug: the difference is in the implementation's own words" in done.said
    assert done.status == 0, done.said


def test_two_faults_are_not_one_for_being_printed_where_no_test_prints(project):
    toml = lua_corpus(project).root / "lanes.toml"
    wrong = "local sqrt = math.sqrt; math.sqrt = function(x) return x > 2^30 and 0 or sqrt(x) end; local abs"
    toml.write_text(toml.read_text().replace("local abs", wrong))
    project.write({"b.lua": "assert(math.sqrt(4) == 2)\n"})

    done = fuzz(project, "--reduce", count=2)

    programs = [path.read_text() for path in done.out.glob("bugs/*/*.lua")]
    assert all(any(name in one for one in programs) for name in ("abs", "sqrt")), done.said


@pytest.mark.parametrize(("printer", "key"), [("prnt(VALUE)", "printers"), ("print(VALUE)", "guards")])
def test_a_printer_or_guard_that_does_not_work_is_named(project, printer, key):
    syntax = f'suffixes = [".lua"]\nprinters = ["{printer}"]\nguards = ["try BODY else HANDLER"]\n'

    done = fuzz(lua_corpus(project).write({"syntaxes/ours.toml": syntax}), count=1)

    assert f"none of the syntax's `{key}`" in done.said
