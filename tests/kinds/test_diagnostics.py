"""The kind `diagnostics`, with a real GCC, and with a compiler that prints what a case tells it to."""

import pytest
from workspace import need_programs

GCC = r"""
[compiler]
build = ["gcc", "-fsyntax-only", "-Wall", "{source}"]
env = { LC_ALL = "C" }

[suites.errors]
kind = "diagnostics"
files = "cases/*.c"
"""
DESIGN = r"""
expect = '// (?P<level>error|warning): (?P<message>.*)'
diagnostic = '^(?P<file>[^:]+):(?P<line>\d+):\d+: (?P<level>error|warning): (?P<message>.*)'
"""
POINTING = r"""
expect = [
  '// (?P<level>error|warning)(?:@(?P<line>[^:]+))?: (?:/(?P<regex>.*)/|(?P<message>.*))$',
  '// mark (?P<label>\w+)',
]
"""
# A case is a script that plays its own compiler.
SCRIPTED = r"""
[compiler]
build = ["sh", "{source}"]
inputs = []

[suites.errors]
kind = "diagnostics"
files = "cases/*.sh"
uses = []
expect = '# (?P<level>error|warning): (?P<message>.*)'
"""
UNDECLARED = "int f(void) { return x; }"
UNUSED = "void g(void) { int y; }"


def c_cases(project, cases, toml=GCC + DESIGN):
    need_programs("gcc")
    return project.write({"lanes.toml": toml} | {f"cases/{name}.c": text for name, text in cases.items()})


def scripts(project, cases, more=""):
    files = {f"cases/{name}.sh": text for name, text in cases.items()}
    return project.write({"lanes.toml": SCRIPTED + more} | files)


def reasons(done):
    return {name: result.get("reason", "") for name, result in done.results.items()}


@pytest.mark.smoke
def test_a_case_compiles_fails_or_warns_exactly_as_it_says(project):
    cases = {
        "clean": "int x;\n",
        "fails": f"{UNDECLARED} // error: undeclared\n",
        "warns": f"{UNUSED} // warning: unused variable\n",
        # The second message follows an excerpt, whose lines the pattern's [^:]+ could swallow.
        "both": f"{UNDECLARED} // error: undeclared\n\n{UNUSED} // warning: unused\n",
        "missing": "int x; // error: undeclared\n",
        "surplus-error": f"{UNDECLARED}\n",
        "surplus-warning": f"{UNUSED}\n",
        "wrong-line": f"{UNDECLARED}\n// error: undeclared\n",
        "wrong-level": f"{UNUSED} // error: unused\n",
        "wrong-text": f"{UNDECLARED} // error: undefined\n",
        "one-of-two": "int f(void) { return x + z; } // error: undeclared\n",
        "in-a-header": '#include "bad.h" // error: undeclared\n',
    }
    done = c_cases(project, cases).write({"cases/bad.h": f"{UNDECLARED}\n"}).lane()
    assert {name for name, verdict in done.verdicts.items() if verdict == "pass"} == set(list(cases)[:4])
    assert set(done.verdicts.values()) == {"pass", "diverged"}
    found = reasons(done)
    assert found["missing"] == "missing.c:1: missing error: undeclared"
    assert found["surplus-warning"].startswith("surplus-warning.c:1: unexpected warning: unused variable 'y'")
    assert "bad.h:1: unexpected error: 'x' undeclared" in found["in-a-header"]
    assert "wrong-line.c:2: missing error: undeclared" in done.said


def test_a_comment_points_at_another_line_and_may_hold_a_regular_expression(project):
    cases = {
        "absolute": f"// error@3: undeclared\n\n{UNDECLARED}\n",
        "below": f"// error@+1: /'[a-z]' undeclared \\(/\n{UNDECLARED}\n",
        "above": f"{UNDECLARED}\n\n// error@-2: undeclared\n",
        "carets": f"{UNDECLARED}\n\n// error@^^: undeclared\n",
        "label": f"// error@here: undeclared\n{UNDECLARED} // mark here\n",
        "anywhere": f"// error@*: undeclared\n{UNDECLARED}\n",
        "off-by-one": f"// error@+2: undeclared\n{UNDECLARED}\n",
        "substring-is-no-regex": f"{UNDECLARED} // error: und.clared\n",
        "bad-regex": f"{UNDECLARED} // error: /(/\n",
        "bad-label": f"{UNDECLARED} // error@there: undeclared\n",
    }
    done = c_cases(project, cases, GCC + POINTING).lane()
    assert [done.verdicts[name] for name in cases] == ["pass"] * 6 + ["diverged"] * 2 + ["error"] * 2
    assert "bad-regex.c:1: cannot read" in reasons(done)["bad-regex"]
    assert "'there' is not a line, an offset or a label" in reasons(done)["bad-label"]


