"""Where a fact of a pass is missing, no kind, launcher or compiler can supply the pass."""

import subprocess

import pytest
from workspace import COMPILE_SH, C, hosts, need_programs, sides

KIND = """from lanes.kinds import Finding, Outcome, Suite


class Mine(Suite):
    {attributes}

    def execute(self, context, case, mode):
        {steps}
        return Outcome(None)
"""
BUILD = "binary = context.build(context.tools.compiler, mode); "
NO_ORACLE = "needs_oracle = False"


@pytest.mark.parametrize(
    ("attributes", "steps", "case", "verdict"),
    [
        pytest.param(NO_ORACLE, "pass", ":", "error", id="does nothing"),
        pytest.param("", BUILD + "context.run(binary)", ":", "error", id="ignores the oracle"),
        pytest.param(
            NO_ORACLE, BUILD + "context.run(binary)", "kill -SEGV $$", "crashed", id="ignores a crash"
        ),
        pytest.param(NO_ORACLE, BUILD + "context.run(binary)", "exit 4", "diverged", id="ignores the status"),
        pytest.param(
            "",
            BUILD + "context.compare(binary, mode)",
            sides("echo 1", "echo 2"),
            "diverged",
            id="drops a finding",
        ),
        pytest.param("", BUILD + "context.run(binary); context.reference(mode)", ":", "pass", id="runs both"),
        pytest.param(NO_ORACLE, BUILD, ":", "pass", id="only builds"),
        pytest.param("", BUILD + "return context.reference(mode)", ":", "error", id="returns the oracle's"),
        pytest.param(
            "",
            BUILD + "context.run(binary); return context.reference(mode)",
            ":",
            "error",
            id="runs, and returns the oracle's",
        ),
        pytest.param(
            "",
            BUILD + "return context.compare(context.build(context.tools.oracle, mode), mode)",
            ":",
            "error",
            id="compares the oracle with itself",
        ),
        pytest.param(
            "def check(self, case, binary): return Finding('diverged', 'always')",
            BUILD + "return context.compare(binary, mode)",
            ":",
            "diverged",
            id="forgets its check",
        ),
    ],
)
def test_a_kind_cannot_produce_a_pass(project, attributes, steps, case, verdict):
    project.shell({"a": case}, 'kind = "mine.py:Mine"')
    done = project.write({"mine.py": KIND.format(attributes=attributes, steps=steps)}).lane()
    assert done.verdicts == {"a": verdict}, done.said


REJECTS = """
[compiler]
build = ["sh", "check.sh", "{source}"]

[suites.errors]
kind = "diagnostics"
files = "cases/*.txt"
expect = '// (?P<level>error): (?P<message>.*)'
"""


@pytest.mark.parametrize(("compiler", "verdict"), [('cat "$1" >/dev/null', "pass"), ("true", "error")])
def test_a_case_that_is_only_compiled_passes_only_if_the_compiler_read_it(project, compiler, verdict):
    done = project.write({"lanes.toml": REJECTS, "check.sh": compiler, "cases/valid.txt": "fine\n"}).lane()
    assert done.verdicts == {"valid": verdict}, done.said


def test_a_suite_whose_expect_matches_nothing_does_not_pass(project):
    files = {"check.sh": 'test -f "$1"', "cases/a.txt": "fine\n", "cases/b.txt": "x // error: wrong\n"}
    assert project.write({"lanes.toml": REJECTS, **files}).lane().status == 1
    done = project.write({"lanes.toml": REJECTS.replace(">error)", ">eror)")}).lane()
    assert (done.status, "matches nothing in any case" in done.said) == (3, True), done.said
    assert project.write({"lanes.toml": REJECTS.partition("expect")[0] + "expect = []"}).lane().status == 0


ASSERTIONS = '[compiler]\n{}\n[suites.corpus]\nkind = "assertion"\nfiles = "corpus/*.sh"\n'
BUILDS = 'build = ["sh", "compile.sh", "{source}", "{output}"]\n'


@pytest.mark.parametrize(
    ("commands", "missing"),
    [
        ('run = ["sh"]', "{source} in `run`"),
        (BUILDS.replace("{source}", "compile.sh"), "{source} in `build`"),
        (BUILDS + 'run = ["sh", "{source}"]', "{output} in `run`"),
    ],
)
def test_a_compiler_whose_commands_ignore_the_case_is_refused(project, commands, missing):
    project.shell({"a": ":"}, toml=ASSERTIONS.format(commands)).lane().refused(f"has no {missing}")


def test_an_oracle_that_ignores_the_case_is_refused(project):
    project.shell({"a": ":"}, 'oracle.run = ["true"]').lane().refused("the oracle", "has no {source}")


