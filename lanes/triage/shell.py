"""Opens a shell on a case's target, with a command for each side."""

import shlex
import signal
import subprocess
from pathlib import Path

from lanes.case.context import CaseContext
from lanes.core.files import describe
from lanes.core.terminal_text import say
from lanes.runner.connection import Command, Tree
from lanes.target.launch import DeployedProgram
from lanes.triage.repro_folder import programs_of


def open_shell(context: CaseContext, mode: str) -> None:
    """Returns when the user leaves it."""
    host, windows = context.open_target.hosts.main, context.open_target.target.os == "windows"
    sides = programs_of(context, mode).items()
    built = {
        name: DeployedProgram(side.program, f"bin/{name}")
        for name, side in sides
        if not (side.program.failure or side.program.spec.log_only)
        and (host.current.shares_disk or not side.native)  # a native oracle is for this machine
    }
    with host.current.folder() as folder:
        start = context.commands(host.current, folder).command(())
        commands = {name: context.command(host.current, folder, deployed) for name, deployed in built.items()}
        texts = (_windows_scripts if windows else _posix_scripts)(folder, start, commands)
        scripts = {name: text.encode(errors="surrogateescape") for name, text in texts.items()}
        tree = _tree(Path(context.new_folder()), scripts | {"stdin": context.case.directives.stdin})
        context.case_files.place(
            host.current, folder, [tree, *(deployed.tree for deployed in built.values())]
        )
        host.current.connection.changes(folder)  # waits until the files are there
        argv = host.shell_command(f"{folder}/bin/enter")
        names = " and ".join(f"`run-{name}`" for name in built) or "no program"
        say(f"A shell on {context.open_target.record.host}, with {names}. All of it goes when you exit.")
        before = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for what runs in there
        try:
            subprocess.run(argv, check=False)
        finally:
            signal.signal(signal.SIGINT, before)


def _tree(folder: Path, contents: dict[str, bytes]) -> Tree:
    folder.mkdir(parents=True)
    for name, content in contents.items():
        (folder / name).write_bytes(content)
        (folder / name).chmod(0o755)
    return Tree(describe(folder / name, f"bin/{name}") for name in contents)


def _posix_scripts(folder: str, start: Command, commands: dict[str, Command]) -> dict[str, str]:
    head = f"#!/bin/sh\ncd {shlex.quote(start.directory)} || exit\n"
    path = shlex.quote(f"{folder}/bin:{start.env['PATH']}")
    scripts = {"enter": f'{head}export PATH={path}:"$PATH"\nexec "${{SHELL:-/bin/sh}}"\n'}
    for name, command in commands.items():
        variables = shlex.join(f"{key}={value}" for key, value in command.env.items())
        stdin = shlex.quote(f"{folder}/bin/stdin")
        # Its arguments go in front, so that `run-binary strace` works.
        scripts[f"run-{name}"] = f'{head}exec env -i {variables} "$@" {shlex.join(command.argv)} <{stdin}\n'
    return scripts


def _windows_scripts(folder: str, start: Command, commands: dict[str, Command]) -> dict[str, str]:
    def script(*lines: str) -> str:
        cd = f"cd /d {_cmd_word(_native(start.directory))}"
        return "".join(f"{line}\r\n" for line in ("@echo off", "chcp 65001 >nul", *lines[:-1], cd, lines[-1]))

    own = _native(f"{folder}/bin")
    scripts = {"enter.cmd": script(_cmd_set("PATH", f"{own};{start.env['PATH']}"), "cmd")}
    for name, command in commands.items():
        words = " ".join(map(_cmd_word, (_native(command.argv[0]), *command.argv[1:])))
        variables = (_cmd_set(key, value) for key, value in command.env.items())
        stdin = _cmd_word(f"{own}\\stdin")
        scripts[f"run-{name}.cmd"] = script("setlocal", *variables, f"%* {words} <{stdin}")
    return scripts


def _native(path: str) -> str:
    return path.replace("/", "\\")


def _cmd_word(word: str) -> str:
    """Quoted for the C runtime. A doubled quote, unlike an escaped one, keeps cmd inside the string."""
    pieces = word.replace("%", "%%").replace("\n", " ").split('"')
    return '"' + '""'.join(piece + "\\" * (len(piece) - len(piece.rstrip("\\"))) for piece in pieces) + '"'


def _cmd_set(name: str, value: str) -> str:
    text = f"{name}={value}".replace("%", "%%").replace("\n", " ")
    return "set " + "".join(f"^{letter}" if letter in '^&|<>"' else letter for letter in text)