def test_a_case_as_editors_save_it_gives_the_same_verdict(project):
    text = f"// warning@+1: /unused variable.*\\]$/\n{UNUSED}\n"
    cases = {
        "crlf": text.replace("\n", "\r\n"),
        "cr": text.replace("\n", "\r"),
        "bom": f"\ufeff{text}",
        "caf\u00e9 au lait": text,
        "latin-1": text.encode() + b"/* \xe9 */\n",
        "utf-16": text.replace("@+1", "").encode("utf-16"),
    }
    done = c_cases(project, cases, GCC.replace('"-Wall"', '"-Wall", "-fdiagnostics-color"') + POINTING).lane()
    assert [done.verdicts[name] for name in cases] == ["pass"] * 5 + ["error"]
    assert "saved as UTF-16" in reasons(done)["utf-16"]


def test_a_crash_never_passes_and_the_status_must_agree_with_the_messages(project):
    error = 'echo "$0:1:1: error: bad" >&2 # error: bad\n'
    cases = {
        "orderly": f"{error}exit 1\n",
        "signal": f"{error}kill -SEGV $$\n",
        "child-signal": f"{error}exit 139\n",
        "ice": f"{error}echo 'cc1: internal compiler error: in f'; exit 1\n",
        "confused": f'{error}echo "$0:1: confused by earlier errors, bailing out"; exit 1\n',
        "own-words": f"{error}echo 'bad node'; exit 1\n",
        "recovered": "echo 'a.c:1:2: runtime error: shift exponent'\n",
        "hangs": f"{error}sleep 60\n",
        "exits-0": error,
        "silent": "exit 1\n",
        "fails-on-a-warning": 'echo "$0:1:1: warning: odd"; exit 1 # warning: odd\n',
    }
    done = scripts(project, cases, "compiler = { crash = 'bad node', timeout = 2 }\n").lane()
    assert [done.verdicts[name] for name in cases] == ["pass"] + ["build-failed"] * 7 + ["diverged"] * 3
    assert reasons(done)["exits-0"] == "the compiler exited 0, but must fail"


@pytest.mark.parametrize("lane", [("linux", "--target", "aarch64-linux-musl"), ("windows", "--host", "none")])
def test_it_builds_for_another_target_without_a_host(project, tmp_path, lane):
    scripts(project, {"one": 'echo "$0:1:1: warning: for $1" # warning: aarch64-linux\n'})
    toml = SCRIPTED.replace('"{source}"]', '"{source}", "{target}"]\nrun = ["no-such-engine", "{output}"]')
    done = project.write({"lanes.toml": toml}).lane(*lane, env={"DOCKER_HOST": f"unix://{tmp_path}/none"})
    assert done.verdicts == {"one": "pass" if lane[0] == "linux" else "diverged"}, done.said
    assert not done.report["runs"][0]["targets"][0].get("host")


def test_a_cached_build_keeps_its_messages_and_its_status(project):
    cases = {
        "warns": 'echo "$0:1:1: warning: odd" # warning: odd\n',
        "surplus": 'echo "$0:1:1: warning: odd"\n',
        "fails": 'echo "$0:1:1: error: bad"; exit 3 # error: bad\n',
        "silent": "exit 3\n",
    }
    first, second = scripts(project, cases).lane(), project.lane()
    assert first.verdicts == {"warns": "pass", "surplus": "diverged", "fails": "pass", "silent": "diverged"}
    assert (second.verdicts, reasons(second)) == (first.verdicts, reasons(first))
    assert {result["build_cache"] for result in second.results.values()} <= {"hit", "audited"}