@pytest.mark.parametrize(
    ("commands", "verdict"),
    [
        ('run = ["sh", "{source}"]', "pass"),
        ("run = ['sh', '-c', '. $CASE']\nenv.CASE = '{source}'", "pass"),
        (BUILDS + "run = ['sh', '-c', '$PROGRAM']\nenv.PROGRAM = '{output}'", "pass"),
        ('build = ["cp", "/bin/sh", "{output}"]\nrun = ["{output}", "{source}"]', "pass"),
        ('run = ["sh", "-c", "sh", "{source}"]', "error"),
        ('run = ["echo", "{source}"]', "error"),
    ],
)
def test_a_case_passes_by_its_own_assertions_only_if_it_was_read(project, commands, verdict):
    done = project.shell({"a": ":"}, toml=ASSERTIONS.format(commands)).lane()
    assert done.verdicts == {"a": verdict}, done.said


def test_a_kind_may_hand_over_its_cases_as_stdin(project):
    kind = """from lanes.kinds import Suite, replace
class Piped(Suite):
    needs_oracle = False
    def prepare(self, case, compiler):
        return replace(case, directives=replace(case.directives, stdin=open(case.source.origin, "rb").read()))
"""
    toml = ASSERTIONS.format('run = ["sh"]').replace("assertion", "piped.py:Piped")
    done = project.shell({"a": ":", "b": "exit 1"}, toml=toml).write({"piped.py": kind}).lane()
    assert done.verdicts == {"a": "pass", "b": "diverged"}, done.said


def test_a_compiler_that_reports_its_own_crash_fails_though_it_exits_0(project):
    logs = {
        "asan": "==1==ERROR: AddressSanitizer: heap-use-after-free",
        "own": "cc: bad node",
        "warning": "a.c:1:1: warning: unused string 'bad node'",
        "excerpt": "    1 | puts('bad node');",
        "caret": "puts('bad node');\n     ^~~~",
        "quoted": "  : bad node",
        "bad node": "compiling bad node.sh",
    }
    project.shell(dict.fromkeys(logs, ": bad node"), "uses = []\ncompiler.inputs = []\n")
    project.write({f"corpus/{name}.sh.log": f"{log}\n" for name, log in logs.items()})
    project.write({"compile.sh": COMPILE_SH + 'cat "$1.log" >&2'})
    passes = dict.fromkeys(logs, "pass")
    assert project.lane().verdicts == passes | {"asan": "build-failed"}
    toml = (project.root / "lanes.toml").read_text() + "compiler.crash = 'bad node'"
    done = project.write({"lanes.toml": toml}).lane()
    assert done.verdicts == passes | {"asan": "build-failed", "own": "build-failed"}, done.said


@pytest.mark.parametrize(
    ("log", "verdict"),
    [
        ("internal compiler error: in fold", "build-failed"),
        ("gcc: internal compiler error: Killed (program cc1)\nPLEASE submit a bug report", "pass"),
        ("Traceback (most recent call last):\n  File cc.py\nKeyboardInterrupt", "pass"),
    ],
)
def test_a_retry_excuses_a_kill_but_no_crash_before_it(project, tmp_path, log, verdict):
    first = f"mkdir '{tmp_path}/once' 2>/dev/null && {{ echo '{log}' >&2; kill -TERM $$; }}\n"
    done = project.shell({"a": ":"}).write({"compile.sh": first + COMPILE_SH}).lane()
    assert done.verdicts == {"a": verdict}, done.said


# A target that zig cannot build for.
TOY = """
[targets.toy]
os = "none"
arch = "toy"
format = "raw"
launcher = ["sh", "simulator.sh"]
launcher_crash = 'sim: fault: (.*)'
"""
PROBES = 'launcher_probes = ["prints.sh", "fails.sh"]\n'
SHOWING = {"prints": "echo hello", "fails": "# @exit: 3\nexit 3"}
SIMULATORS = {
    "starts nothing": "true",
    "only prints its banner": "echo simulator 1.0",
    "refuses its options": "echo unknown option >&2; exit 3",
    "drops the status": '"$@"; true',
    "drops the output": 'exec "$@" >/dev/null',
}


def simulated(project, simulator, cases, more=""):
    project.shell(cases, 'exit = "any"\n' + TOY + more)
    files = {"prints.sh": "#!/bin/sh\necho probe\n", "fails.sh": "#!/bin/sh\nexit 1\n"}
    return project.write({"simulator.sh": simulator, **files})


@pytest.mark.parametrize("simulator", SIMULATORS.values(), ids=SIMULATORS)
@pytest.mark.parametrize("more", ["", PROBES], ids=["by cases", "by probes"])
def test_a_broken_launcher_is_the_hosts_fault_and_cannot_be_blessed(project, simulator, more):
    done = simulated(project, simulator, SHOWING, more).lane("emulated")
    assert (done.status, set(done.verdicts.values()) <= {"error", "not-run"}) == (3, True), done.said
    assert "is not known to run programs" in done.said
    project.crosslane("bless", "--run", done.out, "--reason", "the launcher")
    assert project.lane("emulated").status == 3


def test_cases_show_a_launcher_to_work_even_when_they_are_not_selected(project):
    simulated(project, 'exec "$@"', SHOWING | {"silent": ":"})
    assert project.lane("emulated", "--filter", "silent").verdicts == {"silent": "pass"}


