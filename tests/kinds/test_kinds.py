"""Each built-in kind passes what is right, and catches a planted fault."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from workspace import CHECKOUT, COMPILE_SH, SHELL, hosts, need

from lanes.kinds.message import line_matches

ENGINE = '[compiler]\nrun = ["sh", "{source}"]\n'
COMPILER = '[compiler]\nbuild = ["sh", "compile.sh", "{source}", "{output}"]\n'
either_tool = pytest.mark.parametrize("tool", [ENGINE, COMPILER], ids=["engine", "compiler"])


def suite(project, kind, files, more="", tool=ENGINE):
    table = f'[suites.own]\nkind = "{kind}"\nfiles = "t/*"\n{more}\n'
    project.write({"lanes.toml": tool + table, "compile.sh": COMPILE_SH})
    return project.write({f"t/{name}": text for name, text in files.items()})


def by_id(done):
    return {result["case"]: result for result in done.report["results"]}


def verdicts(done):
    return {name.removeprefix("t/"): result["verdict"] for name, result in by_id(done).items()}


@hosts("local", "docker")
def test_the_example_passes_and_each_kind_catches_its_fault(project, on):
    shutil.copytree(CHECKOUT / "examples/engine", project.root, dirs_exist_ok=True)
    clean = project.lane(*on)
    assert set(verdicts(clean).values()) == {"pass"}, clean.said
    timed = by_id(clean)["benchmark/sieve.js"]
    assert min(timed["binary_seconds"], timed["oracle_seconds"]) > 0
    faults = {
        "golden/task_order.js": ("queueMicrotask", "setImmediate"),
        "message/uncaught.js": ("too far", "too near"),
        "assertion/typed_arrays.js": ("255", "254"),
        "benchmark/sieve.js": ("(primes)", "(primes + process.execArgv.length)"),
        "expect/numbers.js": ("(16)", "(8)"),
        "fuzz/varint.h": ("    return 0;", "    return 9;"),
        "harness/test262-host.js": ("context.JSON.parse(text);", "; if (/FIXTURE/.test(key)) throw 1;"),
    }
    for name, (old, new) in faults.items():
        project.write({name: (project.root / name).read_text().replace(old, new)})
    failed = {name: verdict for name, verdict in verdicts(project.lane(*on)).items() if verdict != "pass"}
    assert failed == {
        **dict.fromkeys(list(faults)[:5], "diverged"),
        **{f"fuzz/inputs/{name}": "crashed" for name in ("empty", "cut-short", "too-long")},
        "unit/varint.c#cut_short": "diverged",
        "test262/test/language/live-binding.js#module": "diverged",
        "test262/test/language/missing-export.js#module": "diverged",
    }


@either_tool
def test_golden(project, tool):
    goldens = {
        "right": b"hi\n",
        "prefix": b"h",
        "crlf": b"hi\r\n",
        "bom": b"\xef\xbb\xbfhi\n",
        "wide": "hi\n".encode("utf-16"),
        "trimmed": b"hi",
        "exits": b"hi\n",
    }
    files = {f"{name}.sh": "echo hi" for name in [*goldens, "missing", "shouted"]}
    files |= {f"{name}-expected.txt": text for name, text in goldens.items()}
    files |= {"exits.sh": "echo hi; exit 1", "SHOUTED-Expected.TXT": "hi\n", "silent.sh": ""}
    done = suite(project, "golden", files, tool=tool).lane()
    assert {name for name, verdict in done.verdicts.items() if verdict != "diverged"} == {"right", "shouted"}
    causes = {"crlf": "has CRLF", "bom": "byte-order mark", "wide": "UTF-16", "trimmed": "line breaks"}
    for name, cause in (causes | {"missing": "`bless`", "silent": "`bless`"}).items():
        assert cause in done.results[name]["reason"]


def test_a_golden_is_part_of_the_corpus_and_can_be_blessed(project):
    before = suite(
        project, "golden", {"a.sh": "echo new", "a-expected.txt": "old\n", "b.sh": "echo b"}
    ).lane()
    blessed = project.crosslane("bless", "--run", before.out, "--reason", "intended")
    assert "+new" in blessed.stdout.replace(" ", ""), blessed.said
    after = project.lane()
    assert after.verdicts == {"a": "pass", "b": "pass"}
    assert before.report["runs"][0]["corpus"] != after.report["runs"][0]["corpus"]


@either_tool
def test_message(project, tool):
    patterns = {
        "right": "*/%(basename)s:*: bad\nsaid (a+b)\n",
        "saved": "\ufeff*: bad\r\nsaid (a+b)",
        "short": "*: bad\n",
        "long": "*: bad\nsaid *\n*\n",
        "prefix": "*: ba\nsaid *\n",
        "across": "*\n",
    }
    files = {
        f"{name}.sh": f'echo "said (a+b)" >&2; echo "/x/{name}.sh:12: bad"' for name in [*patterns, "none"]
    }
    files |= {f"{name}.out": text for name, text in patterns.items()}
    done = suite(project, "message", files, tool=tool).lane()
    assert {name for name, verdict in done.verdicts.items() if verdict != "diverged"} == {"right", "saved"}
    assert "actual: said (a+b)" in done.stdout


def test_a_message_file_in_utf_16_is_named(project):
    done = suite(project, "message", {"a.sh": "echo hi", "a.out": "hi\n".encode("utf-16")}).lane()
    assert done.verdicts == {"a": "error"}
    assert "a.out is saved as UTF-16" in done.results["a"]["reason"]


@given(st.text("ab*", max_size=7), st.text("ab*", max_size=7))
def test_a_line_matches_as_a_regular_expression_would(pattern, line):
    assert line_matches(pattern.encode(), line.encode(), b"") == bool(
        re.fullmatch(pattern.replace("*", ".*"), line)
    )


def test_wildcards_never_backtrack_and_a_name_is_text():
    assert not line_matches(b"*a" * 500 + b"*b*", b"a" * 100_000, b"")
    assert not line_matches(b"%(basename)s", b"abc.js", b"a*.js")


@either_tool
def test_assertion_loads_its_harness_in_order(project, tool):
    files = {
        "z.sh": "one=1",
        "a.sh": '\ufeffsame() { [ "$one" = "$1" ] || exit 1; }',
        "holds.sh": "same 1",
        "fails.sh": "same 2",
        "declared.sh": "# @exit: 1\nsame 2",
        "more.sh": "# Files: two.sh\r\nsame 2",
    }
    suite(project, "assertion", files, 'harness = ["t/z.sh", "t/a.sh"]', tool).write({"two.sh": "one=2"})
    assert project.lane().verdicts == {
        "holds": "pass",
        "fails": "diverged",
        "declared": "pass",
        "more": "pass",
    }


def test_a_flags_line_reaches_the_engine(project):
    body = "false\nexit 3\n"  # under -e, it ends with 1
    files = {
        "flagged.sh": f"# @exit: 1\n# Flags: -u\r\n#Flags: '-e'\n{body}",
        "bare.sh": f"# @exit: 1\n{body}",
    }
    assert suite(project, "assertion", files).lane().verdicts == {"flagged": "pass", "bare": "diverged"}


UNIT = """case $1 in
--list) printf 'good\\r\\nfails\\nquits\\nskips\\ncrashes\\na[1]\\n';;
fails) echo "ok $1"; exit 1;;
quits) ;;
skips) echo "skip $1";;
crashes) kill -SEGV $$;;
*) echo "ok $1";;
esac
"""


@either_tool
def test_unit(project, tool):
    files = {"u.sh": UNIT, "empty.sh": "", "twice.sh": "echo a; echo a", "broken.sh": "echo a; exit 1"}
    suite(project, "unit", files, "passed = '^ok {test}$'\nskipped = '^skip {test}$'", tool)
    assert verdicts(project.lane()) == {
        **dict.fromkeys(["u.sh#good", "u.sh#a[1]"], "pass"),
        **dict.fromkeys(["u.sh#fails", "u.sh#quits", "empty.sh", "twice.sh", "broken.sh"], "diverged"),
        "u.sh#skips": "skipped",
        "u.sh#crashes": "crashed",
    }
    assert verdicts(project.lane("--select", "t/u.sh#g*")) == {"u.sh#good": "pass"}


GTEST = """
#include <gtest/gtest.h>
TEST(Sums, Holds) { EXPECT_EQ(2, 1 + 1); }
TEST(Sums, HoldsNot) { EXPECT_EQ(3, 1 + 1); }
TEST(Sums, Quits) { exit(0); }
TEST(Sums, Skips) { GTEST_SKIP(); }
TEST(Sums, DISABLED_Old) { FAIL(); }
struct Odd : testing::TestWithParam<int> {};
TEST_P(Odd, Is) { EXPECT_TRUE(GetParam() % 2); }
INSTANTIATE_TEST_SUITE_P(Some, Odd, testing::Values(1, 2));

