"""Where `ssh box` logs in with no prompt, Crosslane does too, or gives a `[hosts]` entry that does."""

import base64
import hashlib
import os
import shlex
import socketserver
import subprocess
import sys
import tempfile
import threading
import tomllib
from contextlib import closing

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from lab_fixtures import ECHO, assert_echoes, eventually
from paramiko import Message
from ssh_servers import keygen, users_box

from lanes.core.errors import HarnessError
from lanes.core.targets import load_targets
from lanes.hosts.ssh import SshHost
from lanes.hosts.ssh_config import SshConfig, command_host_remedy, resolve
from lanes.hosts.ssh_connection import SshConnection
from lanes.hosts.ssh_identities import strings

pytestmark = pytest.mark.slow
LINUX = load_targets()["x86_64-linux-gnu.2.36"]
EXPIRED = ("-V", "20200101:20200102")


@pytest.fixture
def box(tmp_path, monkeypatch):
    with users_box(tmp_path, monkeypatch) as box:
        yield box


def log_in():
    with closing(SshConnection(resolve("box"))) as connection, connection.step("greet"):
        assert connection.start("echo hello").makefile("rb").read() == b"hello\n"


def both_log_in(box):
    log_in()
    assert box.ssh_logs_in()


def both_refuse(box, message):
    with pytest.raises(HarnessError, match=message) as refusal:
        log_in()
    assert not box.ssh_logs_in()
    return refusal.value


def entry_in(remedy):
    return tomllib.loads(remedy[remedy.index("[hosts.") :])["hosts"]


def assert_the_entry_works(error):
    command = [*entry_in(error.remedy)["box"]["command"], "echo hello"]
    assert subprocess.run(command, input=b"", capture_output=True, timeout=60).stdout == b"hello\n"


def short_path(box, name):
    """For a socket, whose path has a small limit."""
    return f"{box.held.enter_context(tempfile.TemporaryDirectory())}/{name}"


def start_agent(box, monkeypatch, *additions):
    """Its owner declines whatever it asks about. Each question is a line in the file `asked`."""
    owner = box.folder / "owner"
    owner.write_text(f"#!/bin/sh\necho >>{box.folder}/asked\nexit 1\n")
    owner.chmod(0o755)
    path = short_path(box, "agent")
    asking = {**os.environ, "SSH_ASKPASS": str(owner), "SSH_ASKPASS_REQUIRE": "force", "DISPLAY": "none"}
    box.start(["ssh-agent", "-D", "-a", path], stdout=subprocess.PIPE, env=asking).stdout.readline()
    monkeypatch.setenv("SSH_AUTH_SOCK", path)
    for addition in additions:
        subprocess.run(["ssh-add", "-q", *addition.split()], cwd=box.folder, check=True, timeout=60)


def certify(box, key, *flags):
    """Returns the public line of the authority."""
    if not (box.folder / "ca").exists():
        box.new_key("ca")
    keygen("-s", box.folder / "ca", "-I", "test", *flags, box.folder / f"{key}.pub")
    return (box.folder / "ca.pub").read_text()


def test_a_proxy_that_passes_its_socket(box, fake_runner):
    (box.folder / "dial.py").write_text(
        "import socket, sys\n"
        "connection = socket.create_connection((sys.argv[1], int(sys.argv[2])))\n"
        "socket.send_fds(socket.socket(fileno=1), [b'\\0'], [connection.fileno()])\n"
    )
    box.configure(f"ProxyCommand {sys.executable} {box.folder}/dial.py %h %p", "ProxyUseFdpass yes")
    assert box.ssh_logs_in()
    fake_runner(ECHO)
    assert_echoes(SshHost("box", LINUX, print).connect(), 1 << 20)
    box.configure("ProxyCommand sh -c 'echo the machine is off >&2'", "ProxyUseFdpass yes")
    both_refuse(box, "the machine is off")
    box.configure("ProxyCommand true", "ProxyUseFdpass yes")
    both_refuse(box, "passed no connection")


def test_an_agent_is_not_asked_to_sign_with_a_key_that_the_host_would_refuse(box, monkeypatch):
    box.new_key("other")
    start_agent(box, monkeypatch, "-c other")
    both_log_in(box)
    assert not (box.folder / "asked").exists()


def test_an_agent_that_declines_leaves_the_next_key(box, monkeypatch):
    box.authorize(box.new_key("guarded"), (box.folder / "id.pub").read_text())
    start_agent(box, monkeypatch, "-c guarded")
    log_in()
    assert (box.folder / "asked").read_text() == "\n"
    box.configure(keys=["absent"])
    both_refuse(box, "Declined to sign: the agent's guarded")


def test_the_file_of_a_key_that_the_agent_declines(box, monkeypatch):
    start_agent(box, monkeypatch, "-c id")
    log_in()
    assert (box.folder / "asked").exists()


