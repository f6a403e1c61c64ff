"""The SSH host, against the lab's sshd."""

import itertools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import paramiko
import pytest
from lab_fixtures import (
    ECHO,
    TESTS,
    assert_close_wakes_both_directions,
    assert_echoes,
    eventually,
    processes_with,
    run_through,
    ssh_description,
)

from lanes.config.project import Project
from lanes.config.schema import ProjectSettings
from lanes.core.errors import HarnessError, UsageError
from lanes.core.targets import load_targets
from lanes.hosts import ssh_connection as ssh_session
from lanes.hosts.ssh import SshHost, system_of
from lanes.hosts.ssh_config import resolve, users_config
from lanes.target.hosts import remote_host
from lanes.target.lab import Lab, is_in_lab, ssh_config
from lanes.target.open_host import ReconnectingHost

TARGETS = load_targets()
LINUX, WINDOWS = TARGETS["x86_64-linux-gnu.2.36"], TARGETS["x86_64-windows-gnu"]


class User:
    """Someone with an ssh config of their own, in which `box` is the lab's board."""

    def __init__(self, lab, folder):
        self.keys, self.folder = lab.ssh_config.parent, folder
        self.port = resolve("linux-board").port
        self.name = f"[127.0.0.1]:{self.port}"
        self.host_key = (self.keys / "host.pub").read_text()
        self.config, self.known_hosts = folder / "config", folder / "known hosts"
        self.key = Path(shutil.copy(self.keys / "linux-board", folder / "id-root"))
        self.known_hosts.write_text(f"{self.name} {self.host_key}")
        self.configure("")

    def configure(self, first, identity='"{folder}/id-%r"'):
        self.config.write_text(f"""{first}
Host box hop* windows-own
    HostName 127.0.0.1
    Port {self.port}
    User root
    IdentityFile {identity.format(folder=self.folder)}
Host *
    UserKnownHostsFile "{self.folder}/absent" "{self.known_hosts}"
    GlobalKnownHostsFile /dev/null
""")

    def stranger(self):
        keygen("-t", "ed25519", "-N", "", "-f", self.folder / "stranger")
        return (self.folder / "stranger.pub").read_text()


def keygen(*arguments):
    subprocess.run(["ssh-keygen", "-q", *arguments], check=True, capture_output=True)


@pytest.fixture
def user(lab, tmp_path, monkeypatch):
    (tmp_path / "my kéys").mkdir()
    user = User(lab, tmp_path / "my kéys")
    monkeypatch.setenv("LANES_SSH_CONFIG", str(user.config))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    return user


@pytest.fixture
def agent(user):
    """The socket of an agent that holds the board's key, whose file is now locked."""
    with tempfile.TemporaryDirectory() as short:
        path = f"{short}/agent"
        with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.PIPE) as process:
            try:
                process.stdout.readline()
                subprocess.run(
                    ["ssh-add", "-q", user.key], env={**os.environ, "SSH_AUTH_SOCK": path}, check=True
                )
                keygen("-p", "-a", "1", "-P", "", "-N", "secret", "-f", user.key)
                yield path
            finally:
                process.kill()


def logs_in(alias="box"):
    return system_of(alias) == ("linux", "x86_64")


def ssh_host(alias, target, notify):
    return remote_host(Project(Path(), ProjectSettings(), {}), alias, target, notify)


def test_a_linux_board(lab):
    host = SshHost("linux-board", LINUX, print)
    assert run_through(host.connect(), "/bin/sh", "-c", "exit 7").ending.code == 7
    assert is_in_lab(host.identity)


def test_a_windows_host(lab):
    host = SshHost("windows-dev", WINDOWS, print)
    assert run_through(host.connect(), "cmd", "/c", "exit", "300").ending.code == 300
    assert is_in_lab(host.identity)
    assert system_of("windows-dev") == ("windows", "x86_64")


def test_the_lab_keeps_windows_in_utc(lab):
    key = r"HKLM\System\CurrentControlSet\Control\TimeZoneInformation"
    seen = run_through(SshHost("windows-dev", WINDOWS, print).connect(), "reg", "query", key)
    assert b"TimeZoneKeyName REG_SZ UTC" in b" ".join(seen.stdout.read().split())


