"""A launcher's placeholders, and `launcher_done`."""

import time
import uuid

import pytest
from lab_fixtures import eventually, processes_with
from workspace import PROBES_KEY, SHELL, sides

from lanes.hosts.launcher_command import LauncherCommand
from lanes.runner.connection import Command

NATIVE = SHELL.replace("[oracle]\n", "[oracle]\nnative = true\n")
TOY = '[targets.toy]\nos = "none"\narch = "toy"\nformat = "hex"\n'
DONE = "launcher_done = 'DONE ?(\\S+)?$'\n"


def toy(project, cases, launcher, more="", script=""):
    project.shell(cases, f"{TOY}{PROBES_KEY}\nlauncher = {launcher}\n{more}", NATIVE)
    return project.write({"emu.sh": script})


def never_exiting(project, cases, more=DONE, then="exec sleep 600"):
    """The programs print the last line themselves."""
    toy(project, cases, '["sh", "emu.sh"]', more, f'sh "$@"; {then}')
    return project.write({"probes/prints": "echo hello; echo DONE 0", "probes/fails": "echo DONE 3"})


@pytest.mark.smoke
def test_program_and_args_go_where_the_command_has_them(project):
    script = 'test "$2$4$#" = "-appendend4" && exec sh "${1#loader,file=}" $3'
    show = 'printf "[%s]" "$#" "$@"'
    cases = {
        "none": show,
        "two": f'# @args: ["a", "{{args}}"]\n{show}',
        "spaced": f'# @args: ["a b"]\n{show}',
    }
    launcher = '["sh", "emu.sh", "loader,file={program}", "-append", "{args}", "end"]'

    done = toy(project, cases, launcher, script=script).lane("emulated")

    assert done.verdicts == {"none": "pass", "two": "pass", "spaced": "error"}, done.said


@pytest.mark.parametrize("wrapper", [(), ("timeout", "20"), ("env", "A=b")])
def test_qemu_is_known_behind_a_wrapper(tmp_path, wrapper):
    def launched(*words):
        command = Command(argv=("/p", "a,b"), directory="/", env={}, timeout=1, output_limit=1)
        return LauncherCommand((*wrapper, *words), {}, tmp_path).around(command, "/root")

    system = launched("/bin/qemu-system-arm", "-config", "arg={args}", "-append", "x={args}")
    assert system.argv[-4:] == ("arg=a,,b", "-append", "x=a,b", "/p")
    assert launched("other", "arg={args}").argv[-2] == "arg=a,b"
    assert launched("qemu-arm", "-L", "/lib").env == {"QEMU_LD_PREFIX": "/lib"}


def test_a_done_line_with_no_group_means_status_0(project):
    script = 'sh "$@" && echo DONE || echo FAULT; exec sleep 600'
    more = "launcher_done = 'DONE'\nlauncher_chatter = 'DONE'\nlauncher_crash = 'FAULT'\n"
    done = toy(project, {"a": "echo a"}, '["sh", "emu.sh"]', more, script).lane("emulated")
    assert done.verdicts == {"a": "pass"}, done.said


def test_arguments_without_a_place_go_at_the_end(project):
    cases = {"a": '# @args: ["a b", ""]\nprintf "[%s]" "$@"'}
    script = 'program=$1; shift 2; exec sh "$program" "$@"'
    done = toy(project, cases, '["sh", "emu.sh", "{program}", "--"]', script=script).lane("emulated")
    assert done.verdicts == {"a": "pass"}, done.said


@pytest.mark.slow
def test_the_done_line_ends_a_program_and_nothing_else_does(project):
    marker = f"600.{uuid.uuid4().int % 10**12}"
    planted = {
        "same": ("pass", sides("echo a; echo DONE 0", "echo a; echo DONE 0; echo later; echo DONE 1")),
        "status": ("pass", "# @exit: 12\nprintf 'DONE 1'; sleep 0.2; printf '2\\r\\n'; exit 12"),
        "on-stderr": ("pass", "echo DONE 0 >&2"),
        "wrong-output": ("diverged", sides("echo a; echo DONE 0", "echo b; echo DONE 0")),
        "wrong-status": ("diverged", "echo DONE 256"),
        "no-status": ("error", "echo DONE"),
        "no-number": ("error", "echo DONE badly"),
        "hangs": ("timeout", "# @timeout: 1\necho a"),
        "half-a-line": ("timeout", "# @timeout: 1\nprintf 'DONE 0'"),
        "killed": ("crashed", "# @exit: SIGTERM\n" + sides("kill $$", "kill $PPID")),
        "fault": ("crashed", sides("echo DONE 0", "echo 'FAULT: bus'")),
        "fault-then-done": ("crashed", "echo 'FAULT: bus' >&2; echo DONE 0"),
    }
    cases = {name: text for name, (_, text) in planted.items()}
    never_exiting(project, cases, DONE + "launcher_crash = 'FAULT: (.*)'\n", f"exec sleep {marker}")
    began = time.monotonic()

    done = project.lane("emulated")

    assert done.verdicts == {name: verdict for name, (verdict, _) in planted.items()}, done.said
    assert time.monotonic() - began < 55  # a probe's deadline
    eventually(lambda: not processes_with(marker))


def test_an_emulator_that_ends_without_the_line_never_passes(project):
    cases = {"zero": "echo a", "three": "# @exit: 3\nexit 3", "last": "printf 'DONE 0'"}
    done = never_exiting(project, cases, then="exit").lane("emulated")

    assert done.verdicts == {"zero": "crashed", "three": "crashed", "last": "pass"}, done.said
    assert "launcher_done" in done.results["zero"]["reason"]


@pytest.mark.parametrize("script", ["true", "echo DONE 0; exec sleep 600", 'sh "$@" >&-; echo DONE $?'])
def test_a_launcher_that_shows_no_program_is_not_trusted(project, script):
    toy(project, {"a": ":"}, '["sh", "emu.sh"]', DONE + "launcher_chatter = 'DONE'", script)
    assert project.lane("emulated").verdicts == {"a": "error"}


def test_a_done_line_that_is_chatter_is_not_compared_and_exec_ends_at_it(project):
    script = 'sh "$@"; echo "DONE $?"; exec sleep 600'
    more = DONE + "launcher_chatter = '^DONE'\n"
    toy(project, {"a": "# @exit: 4\necho a; exit 4"}, '["sh", "emu.sh"]', more, script)

    assert project.lane("emulated").verdicts == {"a": "pass"}
    assert project.crosslane("exec", "--target", "toy", "--", "corpus/a.sh").status == 4


@pytest.mark.parametrize(
    ("launcher", "more", "word"),
    [
        ('["{program}"]', "", "{program}"),
        ('["sh"]', "launcher_done = '(a)(b)'", "several groups"),
        ('["sh"]', "launcher_done = '(\\d*)'", "empty line"),
        ('["sh"]', "launcher_done = '('", "regular expression"),
    ],
)
def test_bad_settings_are_refused(project, launcher, more, word):
    toy(project, {"a": ":"}, launcher, more).lane("emulated").refused(word)
