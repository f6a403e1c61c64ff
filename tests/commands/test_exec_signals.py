"""A signal that `exec` or `{exec}` gets is its program's."""

import signal
import subprocess
import sys

import pytest
from commands.test_exec import EXEC, HERE, script
from commands.test_exec_files import where  # noqa: F401 - a fixture
from kinds.test_external import harness, verdicts
from lab_fixtures import eventually
from programs.rig import actor_for

NAMES = ("HUP", "INT", "QUIT", "USR1")
TRAPS = "".join(f"trap 'echo {name}' {name}; " for name in NAMES)
LISTENS = f"{TRAPS}trap 'echo TERM; exit 5' TERM; echo ready; while :; do sleep 0.02; done 2>/dev/null"


def start(project, *words):
    def with_default_signals():  # a shell starts a background job with some ignored
        for name in NAMES:
            signal.signal(signal.Signals[f"SIG{name}"], signal.SIG_DFL)

    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    return subprocess.Popen([*EXEC, *words], cwd=project.root, preexec_fn=with_default_signals, **streams)


def test_the_program_gets_each_and_decides_how_it_ends(project, where):  # noqa: F811
    with start(project, *where, "--timeout", "60", "--", script(project, LISTENS)) as process:
        assert process.stdout.readline() == b"ready\n"
        for name in (*NAMES, "TERM"):
            process.send_signal(signal.Signals[f"SIG{name}"])
            assert process.stdout.readline() == f"{name}\n".encode()
        assert process.wait(60) == 5


def test_it_ends_with_its_program_though_nobody_reads(project):
    program = script(project, "head -c 1000000 /dev/zero; touch $1; exec sleep 60")
    with start(project, *HERE, "--", program, project.root / "written") as process:
        eventually((project.root / "written").exists)
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM


def test_a_launcher_that_exits_with_0_on_a_signal_makes_no_pass(project):
    toml = '[targets.toy]\nos = "toy"\narch = "toy"\nformat = "toy"\nlauncher = ["sh", "launch.sh"]\n'
    project.write({"lanes.toml": toml, "launch.sh": "trap 'exit 0' TERM; echo ready; sleep 60 & wait"})
    with start(project, "--target", "toy", "--", script(project, "")) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM


@pytest.mark.zig
def test_on_windows_it_ends_the_program(project, lab):
    actor = actor_for("windows", "x86_64").origin
    with start(
        project, "--target", "x86_64-windows-gnu", "--", actor, "out", "ready\n", "sleep", "60000"
    ) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM


def test_a_harness_signals_its_program_and_fetches_what_that_wrote(project):
    sender = """import subprocess, sys
process = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE)
process.stdout.readline()
process.terminate()
sys.exit(process.wait(60) != 5 or open("dump").read() != "TERM\\n")
"""
    listens = LISTENS.replace("echo TERM", "echo TERM >dump")
    harness(
        project,
        f"check dumps {sys.executable} send.py $run --fetch dump {script(project, listens, 'listens')}",
    )
    assert verdicts(project.write({"send.py": sender}).lane()) == {"h#c.dumps": "pass"}