@pytest.mark.parametrize(
    ("alias", "triple"), [("windows-dev", LINUX.triple), ("linux-board", "aarch64-linux-musl")]
)
def test_a_host_of_the_wrong_kind(lab, fake_runner, alias, triple):
    fake_runner(b"never uploaded")
    with pytest.raises(HarnessError, match=f"on x86_64, which cannot run {triple}"):
        SshHost(alias, TARGETS[triple], print).connect()


def test_the_runner_is_uploaded_once_and_again_when_damaged(lab, fake_runner):
    content = ECHO + f"# {os.getpid()}".encode()
    stored = lab.folder / "board" / ".crosslane" / f"runner-{fake_runner(content).digest[:16]}"
    host = SshHost("linux-board", LINUX, print)
    assert_echoes(host.connect(), 20 << 20)
    first = stored.stat()
    assert_echoes(host.connect())
    assert (stored.stat().st_ino, stored.stat().st_mtime_ns) == (first.st_ino, first.st_mtime_ns)
    stored.write_bytes(content.replace(b"cat", b"rev"))
    assert_echoes(host.connect())
    assert stored.read_bytes() == content
    assert list(stored.parent.glob(f"{stored.name}*")) == [stored]
    stored.unlink()


@pytest.mark.parametrize("refusals", [2, 100])
def test_the_upload_waits_for_a_virus_scanner_but_not_for_ever(lab, fake_runner, monkeypatch, refusals):
    content = ECHO + f"# {os.getpid()} {refusals}".encode()
    stored = lab.folder / "board" / ".crosslane" / f"runner-{fake_runner(content).digest[:16]}"
    rename, tries = paramiko.SFTPClient.posix_rename, itertools.count()

    def held(sftp, old, new):
        if next(tries) < refusals:
            raise PermissionError("Permission denied")
        rename(sftp, old, new)

    monkeypatch.setattr(paramiko.SFTPClient, "posix_rename", held)
    monkeypatch.setattr("lanes.hosts.ssh._RENAME_DELAYS", [0.01] * 3)
    host = SshHost("linux-board", LINUX, print)
    if refusals == 2:
        assert_echoes(host.connect())
        stored.unlink()
    else:
        with pytest.raises(HarnessError, match=r"cannot be renamed .*virus scanner"):
            host.connect()
    assert not list(stored.parent.glob(f"{stored.name}*"))


def test_no_packet_follows_the_close_of_its_channel(lab, fake_runner, monkeypatch):
    """sshd drops the connection for one that does. A busy machine can hold a thread up just as this does."""
    content = ECHO + f"# {os.getpid()}".encode().ljust(40_000)  # more than one SFTP request
    stored = lab.folder / "board" / ".crosslane" / f"runner-{fake_runner(content).digest[:16]}"
    send, waiting = paramiko.Transport._send_user_message, []

    def send_late(transport, message):
        thread = threading.current_thread()
        is_eof = message.asbytes()[0] == paramiko.common.MSG_CHANNEL_EOF
        if thread is not transport and (is_eof or thread is not threading.main_thread()):
            waiting.append(message)
            time.sleep(0.3 if is_eof else 1)
            send(transport, message)
            waiting.remove(message)
        else:
            send(transport, message)

    with monkeypatch.context() as late:
        late.setattr(paramiko.Transport, "_send_user_message", send_late)
        pipe = SshHost("linux-board", LINUX, print).connect()
    eventually(lambda: not waiting)
    assert_echoes(pipe)
    stored.unlink()


def test_close_does_not_wait_for_ever(lab, fake_runner, monkeypatch):
    monkeypatch.setattr(ssh_session, "_CLEANUP_SECONDS", 0.2)
    fake_runner(b"#!/bin/sh\nexec sleep 20\n")
    assert_close_wakes_both_directions(SshHost("linux-board", LINUX, print).connect())


