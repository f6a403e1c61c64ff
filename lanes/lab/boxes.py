"""The lab's SSH boxes: one sshd on loopback, whose two keys lead to Wine and to a Linux shell."""

import shutil
import socket

from lanes.lab import services
from lanes.lab.layout import ALIASES, Lab

# Debian's Wine has no preloader to reserve Windows' fixed addresses. Now and then the kernel's randomized
# heap lands on one, and the program dies before it starts.
_WINE = """
export WINEPREFIX=/run/lab/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree=;mshtml=;winedbg.exe=d'
export LANG=C.UTF-8 TZ=UTC TMPDIR=/run/wine USER=lab
wine="setarch --addr-no-randomize wine"
"""

# wineboot starts Wine's own services, which would otherwise inherit the pipes of the first login.
# Each process under Wine searches the registry's time zones for its own, so the lab keeps only UTC.
_SCRIPT = f"""{_WINE}
rm -rf /run/wine "$WINEPREFIX/wineserver"
mkdir -p -m 755 /run/sshd /run/wine /run/lab/board
if [ ! -e "$WINEPREFIX/complete" ]; then
    rm -rf "$WINEPREFIX"
    $wine reg add 'HKCU\\Software\\Wine' /v Version /d win10 /f </dev/null
    zones='HKLM\\Software\\Microsoft\\Windows NT\\CurrentVersion\\Time Zones'
    $wine reg export "$zones\\UTC" C:/utc.reg </dev/null
    $wine reg delete "$zones" /f </dev/null
    $wine reg import C:/utc.reg </dev/null
    wineserver --wait  # it writes the registry as it ends
    touch "$WINEPREFIX/complete"
fi
wineserver --foreground --persistent &
until [ -S /run/wine/*/server-*/socket ]; do kill -0 $!; sleep 0.05; done
$wine wineboot </dev/null
/usr/sbin/sshd -D -e -f /run/ssh/sshd_config &
"""

_SFTP = 'if [ "$SSH_ORIGINAL_COMMAND" = sftp ]; then exec /usr/lib/openssh/sftp-server; fi'
_LOGINS = {
    "windows-dev": f"""{_WINE}
cd "$WINEPREFIX/drive_c/users/lab" || exit
{_SFTP}
if [ -z "$SSH_ORIGINAL_COMMAND" ]; then exec $wine cmd; fi
# Through a file, since Wine would put a backslash before each quote in an argument.
printf '@echo off\\r\\n%s\\r\\n' "$SSH_ORIGINAL_COMMAND" >/run/wine/$$.cmd
exec $wine cmd /c "Z:\\\\run\\\\wine\\\\$$.cmd"
""",
    "linux-board": f"""
cd || exit
{_SFTP}
exec sh -c "${{SSH_ORIGINAL_COMMAND:-sh}}"
""",
}

_SERVER = """\
ListenAddress 127.0.0.1:{port}
HostKey /run/ssh/host
HostKey /run/ssh/host-rsa
AuthorizedKeysFile /run/ssh/authorized_keys
AuthenticationMethods publickey
PidFile none
StrictModes no
PermitUserRC no
PermitOpen 127.0.0.1:*
MaxStartups 100
SetEnv HOME=/run/lab/board
Subsystem sftp sftp
"""

_CLIENT = """\
Host {alias}
    HostName 127.0.0.1
    Port {port}
    User root
    IdentityFile {folder}/{alias}
    IdentitiesOnly yes
    IdentityAgent none
    UserKnownHostsFile {folder}/known_hosts
    GlobalKnownHostsFile /dev/null
    StrictHostKeyChecking yes
"""


def start(lab: Lab) -> None:
    if lab.runs("sshd") and (lab.folder / "wine" / "complete").exists() and lab.ssh_config.exists():
        return
    services.stop(lab, "sshd")
    with socket.create_server(("127.0.0.1", 0)) as vacant:
        port = vacant.getsockname()[1]
    _configure(lab, port)
    log = lab.folder / "sshd.log"
    services.start(lab, "sshd", _SCRIPT, lambda: b"Server listening" in log.read_bytes())


def _configure(lab: Lab, port: int) -> None:
    folder = lab.ssh_config.parent
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    keys = {}
    for name in ("host", *ALIASES):
        services.call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", folder / name)
        keys[name] = (folder / f"{name}.pub").read_text()
    # A real box has keys of several types, of which a client may know any one.
    services.call("ssh-keygen", "-q", "-t", "rsa", "-b", "2048", "-N", "", "-f", folder / "host-rsa")
    files = {
        **{f"{alias}.sh": _LOGINS[alias] for alias in ALIASES},
        "authorized_keys": "".join(f'command="exec sh /run/ssh/{a}.sh" {keys[a]}' for a in ALIASES),
        "sshd_config": _SERVER.format(port=port),
        "known_hosts": f"[127.0.0.1]:{port} {keys['host']}",
        "config": "".join(_CLIENT.format(alias=alias, port=port, folder=folder) for alias in ALIASES),
    }
    for name, text in files.items():
        (folder / name).write_text(text)
