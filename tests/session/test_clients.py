"""Every command tests a cell through its kind, and opens a target as a lane does."""

import re

import pytest
from workspace import CHECKOUT, LANES, SHELL, sides

ALWAYS_FAILS = """from lanes.kinds import Finding, Outcome, Suite


class Never(Suite):
    def execute(self, context, case, mode):
        return Outcome(Finding("diverged", "never"))
"""
ENGINE = '[engines.other]\nrun = ["sh", "{source}"]\nenv = { SIDE = "other" }\n'


def scores(project):
    out = project.new_out()
    done = project.crosslane("scoreboard", "--out", out, out=out)
    assert done.status == 0, done.said
    return {(one["case"], one["mode"]): one["verdict"] for one in done.report["results"]}


def test_a_scoreboard_asks_the_kind(project):
    project.shell({"a": "true"}, f'kind = "never.py:Never"\n{ENGINE}').write({"never.py": ALWAYS_FAILS})
    assert scores(project) == {("corpus/a.sh", name): "diverged" for name in ("oracle", "compiler", "other")}


def test_a_scoreboard_has_the_tests_that_a_program_lists(project):
    case = 'case $1 in --list) echo one;; *) [ "$SIDE" = other ] || echo ok;; esac'
    project.shell({"u": case}, f'kind = "unit"\npassed = "ok"\n{ENGINE}')
    wanted = {"oracle": "skipped", "compiler": "pass", "other": "diverged"}
    assert scores(project) == {("corpus/u.sh#one", name): verdict for name, verdict in wanted.items()}


@pytest.fixture
def one_host_down(lab, tmp_path):
    """The flags and the variables for a list of two hosts, of which the first does not answer."""
    board = lab.ssh_config.read_text().partition("Host linux-board")[2].partition("\nHost ")[0]
    (tmp_path / "ssh").write_text(f"Host down{board}\n    ProxyCommand false\nHost up{board}\n")
    flags = ("--host", "down,up", "--target", "x86_64-linux-gnu.2.36")
    return flags, {"LANES_SSH_CONFIG": str(tmp_path / "ssh")}


def test_repro_reduce_and_exec_use_any_host_of_a_list_that_answers(project, one_host_down):
    flags, env = one_host_down
    run = project.shell({"a": sides("echo right", "echo wrong")}).lane("linux", *flags, env=env)
    for command in (["repro"], ["reduce", "--output", "small.sh"]):
        done = project.crosslane(*command, "--run", run.out, "--case", "corpus/a.sh", env=env)
        assert (done.status, "down is left out" in done.said) == (0, True), done.said
    done = project.crosslane("exec", *flags, "--", "/bin/echo", "hello", env=env)
    assert (done.status, done.said) == (0, "hello\n")


def test_record_stores_nothing_through_a_launcher_that_runs_nothing(project):
    triple = "toy-none"
    target = f'[targets.{triple}]\nos = "none"\narch = "toy"\nformat = "hex"\nlauncher = ["true"]\n'
    done = project.shell({"a": "echo hello"}, target).crosslane("record", "--lane", "emulated")
    assert done.status == 3, done.said
    assert not (project.root / "recordings").exists()


HARNESS = """touch "$2/$3"
for n in $(seq 200); do [ -e "$2/met" ] && break; sleep 0.05; done
[ -e "$2/met" ] || failure='<failure/>'
$4 /bin/true
echo "<testsuite><testcase name='t'>$failure</testcase></testsuite>" >"$1"
"""


def test_a_harness_blocks_no_other_target(project, lab, tmp_path):
    """The first target's harness waits for a case of the second target."""
    first, second = LANES["docker"][2], LANES["docker-arm64"][2]
    command = f'["sh", "harness.sh", "{{junit}}", "{tmp_path}", "{{target}}", "{{exec}}"]'
    compiler = '"{source}", "{output}"]'
    marks = f"case $3 in {second}) touch {tmp_path}/met;; esac\n"
    project.shell(
        {"a": "true"},
        f'[suites.h]\nkind = "external"\ncommand = {command}\n',
        SHELL.replace(compiler, compiler.replace("]", ', "{target}"]')),
    )
    project.write({"compile.sh": marks + (project.root / "compile.sh").read_text()})
    project.write({"harness.sh": HARNESS.replace("/bin/true", "./program"), "program": "#!/bin/sh\n"})
    (project.root / "program").chmod(0o755)
    done = project.lane("linux", "--target", first, "--target", second, "--jobs", "2")
    assert [one["verdict"] for one in done.report["results"]] == ["pass"] * 4, done.said


@pytest.mark.parametrize("flags", [("--watch", "--scheduler", "tcp://127.0.0.1:1"), ("--live", "--recorded")])
def test_a_flag_that_would_have_no_effect_is_refused(project, flags):
    project.shell({"a": "true"}).lane(*flags).refused("does not go with", flags[0])


def test_only_the_session_opens_a_target_and_nothing_above_the_kinds_asks_for_a_kinds_class():
    sources = {
        path.relative_to(CHECKOUT).as_posix(): path.read_text() for path in CHECKOUT.glob("lanes/**/*.py")
    }
    assert [name for name, text in sources.items() if "OpenTarget(" in text] == ["lanes/session/opening.py"]
    asks = re.compile(r"isinstance\([^,]*suite\b")
    assert [name for name, text in sources.items() if asks.search(text)] == []


def test_two_processes_do_not_run_a_projects_harness_at_once(project):
    harness = (
        "mkdir busy && sleep 1 && rmdir busy && echo '<testsuite><testcase name=\"t\"/></testsuite>' >$1"
    )
    suite = '[suites.h]\nkind = "external"\ncommand = ["sh", "harness.sh", "{junit}"]\n'
    project.write({"lanes.toml": suite, "harness.sh": harness})
    processes = [project.start("lane", "plain", "--out", project.new_out()) for _ in range(2)]
    assert [project.finish(process).status for process in processes] == [0, 0]