def test_an_expected_failure_survives_an_edit_above_and_a_move_but_hides_no_other(project, tmp_path):
    c_cases(project, {"known": f"{UNUSED}\n"})
    assert project.crosslane("bless", "--run", project.lane().out, "--reason", "known").status == 0
    project.root = project.root.rename(tmp_path / "another checkout")
    assert c_cases(project, {"known": f"\n\nint a;\n{UNUSED}\n"}).lane().verdicts == {"known": "xfail"}
    assert c_cases(project, {"known": f"{UNUSED}\n{UNDECLARED}\n"}).lane().verdicts == {"known": "diverged"}


def test_notes_count_only_in_a_case_that_expects_one(project):
    keys = r"""
expect = '// (?P<level>error|note): (?P<message>[^/\n]*)'
diagnostic = '^(?P<file>[^:]+):(?P<line>\d+):\d+: (?P<level>\w+): (?P<message>.*)'
optional_levels = ["note"]
ignore = 'Wunused-variable'
"""
    twice = (
        "int a = 1;{}\nint a = 2; // error: redefinition\nint b = 1;{}\nint b = 2; // error: redefinition\n"
    )
    note = " // note: previous"
    cases = {
        "none": twice.format("", "") + UNUSED,
        "all": twice.format(note, note),
        "some": twice.format(note, ""),
    }
    assert c_cases(project, cases, GCC + keys).lane().verdicts == {
        "none": "pass",
        "all": "pass",
        "some": "diverged",
    }


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("expect = '// error: (.*)'", ["suites.errors.expect", "no group named 'message'"]),
        ("expect = '(?P<mesage>.*)'", ["unknown group 'mesage'", "message"]),
        ("diagnostic = '('", ["suites.errors.diagnostic", "not a valid regular expression"]),
        ("expect = [{ pattern = 'x', each = '(?P<regex>.)' }]", ["no group named 'list'"]),
        ("[suites.programs]\nkind = 'assertion'\nfiles = 'cases/*.c'", ["has no {output}"]),
    ],
)
def test_bad_settings_are_refused(project, keys, words):
    c_cases(project, {"one": "int x;\n"}, GCC + keys).lane().refused(*words)


def test_bless_keeps_golden_files_but_blesses_no_crash_and_no_missing_message(project):
    error = 'echo "$0:1:1: error: bad for $1"; echo "  excerpt"; exit 1'
    cases = {"silent": "true\n", "new": f"{error}\n", "stated": f"{error} # error: bad\n"}
    cases |= {"crash": "echo 'x: error: bad'; kill -SEGV $$\n", "missing": "true # error: bad\n"}
    toml = SCRIPTED.replace('"{source}"]', '"{source}", "{arch}"]')
    toml += 'expected = ["{stem}.{arch}.stderr", "{stem}.stderr"]\n'
    scripts(project, cases).write(
        {"lanes.toml": toml, "cases/new.aarch64.stderr": "", "cases/missing.stderr": ""}
    )
    first = project.lane("linux", "--target", "x86_64-linux-musl", "--target", "aarch64-linux-musl")
    assert "no cases/new.stderr; if they are right, the task `bless` writes it" in first.said
    project.write(
        {"lanes.toml": f'{toml}[lanes.linux]\ntargets = ["x86_64-linux-musl", "aarch64-linux-musl"]\n'}
    )
    done = project.crosslane("bless", "--run", first.out, "--reason", "known")
    assert {path.name: path.read_text() for path in project.root.glob("cases/*.stderr")} == {
        "new.stderr": "new.sh:1:1: error: bad for x86_64\n  excerpt\n",
        "new.aarch64.stderr": "new.sh:1:1: error: bad for aarch64\n  excerpt\n",
        "missing.stderr": "",
    }, done.said
    one_target = ("linux", "--target", "x86_64-linux-musl")
    project.write({"cases/new.stderr": "\ufeffnew.sh:1:1: error: bad for x86_64\r\n  excerpt\r\n"})
    verdicts = project.lane(*one_target).verdicts
    assert [verdicts[name] for name in cases] == ["pass"] * 3 + ["xfail"] * 2
    for fault, reason in (("excerpt", "the log differs at byte"), ("exit 1", "exited 0, but must fail")):
        project.write({"cases/new.sh": error.replace(fault, "true")})
        assert reason in reasons(project.lane(*one_target, "--filter", "new"))["new"]
