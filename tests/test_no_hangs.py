"""Special files, signals and closed pipes: each ends in a message or a status, never in a hang."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest
from workspace import sides

from lanes.core.disk import NotAFileError, read_file
from lanes.core.files import write_atomically

GOLDEN = 'kind = "golden"\n'


@pytest.mark.parametrize(
    ("name", "more"),
    [("lib/pipe", 'uses = ["lib/**"]\n'), ("corpus/b.sh", ""), ("corpus/a-expected.txt", GOLDEN)],
)
@pytest.mark.parametrize(
    "make", [os.mkfifo, lambda path: path.symlink_to("/dev/zero")], ids=["fifo", "device"]
)
def test_a_special_file_is_refused_by_name(project, name, more, make):
    project.shell({"a": ":"}, more).write({"lib/file": ""})
    make(project.root / name)
    project.finish(project.start("lane", "plain"), timeout=60).refused(name, "regular file")


def test_a_report_that_is_a_fifo_is_refused(project):
    os.mkfifo(project.root / "report.json")
    project.finish(project.start("merge", "--run", "."), timeout=60).refused("report.json", "regular file")


def test_a_special_file_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    with pytest.raises(NotAFileError):
        write_atomically(tmp_path / "link", b"x")
    assert (tmp_path / "pipe").is_fifo()
    assert read_file(os.devnull) == b""


def test_the_longest_names_are_recorded(project):
    project.shell({"é" * 125 + end: f"echo {end}" for end in "ab"})
    assert project.crosslane("record").status == 0
    assert len(list(project.root.glob("recordings/**/*.json"))) == 2
    assert project.lane("--recorded").status == 0


@pytest.mark.parametrize(("words", "status"), [(("--list",), 0), (("cases",), 0), (("lane", "plain"), 1)])
def test_a_closed_pipe_changes_neither_the_work_nor_the_status(project, words, status):
    project.shell({"a": sides("echo right", "echo wrong")})
    with project.start(*words) as process:
        process.stdout.close()
        assert "broken pipe" not in process.stderr.read().lower()
        assert process.wait(60) == status
    assert len(list(project.root.glob("reports/*/report.json"))) == status


def interrupted(body):
    """Runs a task with this body, in which `stop()` sends it SIGTERM."""
    script = f"""
import os, signal, threading, time
from lanes.core import interrupts
from lanes.cli import main
from lanes.cli.declare import task

interrupts.CLEANUP_SECONDS = 600

def stop():
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(0.01)

@task()
def work(flags):
{textwrap.indent(textwrap.dedent(body), "    ")}

main(["crosslane", "work"])
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60, check=False
    )
    assert (done.returncode, "Traceback" in done.stderr) == (128 + signal.SIGINT, False), done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "body",
    [
        "interrupts.CLEANUP_SECONDS = 0.1\ntry: stop()\nfinally: time.sleep(600)",
        "interrupts.REPEAT_SECONDS = 0\ntry: stop()\nfinally: stop(); time.sleep(600)",
        "interrupts.REPEAT_SECONDS = 0.1\nthreading.Thread(target=time.sleep, args=[600]).start()\nstop()",
        "class Dropped:\n    def __del__(self): stop()\nDropped()\ntime.sleep(600)",
    ],
    ids=["a stuck clean-up", "a later signal", "a stuck thread", "inside a finalizer"],
)
def test_a_signal_always_ends_a_task(body):
    interrupted(body)


def test_a_signal_cuts_short_neither_a_clean_up_nor_a_report():
    assert interrupted("try: stop()\nfinally: stop(); print('clean')") == "clean\n"
    assert (
        interrupted("with interrupts.interrupt_deferred(): stop(); print('whole')\nprint('on')") == "whole\n"
    )
