"""The lab's SSH hosts: one sshd on loopback, whose two keys lead to Wine and to a Linux shell."""

import shutil
import socket
from pathlib import Path

from lanes.commands.lab import services
from lanes.core.files import digest_of
from lanes.core.zig import zig_path
from lanes.target.lab import ALIASES, Lab

_WINDOWS_LOGIN = Path(__file__).with_name("windows_login.c")

# Debian's Wine has no preloader to reserve Windows' fixed addresses. Now and then the kernel's randomized
# heap lands on one, and the program dies before it starts.
_WINE = """
export WINEPREFIX=/run/lab/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree=;mshtml=;winedbg.exe=d'
export LANG=C.UTF-8 TZ=UTC TMPDIR=/run/wine USER=lab
export WINELOADER=/usr/lib/wine/wine64 WINESERVER=/usr/lib/wine/wineserver64
apart="unshare --root=/run/windows --wd=$WINEPREFIX/drive_c/users/lab"
wine="setarch --addr-no-randomize $WINELOADER"
wine_apart="setarch --addr-no-randomize $apart $WINELOADER"
"""

# A real Windows machine has none of the builder's files. Taking away the drive Z: does not hide them, since
# Wine also opens Linux paths as they are. So Wine gets a root folder that holds only what it needs to run.
_WINE_ROOT = """
mkdir -p /run/windows
mount -t tmpfs -o mode=755 windows /run/windows
for folder in /dev /proc /sys /usr/lib /usr/lib64 /usr/share/wine /run/wine "$WINEPREFIX"; do
    mkdir -p "/run/windows$folder"
    mount --rbind "$folder" "/run/windows$folder"
done
ln -s usr/lib usr/lib64 /run/windows
mkdir -p /run/windows/etc/fonts
# Without this file, a program that loads the window system complains on stderr.
echo '<fontconfig><cachedir>/run/wine/fonts</cachedir></fontconfig>' >/run/windows/etc/fonts/fonts.conf
printf '127.0.0.1 localhost\\n::1 localhost\\n' >/run/windows/etc/hosts
cp /run/ssh/login.exe /run/windows
mount -o remount,ro /run/windows
rm -f "$WINEPREFIX/dosdevices/z:"
for folder in "$WINEPREFIX"/drive_c/users/lab/*; do  # Wine links Documents and the like to the Linux home
    if [ -L "$folder" ]; then rm "$folder"; mkdir "$folder"; fi
done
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
{_WINE_ROOT}
$apart $WINESERVER --foreground --persistent &
until [ -S /run/wine/*/server-*/socket ]; do kill -0 $!; sleep 0.05; done
$wine_apart wineboot </dev/null
/usr/sbin/sshd -D -e -f /run/ssh/sshd_config &
"""

_SFTP = 'if [ "$SSH_ORIGINAL_COMMAND" = sftp ]; then exec /usr/lib/openssh/sftp-server; fi'
_LOGINS = {
    "windows-dev": f"""{_WINE}
cd "$WINEPREFIX/drive_c/users/lab" || exit
{_SFTP}
exec $wine_apart /login.exe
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
    """Restarts an sshd that another version of Crosslane set up."""
    version = digest_of([_SCRIPT, _LOGINS, _SERVER, _CLIENT, _WINDOWS_LOGIN.read_text()])
    mark = lab.ssh_config.with_name(f"version-{version[:16]}")
    needed = (mark, lab.ssh_config, lab.folder / "wine" / "complete")
    if lab.runs("sshd") and all(path.exists() for path in needed):
        return
    services.stop(lab, "sshd")
    with socket.create_server(("127.0.0.1", 0)) as vacant:
        port = vacant.getsockname()[1]
    _configure(lab, port)
    log = lab.folder / "sshd.log"
    services.start(lab, "sshd", _SCRIPT, lambda: b"Server listening" in log.read_bytes())
    mark.touch()


def _configure(lab: Lab, port: int) -> None:
    folder = lab.ssh_config.parent
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    _compile_windows_login(folder / "login.exe")
    keys = {}
    for name in ("host", *ALIASES):
        services.call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", folder / name)
        keys[name] = (folder / f"{name}.pub").read_text()
    # A real host has keys of several types, of which a client may know any one.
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


def _compile_windows_login(output: Path) -> None:
    headers = zig_path().parent / "lib" / "libc" / "include" / "any-windows-any"
    flags = ["-target", "x86_64-windows-gnu", "-O2", "-s", "-nostdlib", "-fno-stack-protector"]
    link = ["-lkernel32", "-Wl,--entry=start", "-Wl,--subsystem,console"]
    services.call(
        zig_path(), "cc", *flags, "-isystem", headers, _WINDOWS_LOGIN, *link, "-o", output, cwd=output.parent
    )
