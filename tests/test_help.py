"""The list of tasks, and completion in real shells."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from copy import deepcopy

import invoke
import pytest
from workspace import CHECKOUT, need_programs

from lanes.cli.help import task_list
from lanes.cli.program import Crosslane
from lanes.tasks import ns

PROJECT = '[lanes.gc-stress]\nextends = "plain"\n'


def test_every_task_is_listed_once_in_a_group_with_the_daily_ones_first():
    text = task_list(ns)
    assert text.startswith("Run tests:\n  lane ")
    assert sorted(re.findall(r"(?m)^  (\S+)", text)) == sorted(ns.task_names)
    assert "Other tasks" not in text


def test_a_projects_own_task_is_listed_last(capsys):
    def deploy(context, place, force=False):
        """Ship it."""

    tasks = deepcopy(ns)
    tasks.add_task(invoke.Task(deploy, aliases=["ship"]))
    assert re.search(r"Other tasks:\n  deploy, ship +Ship it.$", task_list(tasks))
    Crosslane(tasks, "inv").run(["inv", "--help", "deploy"], exit=False)
    assert capsys.readouterr().out == (
        "Usage: inv deploy PLACE [--flag ...]\n\nShip it.\n\nArguments:\n  PLACE\n\nFlags:\n  --force\n"
    )


def test_the_checkout_lists_its_own_tasks_too():
    text = subprocess.check_output([sys.executable, CHECKOUT / "tasks.py", "--list"], text=True)
    assert text.index("Run tests:") < text.index("Other tasks:") < text.index("  lint ")


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("cache.s", "cache.show"),
        ("--l", "--list"),
        ("lane g", "gc-stress"),
        ("lane --no-cache --jobs 2 p", "plain"),
        ("lane plain ", ""),
        ("lane plain --d", ""),
        ("lane plain --fail", "--fail-fast --failed"),
        ("lane plain --target wasm", "wasm32-wasi"),
        ("lane plain --target = wasm", "wasm32-wasi"),
        ("lane plain --suite ", "corpus"),
        ("lane plain --mode ", "default"),
        ("lane plain --out ", ""),
        ("lane --project=nowhere g", ""),
        ("lane --project nowhere s", "sanitized"),
        ("init --preset go-r", "go-run"),
        ("exec -- --t", ""),
        ("lain --", ""),
    ],
)
def test_what_is_offered(project, monkeypatch, capsys, line, offered):
    monkeypatch.chdir(project.shell({}, PROJECT).root)
    Crosslane(ns, "crosslane").complete(["--complete", "--", "crosslane", *line.split(" ")])
    assert capsys.readouterr().out.split() == offered.split()


def test_an_unknown_shell(project):
    project.crosslane("--print-completion-script", "csh").refused("Valid: bash, fish, zsh")


SHELLS = {
    "bash": (["bash", "--norc", "-i"], 'eval "$(%s --print-completion-script bash)"'),
    "zsh": (["zsh", "-f", "-i"], 'bindkey -e; eval "$(%s --print-completion-script zsh)"'),
    "fish": (["fish", "--no-config", "-i"], "%s --print-completion-script fish | source"),
}


@pytest.mark.parametrize("program", ["crosslane", "./inv"])
@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_in_a_real_shell(project, tmp_path, shell, program):
    need_programs(shell, "setsid")
    project.shell({}, PROJECT)
    (tmp_path / "bin").mkdir()
    starters = {tmp_path / "bin/crosslane": "-m lanes", project.root / "inv": f"'{CHECKOUT}/tasks.py'"}
    for path, words in starters.items():
        path.write_text(f"#!/bin/sh\nexec '{sys.executable}' {words} \"$@\"\n")
        path.chmod(0o755)
    argv, setup = SHELLS[shell]
    # Ctrl-A goes to the start of the line, which then writes what it has become.
    keys = f"{setup % program}\n{program} lane gc\t--targ\twasm\t--out comp\t\x01echo >line \nexit\n"
    env = os.environ | {
        "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "TERM": "vt100",
    }
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        ["setsid", "--ctty", *argv], cwd=project.root, env=env, stdin=theirs, stdout=theirs, stderr=theirs
    ) as process:
        os.close(theirs)
        with open(ours, "r+b", buffering=0) as terminal:
            terminal.read(1)
            terminal.write(keys.encode())
            with suppress(OSError):  # the shell has ended
                terminal.readall()
        assert process.wait() == 0
    completed = f"{program} lane gc-stress --target wasm32-wasi --out compile.sh\n"
    assert (project.root / "line").read_text() == completed