def test_a_runner_that_dies_leaves_its_complaint(lab, fake_runner):
    fake_runner(b"#!/bin/sh\necho no room >&2\n")
    with closing(SshHost("linux-board", LINUX, print).connect()) as pipe:
        assert pipe.receive() == b""
        assert pipe.complaint() == "no room"


def test_nothing_is_left_after_sigkill(lab):
    mark = f"600.{os.getpid()}2"
    script = f"""
from lanes.hosts.ssh import SshHost
from lab_fixtures import run_through
from lanes.core.targets import load_targets
pipe = SshHost("linux-board", load_targets()["{LINUX.triple}"], print).connect()
run_through(pipe, "/bin/sleep", "{mark}")
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=TESTS) as crosslane:
        try:
            eventually(lambda: processes_with(f"sleep\0{mark}"), 300)
        finally:
            crosslane.kill()
    eventually(lambda: not processes_with(f"sleep\0{mark}"))


def test_an_unknown_host_key_is_refused_whatever_the_config_says(user):
    user.configure("StrictHostKeyChecking no")
    user.known_hosts.write_text("")
    with pytest.raises(HarnessError, match=r"is unknown: SHA256:.*\n.*ssh -F"):
        ssh_description("box")
    assert user.known_hosts.read_text() == ""


def test_a_changed_host_key_is_refused(user):
    user.known_hosts.write_text(f"{user.name} {user.stranger()}")
    with pytest.raises(HarnessError, match=r"has changed.*\n.*ssh-keygen -R"):
        SshHost("box", LINUX, print).connect()


def test_a_revoked_host_key_is_refused(user):
    user.known_hosts.write_text(f"{user.name} {user.host_key}@revoked * {user.host_key}")
    with pytest.raises(HarnessError, match="is revoked"):
        ssh_description("box")


def test_hashed_known_hosts(user):
    keygen("-H", "-f", user.known_hosts)
    assert user.known_hosts.read_text().startswith("|1|")
    assert logs_in()


def test_any_type_of_key_on_record_will_do(user):
    user.known_hosts.write_text(
        f"# a note\n{user.name} {(user.keys / 'host-rsa.pub').read_text()}", newline="\r\n"
    )
    assert logs_in()


def test_host_key_alias(user):
    user.configure("HostKeyAlias rack-1")
    with pytest.raises(HarnessError, match="is unknown"):
        ssh_description("box")
    user.known_hosts.write_text(f"rack-* {user.host_key}")
    assert logs_in()


def test_a_key_that_the_host_does_not_accept(user):
    user.stranger()
    user.configure("", identity='"{folder}/stranger"')
    with pytest.raises(HarnessError, match="accepted none of your keys"):
        ssh_description("box")
    user.configure(f'IdentityFile "{user.folder}/stranger"')
    assert logs_in()


def test_a_locked_key_works_through_the_agent(user, agent, monkeypatch):
    with pytest.raises(HarnessError, match=r"Locked or unreadable: .*id-root.*\n.*ssh-add"):
        ssh_description("box")
    user.configure(f"IdentityAgent {agent}")
    assert logs_in()
    monkeypatch.setenv("SSH_AUTH_SOCK", agent)
    user.configure("")
    assert logs_in()
    user.configure("IdentityAgent none")
    with pytest.raises(HarnessError, match="accepted none"):
        ssh_description("box")


def test_identities_only_offers_just_the_named_keys_of_the_agent(user, agent):
    user.configure(f"IdentityAgent {agent}\nIdentitiesOnly yes")
    assert logs_in()
    user.configure(f"IdentityAgent {agent}\nIdentitiesOnly yes", identity='"{folder}/absent"')
    with pytest.raises(HarnessError, match="accepted none"):
        ssh_description("box")


def test_include(user):
    included = user.config.rename(user.folder / "included")
    user.config.write_text(f'Include "{included}"\n')
    assert logs_in()


@pytest.mark.parametrize("jump", ["hop1", "hop1,root@hop2:{port}"])
def test_proxy_jump(user, fake_runner, jump):
    fake_runner(ECHO)
    user.configure(f"Host box\nProxyJump {jump.format(port=user.port)}")
    assert_echoes(SshHost("box", LINUX, print).connect(), 1 << 20)
    user.configure(f"Host box\nProxyJump {jump.format(port=user.port)}\nHost hop1\nHostKeyAlias new")
    with pytest.raises(HarnessError, match=r"host key of hop1 .* is unknown"):
        ssh_description("box")


def test_a_loop_of_jumps(user):
    user.configure("Host box\nProxyJump hop\nHost hop\nProxyJump box")
    with pytest.raises(UsageError, match="loop"):
        ssh_description("box")


def test_proxy_command(user, lab, fake_runner):
    fake_runner(ECHO)
    mark = f"SetEnv=MARK={os.getpid()}"
    user.configure(f"ProxyCommand ssh -F {lab.ssh_config} -o {mark} -W %h:%p linux-board")
    pipe = SshHost("box", LINUX, print).connect()
    assert processes_with(mark)
    assert_echoes(pipe, 1 << 20)
    assert not processes_with(mark)
    user.configure("ProxyCommand sh -c 'echo no route to %n >&2'")
    with pytest.raises(HarnessError, match="no route to box"):
        ssh_description("box")


def test_a_host_that_is_silent_or_down(user, capfd):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        user.configure(f"Port {silent.getsockname()[1]}\nConnectTimeout 1")
        with pytest.raises(HarnessError, match="cannot connect"):
            ssh_description("box")
    with pytest.raises(HarnessError, match="cannot connect: Connection refused"):
        ssh_description("box")
    assert not capfd.readouterr().err


def test_the_lab_lends_an_alias_only_to_a_user_without_it(user, fake_runner):
    fake_runner(ECHO)
    user.configure("Host *\nUser someone\nIdentityFile ~/%h")
    said = []
    assert_echoes(ssh_host("linux-board", LINUX, said.append).connect())
    assert said == ["Your ssh config has no 'linux-board', so this run uses the lab's."]
    for line in ("HostName 127.0.0.1", "User me", "Port 2222"):
        user.configure(f"Host windows-dev\n{line}")
        assert ssh_config("windows-dev", pytest.fail) == users_config()


def test_an_alias_of_the_users_that_leads_to_the_lab_is_reported_as_the_labs(user):
    user.configure("", identity=str(user.keys / "linux-board"))
    with closing(ReconnectingHost(ssh_host("box", LINUX, print), LINUX, print)) as host:
        assert (host.record.lab, host.record.stands_in_for) == (True, "a real machine")


def test_a_lent_host_that_is_down_says_to_start_the_lab(no_lab, tmp_path, monkeypatch):
    monkeypatch.setattr(Lab, "runtime", tmp_path)
    (tmp_path / "ssh").mkdir()
    (tmp_path / "ssh/config").write_text("Host linux-board\nProxyCommand false\n")
    with pytest.raises(HarnessError, match=r"cannot connect(.|\n)*`lab\.up` again"):
        ssh_host("linux-board", LINUX, print).connect()


@pytest.fixture
def no_lab(monkeypatch, tmp_path):
    (tmp_path / "config").touch()
    monkeypatch.setenv("LANES_SSH_CONFIG", str(tmp_path / "config"))
    monkeypatch.setenv("LANES_LAB_DIR", str(tmp_path / "lab"))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: pytest.fail("it looked up a name"))
    return tmp_path / "config"


def test_an_undefined_windows_dev(no_lab):
    with pytest.raises(HarnessError, match=r"'windows-dev' is not defined.\n.*`lab\.up`"):
        ssh_host("windows-dev", WINDOWS, print).connect()


@pytest.mark.parametrize("alias", ["-v", "", "two words", "a;b", "a\nb"])
def test_what_is_not_an_alias_is_refused(no_lab, alias):
    with pytest.raises(UsageError, match="not an SSH alias"):
        ssh_description(alias)


def test_a_broken_config_is_named(no_lab):
    no_lab.write_text("Prot 22\n")
    with pytest.raises(UsageError, match="line 1: Bad configuration option"):
        ssh_description("box")
