"""A launcher that loses a channel, or dies, gives neither a pass nor a verdict on the compiler."""

import pytest
from workspace import SHELL, need_programs, sides

from lanes.core.targets import native_target

pytestmark = pytest.mark.zig

NATIVE = SHELL.replace("[oracle]\n", "[oracle]\nnative = true\n")
BUILT = SHELL.replace('run = ["sh", "{source}"]', 'build = ["sh", "compile.sh", "{source}", "{output}"]')
GOLDEN = 'kind = "golden"\n'
CASES = {
    "plain": "echo 1",
    "args": '# @args: ["x"]\necho "$@"',
    "spaced": '# @args: ["x y"]\necho "$@"',
    "stdin": '# @stdin: "x"\ncat',
}


def launched(project, launcher, cases, more="", toml=BUILT):
    """On this machine's own target, so that both Crosslane's probes and shell cases run."""
    target = f'[targets."{native_target().triple}"]\nlauncher = ["sh", "./launch.sh"]\n'
    return project.shell(cases, more + target, toml).write({"launch.sh": launcher})


@pytest.mark.parametrize(
    ("launcher", "errors"),
    [
        ('exec "$@"', ()),
        ('echo booting; exec "$@" 2>&1', ()),
        ('exec "$1"', ("args", "spaced")),
        ("exec $@", ("spaced",)),
        ('exec "$@" </dev/null', ("stdin",)),
        ('exec "$@" 2>/dev/null', CASES),
        ('"$@" >"$TMPDIR/out"; status=$?; head -n 1 "$TMPDIR/out"; exit $status', CASES),
    ],
)
def test_only_the_cells_that_need_what_a_launcher_loses_are_errors(project, launcher, errors):
    done = launched(project, launcher, CASES).lane("emulated")
    assert done.verdicts == dict.fromkeys(CASES, "pass") | dict.fromkeys(errors, "error"), done.said


def test_a_stderr_that_is_not_compared_may_be_dropped(project):
    launched(project, 'exec "$@" 2>/dev/null', {"a": "echo 1"}, 'stderr = "never"\n')
    assert project.lane("emulated").verdicts == {"a": "pass"}


def test_one_console_is_not_blamed_on_the_compiler_and_excuses_nothing_else(project):
    cases = {"warns": "echo 1 >&2", "wrong": sides("echo 1", "echo 2"), "right": "echo 1"}
    done = launched(project, 'exec "$@" 2>&1', cases, toml=NATIVE).lane("emulated")
    assert done.verdicts == {"warns": "error", "wrong": "diverged", "right": "pass"}, done.said


def test_a_banner_is_not_blamed_on_the_compiler_and_a_rule_can_remove_it(project):
    cases = {"right": "echo 1", "wrong": "echo 2", "fails": "exit 3"}
    project.write({f"corpus/{name}-expected.txt": "1\n" for name in cases})
    done = launched(project, 'echo booting; exec "$@"', cases, GOLDEN).lane("emulated")
    assert done.verdicts == {"right": "error", "wrong": "error", "fails": "diverged"}, done.said
    rule = "normalize = [{ name = 'banner', reason = 'the board', pattern = '^booting\\n' }]\n"
    done = launched(project, 'echo booting; exec "$@"', cases, GOLDEN + rule).lane("emulated")
    assert done.verdicts == {"right": "pass", "wrong": "diverged", "fails": "diverged"}, done.said


def unplugged_at_first_case(tmp_path):
    flag = f"'{tmp_path}/unplugged'"
    return f'grep -qa SIDE=binary "$1" && touch {flag}; [ -e {flag} ] && exit 255; exec "$@"'


def test_a_launcher_that_dies_is_not_blamed_on_the_compiler(project, tmp_path):
    launched(project, unplugged_at_first_case(tmp_path), {"a": ":"}, 'kind = "assertion"\n')
    done = project.lane("emulated")
    assert (done.status, done.verdicts) == (3, {"a": "error"}), done.said


@pytest.mark.parametrize("words", [("lane", "emulated"), ("record", "--lane", "emulated")])
def test_a_launcher_that_dies_alike_for_both_sides_makes_the_run_incomplete(project, tmp_path, words):
    done = launched(project, unplugged_at_first_case(tmp_path), {"a": ":"}, 'exit = "any"\n').crosslane(
        *words
    )
    assert (done.status, "stopped running programs" in done.said) == (3, True), done.said
    assert not (project.root / "recordings").exists()


HARNESS = """[suites.harness]
kind = "external"
command = ["sh", "harness.sh", "{exec}", "{junit}"]
"""
PASSES = """echo '<testsuite name="s"><testcase name="a"/></testsuite>' >"$2"\n"""


def test_a_harness_cannot_pass_through_a_launcher_that_loses_its_arguments(project):
    project.write({"harness.sh": 'cp /bin/true program; "$1" ./program --test=a\n' + PASSES})
    done = launched(project, 'exec "$1"', {}, toml=HARNESS).lane("emulated")
    assert (done.status, "arguments" in done.said) == (3, True), done.said


def test_a_crash_that_a_harness_overlooks_is_noted(project):
    script = """cp /bin/sh program; "$1" ./program -c 'kill -SEGV $$'\n"""
    done = project.write({"lanes.toml": HARNESS, "harness.sh": script + PASSES}).lane()
    assert (done.status, "died of SIGSEGV under {exec}" in done.said) == (0, True), done.said


def test_a_script_is_refused_as_the_interpreter_under_qemu(project):
    need_programs("qemu-s390x-static")
    project.shell({"a": ":"}, 'kind = "assertion"\ncompiler = { build = [], run = ["./wrap", "{source}"] }\n')
    project.write({"wrap": '#!/bin/sh\nexec sh "$@"\n'})
    (project.root / "wrap").chmod(0o755)
    project.lane("emulated", "--target", "s390x-linux-musl").refused("'./wrap' is a script")
