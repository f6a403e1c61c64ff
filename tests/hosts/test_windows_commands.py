"""The commands that go to a Windows host, under each shell that Win32-OpenSSH may hand them to."""

import re
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from programs.rig import actor_for

from lanes.commands.lab import sshd
from lanes.core.errors import HarnessError
from lanes.hosts import ssh
from lanes.hosts.remote_system import batch_file_command, start_command
from lanes.hosts.ssh_config import resolve
from lanes.hosts.ssh_connection import SshConnection

# CI has no PowerShell. There, the first test keeps the commands as they were when it last ran them.
SHELLS = ["sh", *(["pwsh"] if shutil.which("pwsh") else [])]
SCRIPT = "C:/Users/Zoë Doe/AppData/Local/Temp/cl-0123abcd/shell.cmd"
COMMANDS = {
    "uname -sm": ["uname", "-sm"],
    "cmd.exe /c set PROCESSOR_ARCHITECTURE": ["cmd.exe", "/c", "set", "PROCESSOR_ARCHITECTURE"],
    '.crosslane"/"runner-0a.exe --store .crosslane/store': ["runner-0a.exe", "--store", ".crosslane/store"],
    r'cmd.exe /c "C:\Users\Zoë Doe\AppData\Local\Temp\cl-0123abcd\shell.cmd"': [
        "cmd.exe",
        "/c",
        SCRIPT.replace("/", "\\"),
    ],
}


def output_of(command):
    with closing(SshConnection(resolve("windows-dev"))) as session, session.step("run it"):
        return session.start(command).makefile("rb").read()


@pytest.fixture
def real_cmd(lab, monkeypatch):
    """Adds what Windows' cmd does and Wine's does not: a bare `cmd` keeps the closing quote.

    Returns the commands that were sent.
    """
    start, sent = SshConnection.start, []

    def start_as_windows_does(session, command):
        sent.append(command)
        return start(session, f'{command}"' if re.match(r"cmd\s", command, re.IGNORECASE) else command)

    monkeypatch.setattr(SshConnection, "start", start_as_windows_does)
    return sent


def test_these_are_all_the_commands_and_the_probe_survives_the_stock_shell(real_cmd):
    assert ssh.system_of("windows-dev") == ("windows", "x86_64")
    assert [*real_cmd, start_command("runner-0a.exe"), batch_file_command(SCRIPT)] == list(COMMANDS)


def test_a_probe_that_starts_with_a_bare_cmd_does_not(real_cmd, monkeypatch):
    monkeypatch.setattr(ssh, "WINDOWS_PROBE", "cmd /c set PROCESSOR_ARCHITECTURE")
    with pytest.raises(HarnessError, match="not Linux, macOS or Windows"):
        ssh.system_of("windows-dev")


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("command", COMMANDS)
def test_other_shells_start_the_same_program_and_leave_its_streams_alone(shell, command, tmp_path):
    name = COMMANDS[command][0]
    program = tmp_path / (".crosslane" if name.startswith("runner") else "bin") / name
    program.parent.mkdir()
    program.write_text("""#!/bin/sh\nprintf '%s\\n' "${0##*/}" "$@"\nexec cat\n""")
    program.chmod(0o755)
    every_byte = bytes(range(256))
    done = subprocess.run(
        [shutil.which(shell), "-c", command],
        cwd=tmp_path,
        env={"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "HOME": tmp_path, "POWERSHELL_TELEMETRY_OPTOUT": "1"},
        input=every_byte,
        capture_output=True,
        timeout=120,
    )
    assert done.stdout == "".join(f"{word}\n" for word in COMMANDS[command]).encode() + every_byte, done


@pytest.mark.zig
def test_the_lab_starts_cmd_with_the_line_of_win32_openssh(lab):
    actor = Path(shutil.copy(actor_for("windows", "x86_64").origin, lab.folder / "wine" / "drive_c"))
    command = r'C:\actor.exe parent-line out "" exit 0 é"b c"\ %% "d'
    assert output_of(command).decode() == rf'"c:\windows\system32\cmd.exe" /c "{command}"'
    actor.unlink()


def test_a_batch_file_runs_from_a_folder_with_a_space(lab, real_cmd):
    script = lab.folder / "wine" / "drive_c" / "a b" / "say.cmd"
    script.parent.mkdir(exist_ok=True)
    script.write_bytes(b"@echo said\r\n")
    assert output_of(batch_file_command("C:/a b/say.cmd")) == b"said\r\n"
    shutil.rmtree(script.parent)


def test_lab_up_restarts_an_sshd_only_if_another_version_set_it_up(lab, monkeypatch):
    class RestartedError(Exception):
        pass

    def stop(*_):
        raise RestartedError

    monkeypatch.setattr(sshd.services, "stop", stop)
    sshd.start(lab)
    monkeypatch.setitem(sshd._LOGINS, "windows-dev", "exec wine cmd")
    with pytest.raises(RestartedError):
        sshd.start(lab)
