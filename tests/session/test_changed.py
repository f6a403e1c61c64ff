"""`--changed` leaves out only the cells that are as they were when they last passed."""

import os

import pytest
from release_fixtures import PLAIN, VOUCHED, qualify, runs, says_no
from workspace import COMPILE_SH, SHELL, sides

from lanes.session.last_passes import UNCHANGED

CASES = {name: f"echo {name}" for name in "abc"}
INTERPRETER = SHELL.replace(
    'build = ["sh", "compile.sh", "{source}", "{output}"]', 'run = ["sh", "vm.sh", "{source}"]'
)


def changed(project, *words):
    done = project.lane("--changed", *words)
    assert UNCHANGED not in done.verdicts.values()
    return done


def test_after_a_compiler_edit_only_the_programs_that_differ_run(project, tmp_path):
    log = str(tmp_path / "runs").replace("/", "/''")  # so that no program holds a local path
    project.shell({name: f"echo {name} >>{log}; echo {name}" for name in "abc"})
    assert changed(project).verdicts.keys() == {"a", "b", "c"}
    (tmp_path / "runs").unlink()

    done = changed(project.write({"compile.sh": f"{COMPILE_SH}sed -i 's/; echo b/; echo wrong/' \"$2\""}))

    assert (done.status, done.verdicts, done.report["runs"][0]["left_out"]) == (1, {"b": "diverged"}, 2)
    assert "2 cells" in done.stdout
    assert set((tmp_path / "runs").read_text().split()) == {"b"}


def test_with_nothing_changed_it_passes_and_says_so(project):
    project.shell(CASES).lane()

    done = changed(project)

    assert (done.status, done.verdicts, done.report["runs"][0]["left_out"]) == (0, {}, 3)
    assert "3 cells" in done.stdout


def test_a_cell_runs_until_it_has_passed(project):
    project.shell(CASES).lane()
    project.shell({"a": sides("echo 1", "echo 2"), "new": "echo"})

    assert changed(project).verdicts == {"a": "diverged", "new": "pass"}
    assert changed(project).verdicts == {"a": "diverged"}
    assert changed(project.shell(CASES)).verdicts == {"a": "pass"}


def test_a_failure_with_the_same_inputs_cancels_a_pass(project, tmp_path):
    mood = str(tmp_path / "mood").replace("/", "/''")
    project.shell({"a": sides("echo", f"cat {mood}")}).write({"../mood": "\n"}).lane()
    assert changed(project).verdicts == {}
    project.write({"../mood": "bad"}).lane()

    assert changed(project).verdicts == {"a": "diverged"}


def test_an_expected_failure_always_runs(project):
    failed = project.shell({"a": sides("echo 1", "echo 2"), "b": "echo"}).lane()
    project.crosslane("bless", "--run", failed.out, "--reason", "known")
    project.lane()

    assert changed(project).verdicts == {"a": "xfail"}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"lanes.toml": f"{SHELL}timeout = 7"}, ()),
        ({"lanes.toml": f"{SHELL}env = {{ A = '1' }}"}, ()),
        ({"lanes.toml": SHELL.replace('"sh", "{source}"', '"sh", "-e", "{source}"')}, ()),
        ({"corpus/data.txt": "another"}, ()),
        ({}, ("--repeat", "2")),
    ],
    ids=["a limit", "a variable", "the oracle", "a file that it names", "repeats"],
)
def test_the_same_program_runs_again_with_other_inputs(project, files, words):
    project.shell({"a": ': "data.txt"'}).write({"corpus/data.txt": ""}).lane()

    assert changed(project.write(files), *words).verdicts == {"a": "pass"}


def test_an_undeclared_interpreter_always_runs(project):
    project.shell({"a": "echo ${V:-1}"}, toml=INTERPRETER)
    project.write({"vm.sh": f'. {project.root}/"$(echo lib)"; . "$1"', "lib": "V=1"}).lane()

    done = changed(project.write({"lib": "V=2"}))

    assert done.verdicts == {"a": "diverged"}
    assert "does not leave those out" in done.said


def test_a_declared_interpreter_runs_after_any_change_to_it(project):
    project.shell({"a": "echo"}, "uses = []", INTERPRETER.replace("[oracle]", 'inputs = ["lib"]\n[oracle]'))
    project.write({"vm.sh": '. "$1"', "lib": "1"}).lane()

    assert changed(project).verdicts == {}
    assert changed(project.write({"lib": "2"})).verdicts == {"a": "pass"}


def test_it_never_counts_toward_a_release(project):
    project.shell(CASES, PLAIN, VOUCHED)
    whole = changed(project, "--live")
    assert len(whole.verdicts) == 3

    says_no(qualify(project, *runs(whole)), "--changed")


VM = '#!/bin/sh\n. "$(dirname "$0")/core"; . "$1"\n'
BUILDS = 'build = ["sh", "compile.sh", "{source}", "{output}"]\n'
# What [compiler] gains, so that a program with the same bytes reads ../vm/core as it runs.
RUNTIMES = {
    "a path in the program": "",
    "a virtual machine": 'run = ["VM/vm", "{output}"]\n',
    "one on PATH": 'run = ["vm", "{output}"]\n',
    "a variable": 'run = ["sh", "{output}"]\nenv = { RUNTIME = "VM" }\n',
}


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("how", RUNTIMES)
def test_a_change_to_a_runtime_outside_the_program_is_seen(project, tmp_path, how, declared):
    vm, more = tmp_path / "vm", RUNTIMES[how] + ('inputs = ["../vm"]\n' if declared else "")
    toml = SHELL.replace(BUILDS, BUILDS + more.replace("VM", str(vm)))
    loads = {"a path in the program": f". {vm}/core; ", "a variable": ". $RUNTIME/core; "}.get(how, "")
    project.shell({"a": sides("echo 1", f"{loads}echo $V")}, "uses = []", toml)
    project.write({"../vm/vm": VM, "../vm/core": "V=1"})
    (vm / "vm").chmod(0o755)
    env = {"PATH": f"{vm}:{os.environ['PATH']}"}
    assert project.lane(env=env).status == 0

    assert project.write({"../vm/core": "V=2"}).lane("--changed", env=env).verdicts == {"a": "diverged"}


def test_an_undeclared_oracle_script_always_runs(project, tmp_path):
    project.shell(
        {"a": "echo ${V:-1}"}, toml=SHELL.replace('"sh", "{source}"', f'"{tmp_path}/vm", "{{source}}"')
    )
    project.write({"../vm": VM, "../core": "V=1"})
    (tmp_path / "vm").chmod(0o755)
    assert project.lane().status == 0

    assert changed(project.write({"../core": "V=2"})).verdicts == {"a": "diverged"}