def test_an_agent_with_more_keys_than_the_host_allows_attempts(box, monkeypatch):
    box.sshd("MaxAuthTries 2")
    for name in "abc":
        box.new_key(name)
    start_agent(box, monkeypatch, "a b c")
    both_refuse(box, r"closed the connection(.|\n)*IdentitiesOnly")
    box.configure("IdentitiesOnly yes")
    both_log_in(box)


def test_a_public_key_as_identity_file_picks_the_agents(box, monkeypatch):
    start_agent(box, monkeypatch, "id")
    (box.folder / "id").unlink()
    box.configure("IdentitiesOnly yes", keys=["id.pub"])
    both_log_in(box)


def test_a_security_key_in_an_agent(box, monkeypatch):
    """The agent stands in for the device, and signs as OpenSSH's PROTOCOL.u2f says."""
    kind, secret = "sk-ssh-ed25519@openssh.com", Ed25519PrivateKey.generate()
    public = strings(kind, secret.public_key().public_bytes_raw(), "ssh:")
    touched_once = b"\1" + (1).to_bytes(4)

    class Device(socketserver.StreamRequestHandler):
        def handle(self):
            while size := int.from_bytes(self.rfile.read(4)):
                request = Message(self.rfile.read(size))
                asked, reply = request.get_byte(), b"\5"
                if asked == b"\x0b":
                    reply = b"\x0c" + (1).to_bytes(4) + strings(public, "token")
                elif asked == b"\x0d" and request.get_binary() == public:
                    digests = [hashlib.sha256(part).digest() for part in (b"ssh:", request.get_binary())]
                    reply = b"\x0e" + strings(
                        strings(kind, secret.sign(touched_once.join(digests))) + touched_once
                    )
                self.wfile.write(strings(reply))

    agent = box.held.enter_context(socketserver.UnixStreamServer(short_path(box, "agent"), Device))
    threading.Thread(target=agent.serve_forever, args=[0.05]).start()
    box.held.callback(agent.shutdown)
    monkeypatch.setenv("SSH_AUTH_SOCK", agent.server_address)
    box.authorize(f"{kind} {base64.b64encode(public).decode()}\n")
    both_log_in(box)


@pytest.mark.parametrize("flags", ["-t rsa -b 2048", "-t rsa -b 2048 -m PEM", "-t ecdsa -m PKCS8"])
def test_each_form_of_key(box, flags):
    box.authorize(box.new_key("other", *flags.split()))
    box.configure(keys=["other"])
    both_log_in(box)


def test_a_bad_certificate_beside_a_good_key(box):
    authority = certify(box, "id", "-n", "root", *EXPIRED)
    box.authorize(f"cert-authority {authority}", (box.folder / "id.pub").read_text())
    both_log_in(box)
    (box.folder / "id-cert.pub").write_text("damaged")
    both_log_in(box)


@pytest.mark.parametrize("flags", ["-t ed25519", "-t rsa -b 2048"])
def test_a_certificate_wherever_it_is(box, monkeypatch, flags):
    box.new_key("user", *flags.split())
    box.configure(keys=["user"])
    box.authorize("cert-authority " + certify(box, "user", "-n", "root", *EXPIRED))
    both_refuse(box, "accepted none")
    certify(box, "user", "-n", "root")
    both_log_in(box)
    start_agent(box, monkeypatch, "user")
    box.configure(keys=["absent"])
    both_log_in(box)
    moved = (box.folder / "user-cert.pub").rename(box.folder / "moved")
    box.configure("IdentityAgent none", f"CertificateFile {moved}", keys=["user"])
    both_log_in(box)


def test_a_host_that_wants_two_keys(box):
    box.sshd("AuthenticationMethods publickey,publickey")
    box.authorize(box.new_key("second"), (box.folder / "id.pub").read_text())
    both_refuse(box, "accepted none")
    box.configure(keys=["id", "second"])
    both_log_in(box)


def test_a_banner_before_the_login(box):
    box.sshd(f"Banner {box.folder}/passwd")
    both_log_in(box)


def test_dropbear_with_an_rsa_key(box):
    box.dropbear()
    (box.folder / "home/.ssh").mkdir(0o700)
    (box.folder / "home/.ssh/authorized_keys").write_text(box.new_key("rsa", "-t", "rsa", "-b", "2048"))
    box.configure(keys=["id", "rsa"])
    both_log_in(box)


def test_dropbear_that_asks_for_nothing(box):
    box.dropbear("-B")
    box.configure(keys=["absent"])
    both_log_in(box)
    box.dropbear()
    both_refuse(box, "It offers password, which Crosslane does not use")


@pytest.mark.parametrize(
    "setting",
    ["StrictHostKeyChecking no", "StrictHostKeyChecking accept-new", "NoHostAuthenticationForLocalhost yes"],
)
def test_a_virtual_machine_whose_key_is_kept_nowhere_is_told_the_entry_that_works(box, setting):
    box.configure("UserKnownHostsFile /dev/null", setting)
    with pytest.raises(HarnessError, match="is unknown") as refusal:
        log_in()
    assert_the_entry_works(refusal.value)