#include <cstring>
template <class T> struct Wide : testing::Test {};
struct Names {
    template <class T> static std::string GetName(int i) { return i ? "std::a-b *" : "unsigned int"; }
};
using Types = testing::Types<unsigned, char>;
TYPED_TEST_SUITE(Wide, Types, Names);
TYPED_TEST(Wide, Is) { EXPECT_GT(sizeof(TypeParam), 1u); }
struct Setting : testing::Environment {
    void SetUp() override {
        if (getenv("SKIP_ALL")) GTEST_SKIP() << "no device";
        if (getenv("FAIL_ALL")) FAIL();
    }
};
int main(int argc, char **argv) {
    if (getenv("NOISE")) printf("%s", getenv("NOISE"));
    // Stands in for a version before 1.11, which does not know this flag.
    for (int i = 1; i < argc; i++)
        if (strstr(argv[i], "--gtest_brief")) argv[i] = strdup("--gtest_unknown");
    testing::InitGoogleTest(&argc, argv);
    testing::AddGlobalTestEnvironment(new Setting);
    return RUN_ALL_TESTS();
}
"""


@pytest.fixture(scope="module")
def gtest_binary(tmp_path_factory):
    need(shutil.which("g++") and Path("/usr/include/gtest").is_dir(), "g++ and libgtest-dev")
    binary = tmp_path_factory.mktemp("gtest") / "sums"
    argv = ["g++", "-xc++", "-", "-o", binary, "-lgtest", "-pthread"]
    subprocess.run(argv, input=GTEST.encode(), check=True, timeout=300)
    return binary


@hosts("local", "docker")
def test_a_real_googletest_binary(project, gtest_binary, on):
    suite(project, "unit", {"sums": ""}, 'framework = "gtest"', '[compiler]\nrun = ["{source}"]\n')
    shutil.copy(gtest_binary, project.root / "t/sums")
    assert verdicts(project.lane(*on)) == {
        **dict.fromkeys(["sums#Sums.Holds", "sums#Some/Odd.Is/0"], "pass"),
        **dict.fromkeys(["sums#Sums.HoldsNot", "sums#Sums.Quits", "sums#Some/Odd.Is/1"], "diverged"),
        **dict.fromkeys(["sums#Sums.Skips", "sums#Sums.DISABLED_Old"], "skipped"),
        "sums#Wide/unsigned int.Is": "pass",
        "sums#Wide/std::a-b *.Is": "diverged",
    }
    with open(project.root / "lanes.toml", "a") as file:
        file.write('test_args = ["--gtest_filter=Not{test}", "--gtest_print_time=0"]')  # runs none, exits 0
    assert verdicts(project.lane(*on, "--select", "t/sums#Sums.Holds")) == {"sums#Sums.Holds": "diverged"}


@pytest.mark.parametrize(
    ("more", "expected", "reason"),
    [
        ('env = { SKIP_ALL = "1" }', {"Sums.Holds": "skipped"}, "skipped itself"),
        ('env = { FAIL_ALL = "1" }', {"Sums.Holds": "diverged"}, "exit 1"),
        ('env = { GTEST_BRIEF = "1" }', {"Sums.Holds": "pass"}, ""),
        ('test_args = ["--gtest_filter={test}", "--gtest_new"]', {"Sums.Holds": "diverged"}, "does not know"),
        (r'env = { NOISE = "Ready.\nSettings:\n  Holds\n" }', {"Sums.Holds": "pass"}, ""),
        (
            r'env = { NOISE = "Starting up.\n  Holds\n" }',
            {"Sums.Holds": "pass", "Starting up.Holds": "skipped"},
            "no test has this name",
        ),
        ('env = { NOISE = "No line end" }', {"No line endSums.Holds": "diverged"}, "did not report a pass"),
    ],
)
def test_googletest_beyond_the_test_itself(project, gtest_binary, more, expected, reason):
    suite(project, "unit", {"sums": ""}, f'framework = "gtest"\n{more}', '[compiler]\nrun = ["{source}"]\n')
    shutil.copy(gtest_binary, project.root / "t/sums")
    done = project.lane("--filter", "Holds$")
    assert verdicts(done) == {f"sums#{name}": verdict for name, verdict in expected.items()}
    assert any(reason in result.get("reason", "") for result in done.report["results"])


@either_tool
@pytest.mark.parametrize("how", ["", "stdin = true\nargs = []"])
def test_inputs_share_one_build(project, tool, how):
    inputs = {"fine": b"# @exti: \xff\0", "-é x": "x", "bad": "boom"}
    suite(project, "inputs", inputs, f'program = "target.sh"\n{how}', tool)
    target = 'text=$(cat "$@") || exit 1; [ "$text" != boom ] || kill -SEGV $$'
    project.write({"target.sh": target, "compile.sh": f"echo built >>builds; {COMPILE_SH}"})
    assert verdicts(project.lane("--jobs", "2")) == {"fine": "pass", "-é x": "pass", "bad": "crashed"}
    assert tool == ENGINE or (project.root / "builds").read_text() == "built\n"


@pytest.mark.smoke
def test_a_benchmark_may_print_its_time_to_stderr(project):
    project.shell({"timed": "echo 42; echo $$ >&2", "wrong": "echo $SIDE"}, 'kind = "benchmark"')
    assert project.lane().verdicts == {"timed": "pass", "wrong": "diverged"}


@pytest.mark.parametrize(
    ("kind", "more", "text", "said"),
    [
        ("goldne", "", "", "'golden'"),
        ("assertion", 'harness = "h/*.sh"', "", "matches no file"),
        ("assertion", 'load = ["-r"]', "", "has no {file}"),
        ("assertion", "", "# Flags: 'open", "Flags line"),
        ("assertion", "", "# Files: gone.sh", "gone.sh"),
        ("unit", "", "", "has no `passed`"),
        ("unit", 'passed = ""\nlisted = "x"', "", "one group"),
        ("inputs", 'program = "gone.sh"', "", "gone.sh"),
        ("inputs", 'program = "compile.sh"\nargs = []', "", "has no {input}"),
    ],
)
def test_mistakes(project, kind, more, text, said):
    suite(project, kind, {"a.sh": text}, more).crosslane("cases").refused(said)


OWN = "from lanes.kinds import *\nclass Mine(Suite):\n    needs_oracle = False\n    "


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("def (", "mine.py:1: SyntaxError"),
        ("import sys\nsys.exit(0)", "mine.py:2: SystemExit"),
        ("class Mine: pass", "no subclass"),
        (OWN + "def chekc(self, case, binary): pass", "Did you mean 'check'"),
        (OWN + "def check(self, binary): pass", "def check(self, case, binary)"),
        (OWN + "Settings = dict", "SuiteSettings"),
        (OWN + "def variants(self, case): yield 1 / 0", "mine.py:4: ZeroDivisionError"),
        (OWN + "def variants(self, case): return case", "must return cases"),
    ],
)
def test_mistakes_in_a_kind_of_the_project(project, text, said):
    suite(project, "mine.py:Mine", {"a.sh": ""}).write({"mine.py": text}).crosslane("cases").refused(said)


@pytest.mark.parametrize("answer", ["False", "Finding('pass', '')"])
@pytest.mark.smoke
def test_a_check_with_a_wrong_answer_is_no_pass(project, answer):
    suite(project, "mine.py:Mine", {"a.sh": ""})
    done = project.write({"mine.py": f"{OWN}def check(self, case, binary): return {answer}"}).lane()
    assert (done.status, done.verdicts) == (3, {"a": "error"})
    assert "`check` returned" in done.results["a"]["reason"]


def test_a_golden_is_found_beside_a_harness_and_uses_that_match_it(project):
    project.shell({"a": "greet"}, 'kind = "golden"\nharness = "corpus/z.sh"\nuses = ["corpus/**"]')
    project.write({"corpus/z.sh": "greet() { echo hi; }", "corpus/a-expected.txt": "hi\n"})
    assert project.lane().verdicts == {"a": "pass"}


WARNINGS = """
from lanes.kinds import Finding, Outcome, Suite

class Quiet(Suite):
    needs_oracle = False

    def execute(self, context, case, mode):
        program = context.build(context.tools.compiler, mode).program
        return Outcome(program.failure or (Finding("diverged", "it warns") if program.log else None), program)
"""


def test_a_kind_can_judge_the_log_of_a_build_and_run_nothing(project):
    toml = SHELL.replace("[oracle]", "inputs = []\n[oracle]")
    project.shell({"calm": "exit 9", "loud": "", "louder": ""}, 'kind = "quiet.py:Quiet"\nuses = []', toml)
    project.write({"quiet.py": WARNINGS, "compile.sh": 'case $1 in *loud*) echo warning; esac; cp "$1" "$2"'})
    for _ in ("fresh", "cached"):
        assert project.lane().verdicts == {"calm": "pass", "loud": "diverged", "louder": "diverged"}
