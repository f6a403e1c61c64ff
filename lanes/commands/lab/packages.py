"""Installs the lab's Debian packages, and leaves the services that they bring disabled.

A package's script enables its service with `deb-systemd-helper` and `update-rc.d`, and Debian starts only
what is enabled. So dpkg gets a PATH on which those two register a new service as disabled. Nothing is enabled
even for a moment, and no file of the system's is swapped. A `policy-rc.d` would stop only the first start.
"""

import os
import shutil
from pathlib import Path

from lanes.commands.lab import services
from lanes.core.errors import HarnessError
from lanes.core.interrupts import interrupt_deferred
from lanes.core.terminal_text import Notify

# Each Debian package, and a file that shows it is there.
PACKAGES = {
    "docker.io": "/usr/sbin/dockerd",
    "docker-registry": "/usr/bin/docker-registry",
    "iproute2": "/sbin/ip",
    "openssh-client": "/usr/bin/ssh-keygen",
    "openssh-server": "/usr/sbin/sshd",
    "openssh-sftp-server": "/usr/lib/openssh/sftp-server",
    "qemu-user-static": "/usr/bin/qemu-aarch64-static",
    "wine": "/usr/bin/wine",
    "wine64": "/usr/lib/wine/wine64",
}
# It is there until an installation has ended well. /run and /tmp may forbid programs.
UNFINISHED = Path("/var/lib/crosslane-lab-install")
_SECONDS = 1800

# The scripts of a package that the user already had, which apt may upgrade, get the real command.
_OPENING = """#!/bin/sh
here=${0%/*}
PATH=${PATH#*"$here":}
real=${0##*/}
if grep -qxF -e "$DPKG_MAINTSCRIPT_PACKAGE" "$here/had"; then exec "$real" "$@"; fi
"""
# A package that was removed and not purged has left its links, so those go first.
_WRAPPERS = {
    "deb-systemd-helper": """[ "$1" = enable ] || exec "$real" "$@"
shift
"$real" disable "$@"
exec "$real" update-state "$@"
""",
    "update-rc.d": """[ "$2" = defaults ] || exec "$real" "$@"
"$real" -f "$1" remove
exec "$real" "$1" defaults-disabled
""",
}


def require_packages(install: bool, notify: Notify) -> None:
    missing = [package for package, file in PACKAGES.items() if not os.path.exists(file)]
    if missing and not install:
        raise HarnessError(
            f"The lab needs these Debian packages: {' '.join(missing)}.",
            "Run the task `lab.up` with --install.",
        )
    if missing:
        notify(f"Installing {' '.join(missing)}. They stay after `lab.down`. Their services stay disabled.")
    if missing or (install and UNFINISHED.exists()):
        _install(missing)


def _install(missing: list[str]) -> None:
    services.call("apt-get", "update")
    resumes = (UNFINISHED / "had").exists()
    _write_wrappers()
    path = f"{UNFINISHED}:{services.PATH}"
    # Ctrl-C waits for dpkg: whoever finished a half-installed package later would enable its service.
    detached = ("setsid", "--wait", "env", f"PATH={path}")
    options = ("--yes", "--no-install-recommends", "-o", f"DPkg::Path={path}")
    with interrupt_deferred():
        if resumes:
            services.call(*detached, "dpkg", "--configure", "--pending", timeout=_SECONDS, name="dpkg")
        services.call(*detached, "apt-get", "install", *options, *missing, timeout=_SECONDS, name="apt-get")
        shutil.rmtree(UNFINISHED)


def _write_wrappers() -> None:
    listing = services.call("dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n")
    states = (line.split() for line in listing.splitlines())
    had = [package for package, state in states if state == "installed" or state.startswith("triggers-")]
    UNFINISHED.mkdir(exist_ok=True)
    for name, body in _WRAPPERS.items():
        (UNFINISHED / name).write_text(_OPENING + body)
        (UNFINISHED / name).chmod(0o755)
    (UNFINISHED / "had").write_text("".join(f"{package}\n" for package in had))
