"""A real sshd or Dropbear on loopback, and a user whose ssh config calls it `box`."""

import os
import socket
import subprocess
import threading
from contextlib import ExitStack, closing, contextmanager, suppress

from workspace import need, need_programs

SSHD, DROPBEAR = "/usr/sbin/sshd", "/usr/sbin/dropbear"
# In its own mount namespace the server's only login is root, with no password and a home in the folder.
_PRIVATELY = """mount -t tmpfs none /run && mkdir /run/sshd &&
mount --bind passwd /etc/passwd && mount --bind shadow /etc/shadow && exec "$@"
"""


@contextmanager
def users_box(tmp_path, monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    monkeypatch.setenv("LANES_SSH_CONFIG", str(tmp_path / "config"))
    with closing(Box(tmp_path)) as box:
        yield box


def keygen(*arguments):
    subprocess.run(["ssh-keygen", "-q", *map(str, arguments)], check=True, capture_output=True, timeout=60)


class Box:
    """It starts with sshd, a known host key, and the accepted key `id`."""

    def __init__(self, folder):
        need(os.geteuid() == 0, "root")
        need_programs("ssh", "unshare", SSHD)
        self.folder, self.held = folder, ExitStack()
        self.config, self.known_hosts = folder / "config", folder / "known_hosts"
        (folder / "home").mkdir()
        (folder / "passwd").write_text(f"root:x:0:0::{folder}/home:/bin/sh\nsshd:x:99:99::/:/bin/false\n")
        (folder / "shadow").write_text("root::19000:0:99999:7:::\n")
        self._listener = self.held.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.port = self._listener.getsockname()[1]
        self.name = f"[127.0.0.1]:{self.port}"
        self.host_key = self.new_key("host")
        self.known_hosts.write_text(f"{self.name} {self.host_key}")
        self.authorize(self.new_key("id"))
        self.sshd()
        self.configure()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def new_key(self, name, *flags):
        """Returns its public line."""
        keygen(*(flags or ("-t", "ed25519")), "-N", "", "-C", name, "-f", self.folder / name)
        return (self.folder / f"{name}.pub").read_text()

    def authorize(self, *lines):
        (self.folder / "authorized").write_text("".join(lines))

    def sshd(self, *first, sftp=True):
        usual = [
            f"HostKey {self.folder}/host",
            f"AuthorizedKeysFile {self.folder}/authorized",
            *("StrictModes no", "PasswordAuthentication no", "KbdInteractiveAuthentication no"),
            *(["Subsystem sftp internal-sftp"] if sftp else []),
        ]
        (self.folder / "sshd_config").write_text("\n".join([*first, *usual, ""]))
        self._command = [SSHD, "-i", "-f", f"{self.folder}/sshd_config", "-E", f"{self.folder}/log"]

    def dropbear(self, *flags):
        need_programs(DROPBEAR, "dropbearconvert")
        convert = ["dropbearconvert", "openssh", "dropbear", "host", "host.dropbear"]
        subprocess.run(convert, cwd=self.folder, check=True, capture_output=True, timeout=60)
        self._command = [DROPBEAR, "-i", "-r", f"{self.folder}/host.dropbear", *flags]

    def configure(self, *first, keys=("id",)):
        usual = [
            *("HostName 127.0.0.1", f"Port {self.port}", "User root", "GlobalKnownHostsFile /dev/null"),
            f"UserKnownHostsFile {self.known_hosts}",
            *(f"IdentityFile {self.folder}/{key}" for key in keys),
        ]
        self.config.write_text("\n".join([*first, "Host *", *usual, ""]))

    def ssh_logs_in(self, *flags):
        command = ["ssh", "-F", self.config, "-o", "BatchMode=yes", *flags, "box", "true"]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
        return done.returncode == 0

    def start(self, command, **settings):
        """Starts a process that ends with the box."""
        process = self.held.enter_context(subprocess.Popen(command, cwd=self.folder, **settings))
        self.held.callback(process.kill)
        return process

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self.held.close()

    def _serve(self):
        """As inetd does, so that the port is never free for another test to take."""
        with suppress(OSError):
            while True:
                with self._listener.accept()[0] as connection:
                    command = ["unshare", "--mount", "sh", "-c", _PRIVATELY, "sh", *self._command]
                    self.start(command, stdin=connection, stdout=connection, stderr=subprocess.DEVNULL)
