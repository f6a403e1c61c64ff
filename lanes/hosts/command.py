"""A host that is any command which carries bytes to a shell, such as `ssh`, `adb shell` or `kubectl exec`."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec.structs import replace

from lanes.core.errors import HarnessError
from lanes.core.files import File
from lanes.core.targets import Target, canonical_arch
from lanes.core.terminal_text import Notify
from lanes.hosts.base import HostIdentity
from lanes.hosts.launcher import Launcher
from lanes.hosts.local import ProcessPipe
from lanes.hosts.remote_shell import NoAnswerError, RemoteShell
from lanes.hosts.remote_system import (
    FOLDER,
    UNAME,
    WINDOWS_PROBE,
    RemoteSystem,
    read_system,
    runner_name,
    script_command,
    start_command,
    unknown_system,
)
from lanes.runner.binary import runner_binary
from lanes.runner.pipe import Pipe

# A container may have no home, and Android has only the last. Others can write to those two, so `-O` counts.
_USUAL_FOLDERS = f'"${{HOME:-/dev/null}}/{FOLDER}" "${{TMPDIR:-/tmp}}/crosslane-$u" /data/local/tmp/crosslane'
_FIND_FOLDER = (
    'u=$(id -u 2>/dev/null); for d in {folders}; do mkdir -p -m 700 "$d" 2>/dev/null; '
    'if [ -O "$d" ] && [ -w "$d" ] && {check}; then (cd "$d" && pwd); break; fi; done'
)


class HostCommand:
    """A `[hosts]` entry. The command starts in `project`."""

    def __init__(self, name: str, words: Sequence[str], project: Path, folder: str = "") -> None:
        self.name, self.words, self.project, self.folder = name, tuple(words), project, folder

    def __str__(self) -> str:
        return f"The host '{self.name}'"

    def start(self, shell: str) -> RemoteShell:
        return RemoteShell(self.name, self.words, str(self.project), shell)

    def output_of(self, line: str) -> str:
        shell = self.start(line)
        with closing(shell.pipe):
            return shell.all_output().decode(errors="replace")

    def system(self) -> RemoteSystem:
        shell = self.start("sh")
        try:
            with closing(shell.pipe):
                return self.system_of(shell)
        except NoAnswerError:
            if system := read_system(self.output_of(WINDOWS_PROBE)):
                return system
            raise

    def system_of(self, shell: RemoteShell) -> RemoteSystem:
        uname = shell.ask(UNAME).decode(errors="replace")
        if system := read_system(uname):
            return system
        raise unknown_system(self, uname)


class CommandHost:
    shares_disk = False
    mirrors_paths = False
    isolated = False
    launcher: Launcher | None = None

    def __init__(self, command: HostCommand, target: Target, notify: Notify) -> None:
        self.identity = HostIdentity("command", command.name, command=command.words)
        self.machine_name = command.name
        self._command, self._target, self._notify = command, target, notify

    def connect(self) -> Pipe:
        if self._target.os == "windows":
            return self._connect_to_windows()
        shell = self._command.start("sh")
        with _closed_on_failure(shell.pipe):
            system = self._command.system_of(shell)
            system.check_can_run(self._target, self._command)
            root_mount = shell.ask("head -n 1 /proc/mounts 2>/dev/null").decode(errors="replace")
            self.identity = replace(self.identity, emulation=_emulation(shell, system), root_mount=root_mount)
            runner, folder = runner_binary(self._target, self._notify), self._folder(shell)
            path = f"{folder}/{runner_name(runner.digest, self._target)}"
            self._put_in_place(shell, runner, path)
            return shell.become(shlex.join([path, "--store", f"{folder}/store"]))

    def shell_command(self, pipe: Pipe, script: str, *, terminal: bool) -> list[str]:
        in_project = ["sh", "-c", 'cd "$0" && exec "$@"', str(self._command.project)]
        return [*in_project, *self._command.words, script_command(script, self._target)]

    def _folder(self, shell: RemoteShell) -> str:
        named = self._command.folder
        folders, check = _USUAL_FOLDERS, '[ ! -L "$d" ]'
        if named:
            start = '"$HOME"' if named.startswith("~") else ""
            folders, check = start + shlex.quote(f"{named.removeprefix('~')}/crosslane"), "true"
        if folder := os.fsdecode(shell.ask(_FIND_FOLDER.format(folders=folders, check=check))).strip():
            return folder
        raise HarnessError(
            f"{self._command} has no folder of its login's own to write in{f' at {named}' if named else ''}.",
            self._folder_remedy,
        )

    @property
    def _folder_remedy(self) -> str:
        return (
            f"Set `folder` under [hosts.{self._command.name}] to one with room, from which programs may run."
        )

    def _put_in_place(self, shell: RemoteShell, runner: File, path: str) -> None:
        """Reading it back also shows that the command carries every byte."""
        content, final = Path(runner.origin).read_bytes(), shlex.quote(path)
        read_back = f"[ -x {final} ] && cat {final}"
        if shell.ask(read_back) == content:
            return
        partial = shlex.quote(f"{path}.{os.urandom(6).hex()}.partial")
        # If the first `cat` fails, the second keeps the rest of the program from being read as commands.
        receive = f"head -c {len(content)} | {{ cat >{partial}; cat >/dev/null; }}"
        keep = f"chmod 700 {partial} && mv -f {partial} {final}; rm -f {partial}"
        if not shell.ask("echo yes | head -c 1"):
            raise HarnessError(f"{self._command} has no `head -c`.", "Install coreutils or BusyBox there.")
        said = shell.ask(f"{{ {receive}; {keep}; }} 2>&1", content).decode(errors="replace").strip()
        if shell.ask(read_back) != content:
            raise HarnessError(
                f"{self._command} did not keep the runner as it was sent, at {path}. {said}".strip(),
                self._folder_remedy,
            )

    def _connect_to_windows(self) -> Pipe:
        """cmd cannot write its stdin to a file, so the user has to copy the runner."""
        self._command.system().check_can_run(self._target, self._command)
        runner = runner_binary(self._target, self._notify)
        name = runner_name(runner.digest, self._target)
        if name not in self._command.output_of(f"cmd.exe /c dir /b {FOLDER}"):
            raise HarnessError(
                f"{self._command} lacks the runner, which a command cannot carry to Windows.",
                f"Copy {runner.origin} to {FOLDER}/{name} in its login's home, once, as with scp.",
            )
        return self._command.start(start_command(name)).pipe


def _emulation(shell: RemoteShell, system: RemoteSystem) -> str:
    """Linux 6.1 and later name the kernel's own processor, whatever an emulator has `uname` say."""
    kernel = canonical_arch(
        shell.ask("cat /proc/sys/kernel/arch 2>/dev/null").decode(errors="replace").strip()
    )
    is_foreign = kernel and not RemoteSystem(system.os, kernel).runs_natively(system.arch)
    return f"{system.arch} on {kernel}" if is_foreign else ""


@contextmanager
def _closed_on_failure(pipe: ProcessPipe) -> Iterator[None]:
    try:
        yield
    except BaseException:
        pipe.close()
        raise