def test_a_launcher_that_its_cases_showed_to_work_is_tried_again_with_one(project, tmp_path):
    flag = f"'{tmp_path}/unplugged'"
    simulator = f'grep -q unplug "$1" && touch {flag}; [ -e {flag} ] && exit 255; exec "$@"'
    done = simulated(project, simulator, SHOWING | {"z": ": unplug"}).lane("emulated", "--filter", "z")
    assert (done.status, "stopped running programs" in done.said) == (3, True), done.said


def test_where_no_case_fails_the_project_supplies_probes(project):
    done = simulated(project, 'exec "$@"', {"prints": "echo hello"}).lane("emulated")
    assert done.verdicts == {"prints": "error"}
    assert "launcher_probes" in done.results["prints"]["reason"]
    assert simulated(project, 'exec "$@"', {}, PROBES).lane("emulated").verdicts == {"prints": "pass"}
    (project.root / "fails.sh").unlink()
    project.lane("emulated").refused("launcher_probes", "fails.sh")


def test_a_fault_that_the_launcher_reports_is_a_crash_whatever_the_status(project):
    fault = "echo sim: fault: bus error >&2"
    cases = {"zero": sides(":", fault), "declared": "# @exit: 3\n" + sides(":", fault) + "exit 3"}
    done = simulated(project, 'exec "$@"', cases, PROBES).lane("emulated")
    assert done.verdicts == {"zero": "crashed", "declared": "crashed"}, done.said


@pytest.mark.zig
def test_a_launcher_that_refuses_its_options_is_found_by_crosslanes_own_probes(project):
    need_programs("qemu-s390x-static")
    launcher = '[targets.s390x-linux-musl]\nlauncher = ["qemu-s390x-static", "-cpu", "no-such-processor"]\n'
    done = project.c({"a": "int main(void) { return 0; }"}, 'exit = "any"\n' + launcher, C).lane("emulated")
    assert (done.status, done.verdicts) == (3, {"a": "error"}), done.said
    assert "no-such-processor" in done.said


EMPTY_MODULE = b"\0asm\1\0\0\0\1\4\1\140\0\0\3\2\1\0\5\3\1\0\1\7\23\2\6_start\0\0\6memory\2\0\12\4\1\2\0\13"
WASM = """
[compiler]
build = ["cp", "{source}", "{output}"]

[suites.modules]
kind = "assertion"
files = "*.wasm"
"""


@hosts("wasi")
def test_a_wasi_host_without_memory_is_not_the_compilers_fault(project, on):
    project.write({"lanes.toml": WASM, "empty.wasm": EMPTY_MODULE})
    assert project.lane(*on).verdicts == {"empty": "pass"}
    script = 'ulimit -v 6000000; exec node --no-warnings "$@"'
    limited = f"launcher = ['sh', '-c', '{script}', 'sh', '{{shipped}}/run-wasi.mjs']"
    done = project.write({"lanes.toml": f"{WASM}[targets.wasm32-wasi]\n{limited}"}).lane(*on)
    assert (done.status, done.verdicts) == (3, {"empty": "error"}), done.said
    assert "no memory" in done.said


INTERPRETER = """
[compiler]
run = ["./interpreter", "{source}"]

[suites.scripts]
kind = "assertion"
files = "*.script"
"""


@hosts("docker-arm64", "qemu")
def test_an_interpreter_for_another_architecture_is_refused(project, on):
    need_programs("gcc")
    project.write({"lanes.toml": INTERPRETER, "a.script": "", "main.c": "int main(void) { return 0; }"})
    subprocess.run(
        ["gcc", "-static", "main.c", "-o", "interpreter"], cwd=project.root, check=True, timeout=120
    )
    project.lane(*on).refused("./interpreter", f"is not built for {on[-1]}")


@pytest.mark.parametrize("lane", ["emulated", "linux"])
@pytest.mark.parametrize(
    ("tools", "status"),
    [
        ('run = ["./glibc", "{source}"]', 2),
        ('build = ["sh", "-c", "cp glibc $1", "{source}", "{output}"]', 3),
    ],
)
@pytest.mark.parametrize("linking", ["-pie", "-static", "-static-pie"])
def test_a_program_for_another_c_library_is_refused(project, request, lane, tools, status, linking):
    need_programs("gcc")
    if lane == "linux":
        request.getfixturevalue("lab")
    toml = INTERPRETER.replace('run = ["./interpreter", "{source}"]', tools)
    project.write({"lanes.toml": toml, "a.script": "", "main.c": "int main(void) { return 0; }"})
    subprocess.run(["gcc", linking, "main.c", "-o", "glibc"], cwd=project.root, check=True, timeout=120)
    done = project.lane(lane, "--target", "x86_64-linux-musl")
    assert done.status == status, done.said
    assert all(word in done.said for word in ("glibc", "`prepare`", "recipes.md")), done.said
