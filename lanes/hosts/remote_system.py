"""Learns what a remote machine is from the answers of its shell, and whether it can run a target."""

import re
import shlex
from typing import NamedTuple

from lanes.core.errors import HarnessError
from lanes.core.targets import Target, canonical_arch

FOLDER = ".crosslane"  # in the login's home
UNAME = "uname -sm"
# A bare `cmd` would keep the closing quote that Win32-OpenSSH puts after the command. `cmd.exe` does not.
WINDOWS_PROBE = "cmd.exe /c set PROCESSOR_ARCHITECTURE"
_SYSTEMS = {"Linux": "linux", "Darwin": "macos"}
_32_BIT = {"x86_64": "x86", "aarch64": "arm"}


class RemoteSystem(NamedTuple):
    os: str
    arch: str

    def runs_natively(self, arch: str) -> bool:
        """A 64-bit kernel may run its family's 32-bit programs."""
        return canonical_arch(arch) in (self.arch, _32_BIT.get(self.arch))

    def check_can_run(self, target: Target, host: object) -> None:
        """Windows and macOS can translate another processor's programs, so there only the runner can tell."""
        if self.os != target.os or (self.os == "linux" and not self.runs_natively(target.arch)):
            raise HarnessError(
                f"{host} is {self.os} on {self.arch}, which cannot run {target.triple}.",
                "Choose another --host or --target.",
            )


def read_system(answer: str) -> RemoteSystem | None:
    """From the output of UNAME or WINDOWS_PROBE. A Cygwin or MSYS shell answers the first."""
    if found := re.search(r"^(Linux|Darwin) (\w+)", answer, re.MULTILINE):
        return RemoteSystem(_SYSTEMS[found[1]], canonical_arch(found[2]))
    if found := re.search(r"(?:_NT\S* |PROCESSOR_ARCHITECTURE=)(\w+)", answer):
        return RemoteSystem("windows", canonical_arch(found[1]))
    return None


def unknown_system(host: object, uname: str) -> HarnessError:
    return HarnessError(
        f"{host} is not Linux, macOS or Windows: `{UNAME}` gave {uname.strip()[:80]!r}.",
        "Choose another --host.",
    )


def runner_name(digest: str, target: Target) -> str:
    return f"runner-{digest[:16]}{target.suffix}"


def start_command(name: str) -> str:
    """One spelling for cmd, PowerShell and sh, relative to the home so that the user's name is not in it.

    cmd takes a bare slash for a switch, sh drops a backslash, and PowerShell takes a word that begins with
    a quote for a string. All three read a quoted slash inside a word as part of a path.
    """
    return f'{FOLDER}"/"{name} --store {FOLDER}/store'


def batch_file_command(path: str) -> str:
    """Runs a batch file on a Windows host, whether its shell is cmd or PowerShell."""
    return 'cmd.exe /c "{}"'.format(path.replace("/", "\\"))


def script_command(script: str, target: Target) -> str:
    return batch_file_command(f"{script}.cmd") if target.os == "windows" else shlex.quote(script)