@pytest.mark.parametrize("file", ["/dev/null", "none"])
def test_running_ssh_once_is_not_advised_where_it_keeps_no_key(box, file):
    box.configure(f"UserKnownHostsFile {file}")
    remedy = both_refuse(box, "is unknown").remedy
    assert "run `ssh" not in remedy
    assert "give it a UserKnownHostsFile" in remedy


@pytest.mark.parametrize("setting", ["", "StrictHostKeyChecking yes", "BatchMode yes"])
def test_an_unknown_key_is_refused_and_the_advice_helps(box, setting):
    box.known_hosts.write_text("")
    box.configure(setting)
    remedy = both_refuse(box, "is unknown: SHA256:").remedy
    assert box.known_hosts.read_text() == ""
    (box.folder / "agree").write_text("#!/bin/sh\necho yes\n")
    (box.folder / "agree").chmod(0o755)
    agreeing = {**os.environ, "SSH_ASKPASS": f"{box.folder}/agree", "SSH_ASKPASS_REQUIRE": "force"}
    subprocess.run([*shlex.split(remedy.split("`")[1]), "true"], input=b"", env=agreeing, timeout=60)
    log_in()


def test_a_new_key_is_not_accepted_past_a_list_of_revoked_ones(box):
    box.known_hosts.write_text("")
    box.configure("StrictHostKeyChecking accept-new", f"RevokedHostKeys {box.folder}/host.pub")
    both_refuse(box, "RevokedHostKeys")


def test_a_host_certificate(box):
    box.sshd(f"HostCertificate {box.folder}/host-cert.pub")
    authority = certify(box, "host", "-h", "-n", "127.0.0.1")
    box.known_hosts.write_text(f"@cert-authority * {box.new_key('stranger')}")
    both_refuse(box, "is unknown")
    box.known_hosts.write_text(f"@cert-authority * {authority}@revoked * {authority}")
    both_refuse(box, "is revoked")
    box.known_hosts.write_text(f"@cert-authority * {authority}")
    both_log_in(box)
    for flags in (["-n", "elsewhere"], ["-n", "127.0.0.1", *EXPIRED]):
        certify(box, "host", "-h", *flags)
        both_refuse(box, "is unknown")


def test_a_master_that_is_logged_in_already(box):
    path = short_path(box, "master")
    box.configure(f"ControlPath {path}")
    box.start(["ssh", "-F", box.config, "-M", "-N", "box"], stdin=subprocess.DEVNULL)
    eventually(lambda: os.path.exists(path))
    box.authorize()  # as if it had taken a one-time code
    with pytest.raises(HarnessError, match="accepted none") as refusal:
        log_in()
    assert_the_entry_works(refusal.value)


def test_a_host_that_wants_kerberos(box):
    box.sshd("GSSAPIAuthentication yes", "PubkeyAuthentication no")
    assert "box" in entry_in(both_refuse(box, "It offers gssapi.*which Crosslane does not use").remedy)


def test_host_keys_that_a_command_gives(box):
    box.configure("UserKnownHostsFile /dev/null", f"KnownHostsCommand /bin/cat {box.known_hosts}")
    with pytest.raises(HarnessError, match="KnownHostsCommand") as refusal:
        log_in()
    assert_the_entry_works(refusal.value)


def test_algorithms_that_only_ssh_has(box):
    box.sshd("Ciphers chacha20-poly1305@openssh.com")
    box.configure("RemoteCommand tmux")
    with pytest.raises(HarnessError, match="cannot connect") as refusal:
        log_in()
    assert_the_entry_works(refusal.value)


def test_the_entry_reaches_a_host_with_no_sftp(box, fake_runner):
    fake_runner(ECHO)
    box.sshd(sftp=False)
    with pytest.raises(HarnessError, match="SFTP") as refusal:
        SshHost("box", LINUX, print).connect()
    assert_the_entry_works(refusal.value)


def test_a_jump_host_that_refuses_gives_the_entry_of_the_last(box):
    box.configure("Host box", "ProxyJump hop", "Host hop", "User nobody")
    assert list(entry_in(both_refuse(box, "hop .* accepted none").remedy)) == ["box"]


@pytest.mark.parametrize("alias", ["box", "pi.local", "me@pi.local", "ssh://me@pi:2222"])
def test_the_entry_is_toml_for_any_alias_and_file(tmp_path, monkeypatch, alias):
    file = tmp_path / 'my "ssh" \\ cönfig'
    file.touch()
    monkeypatch.chdir(tmp_path)
    remedy = HarnessError("", command_host_remedy(resolve(alias, SshConfig(file.name)))).remedy
    assert entry_in(remedy) == {alias: {"command": ["ssh", "-F", str(file), "-T", alias]}}
