"""`repro`, `reduce` and `bisect` on diagnostics cases."""

import subprocess

import pytest
from workspace import need_programs

SUITE = r"""
[suites.errors]
kind = "diagnostics"
files = "cases/*.c"
expect = '// (?P<level>error|warning)(?:@(?P<line>[^:]+))?: (?P<message>.*)'
"""
FILLER = "".join(f"int filler{number}(void) {{\n  return {number};\n}}\n" for number in range(4))
DIVISION = "int half(int n) {\n  return n / 0;\n}\n"
CASE = "cases/one.c"


def tool(table, *flags):
    words = ", ".join(f'"{word}"' for word in ("gcc", "-fsyntax-only", *flags, "{source}"))
    # An oracle's command has to name {output}.
    return f'[{table}]\nbuild = [{words}, "-o", "{{output}}"]\nenv = {{ LC_ALL = "C" }}\n'


@pytest.fixture(autouse=True)
def gcc():
    need_programs("gcc")


def reduce(project, toml, text, *words):
    """Checks that the result, put in the case's place, fails for the same reason."""
    first = project.write({"lanes.toml": toml, CASE: text}).lane()
    done = project.crosslane(
        "reduce", "--run", first.out, "--case", CASE, "--output", "small.c", "--jobs", "1", *words
    )
    assert done.status == 0, done.said
    return (project.root / "small.c").read_text(), done


def reason_with(project, text):
    return project.write({CASE: text}).lane().results["one"]["reason"]


@pytest.mark.parametrize("place", ["15", "+14"])
def test_reduce_keeps_the_comment_and_its_line_and_renumbers(project, place):
    text = f"// warning@{place}: division by zero\n{FILLER}{DIVISION}{FILLER.replace('filler', 'more')}"
    small, done = reduce(project, tool("compiler", "-w") + SUITE, text)
    assert small == f"// warning@{'3' if place == '15' else '+2'}: division by zero\n{DIVISION}"
    assert "check that the compiler is still wrong" in done.said
    assert reason_with(project, small) == "one.c:3: missing warning: division by zero"


def test_an_oracle_that_passes_the_case_keeps_what_the_message_depends_on(project):
    function = "int a;\nvoid f(void) {\n  int a; // warning: shadows\n}\n"
    toml = tool("compiler") + tool("oracle", "-Wshadow") + SUITE
    small, done = reduce(project, toml, FILLER + function, "--script", "check.sh")
    assert small == function
    assert "check that the compiler" not in done.said
    for text, status in (
        (small, 0),
        (small.removeprefix("int a;\n"), 1),
        ("// warning: shadows\nint a;\n", 1),
    ):
        project.write({"small.c": text})
        assert subprocess.run(["./check.sh"], cwd=project.root, timeout=120, check=False).returncode == status


def test_reduce_of_a_surplus_message_brings_in_no_other(project):
    function = "typedef int T;\nvoid f(void) {\n  T y;\n}\n"
    text = f"{FILLER}int g(void) {{ return x; }} // error: undeclared\n{function}"
    small, _ = reduce(project, tool("compiler", "-Wall") + SUITE, text)
    assert small == function


def test_reduce_refuses_a_missing_message_that_belongs_to_no_line(project):
    project.write({"lanes.toml": tool("compiler", "-w") + SUITE, CASE: f"// warning@*: division\n{DIVISION}"})
    done = project.crosslane("reduce", "--run", project.lane().out, "--case", CASE, "--output", "small.c")
    done.refused("nothing would tell a bug from a broken test")


def test_reduce_of_a_crash_may_drop_the_comments(project):
    toml = '[compiler]\nbuild = ["sh", "-c", "! grep -q half $0 || kill -SEGV $$", "{source}"]\n'
    small, _ = reduce(project, toml + SUITE, f"{FILLER}int a; // error: x\nint half;\n")
    assert small == "int half;\n"


def test_repro_needs_no_host_and_keeps_the_log(project):
    toml = tool("compiler") + SUITE
    run = project.write({"lanes.toml": toml, CASE: DIVISION}).lane().out
    done = project.crosslane("repro", "--run", run, "--case", CASE, "--out", "bug")
    assert done.status == 0, done.said
    assert "warning: division by zero" in (project.root / "bug/binary/build.log").read_text()
    assert "gcc -fsyntax-only" in (project.root / "bug/repro.txt").read_text()
    project.crosslane("repro", "--run", run, "--case", CASE, "--shell").refused("no host")


def test_bisect_finds_the_commit_that_lost_a_warning(project):
    def git(*words):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        subprocess.run(["git", *identity, *words], cwd=project.root, check=True, capture_output=True)

    toml = '[compiler]\nbuild = ["sh", "cc.sh", "{source}"]\n' + SUITE
    project.write({"lanes.toml": toml, CASE: DIVISION.replace("0;", "0; // warning: division")})
    git("init")
    for number, flags in enumerate(["", "-Wall", "-w", "-w -O1", "-Werror", "-w -O2"]):
        project.write({"cc.sh": f'gcc -fsyntax-only {flags} "$1"\n'})
        git("add", "cc.sh")
        git("commit", "-m", f"Change {number}")
    done = project.crosslane("bisect", "--case", CASE, "--good", "HEAD~5", "--bad", "HEAD")
    assert done.status == 0, done.said
    assert "Change 2" in done.stdout.partition("The first bad commit")[2]


def test_reduce_follows_the_messages_of_a_golden_file(project):
    suite = f'{SUITE}expected = "{{stem}}.stderr"\n'
    text = f"{FILLER}int g(void) {{ return x; }}\n{DIVISION}"
    run = project.write({"lanes.toml": tool("compiler") + suite, CASE: text}).lane().out
    assert project.crosslane("bless", "--run", run).status == 0
    small, done = reduce(project, tool("compiler", "-w") + suite, text)
    assert small == DIVISION
    assert "one.c:2:12: missing warning: division by zero" in done.said
    run = project.write({"lanes.toml": tool("compiler", "-fno-diagnostics-show-caret") + suite}).lane().out
    done = project.crosslane("reduce", "--run", run, "--case", CASE, "--output", "small.c")
    done.refused("any cut would make it differ")


def test_reduce_keeps_the_directives_of_a_preset(project):
    toml = (
        tool("compiler", "-fdiagnostics-plain-output", "{flags}")
        + '[suites.dg]\npreset = "gcc-dg"\nfiles = "cases/*.c"\n'
    )
    options, function = '/* { dg-options "-Wall" } */\n', "void f(void) {\n  int y;\n}\n"
    assert reduce(project, toml, FILLER + options + function)[0] == options + function
