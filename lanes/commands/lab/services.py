"""Runs the lab's commands, and its daemons in namespaces that take every descendant with them."""

import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from lanes.core.errors import HarnessError
from lanes.target.lab import Lab

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

# The first process of a PID namespace. It ends when a daemon does or a line comes down the lifeline,
# and the kernel then ends the rest. So a service is whole or gone, and no process id is ever signalled.
_INIT = """
set -e
mount --bind "$1" "$2/lab"
mount --rbind "$2" /run
{script}
read -r _ <&0 &
wait -n
"""


def call(*command: str | Path, cwd: Path | None = None, timeout: float = 600, name: str = "") -> str:
    env = {**os.environ, "PATH": PATH, "DEBIAN_FRONTEND": "noninteractive"}
    try:
        done = subprocess.run(
            command, cwd=cwd, env=env, timeout=timeout, stdin=subprocess.DEVNULL, capture_output=True
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        problem = str(error)
    else:
        if done.returncode == 0:
            return done.stdout.decode(errors="replace")
        problem = _tail(done.stderr)
    raise HarnessError(f"{name or command[0]} failed: {problem}", "Fix that, then run the task again.")


def start(lab: Lab, service: str, script: str, ready: Callable[[], bool], *unshare: str) -> None:
    """Runs `script`, which leaves daemons in the background, and waits until they are `ready`."""
    lifeline, log = lab.lifeline(service), lab.folder / f"{service}.log"
    (lab.runtime / "lab").mkdir(exist_ok=True)
    _script_copy(lab, service).write_text(script)
    lifeline.unlink(missing_ok=True)
    os.mkfifo(lifeline, 0o600)
    namespaces = ["unshare", "--pid", "--kill-child", "--mount-proc", *unshare]
    init = ["bash", "-c", _INIT.format(script=script), service, str(lab.folder), str(lab.runtime)]
    with open(lifeline, "r+b", buffering=0) as stdin, open(log, "wb") as output:
        subprocess.run(
            ["setsid", "--fork", *namespaces, *init],
            stdin=stdin,
            stdout=output,
            stderr=output,
            cwd="/",
            env={"PATH": PATH, "LANG": "C.UTF-8", "HOME": "/run/lab/board"},
            check=True,
        )
    if not _soon(lambda: not lab.runs(service) or ready(), 300) or not lab.runs(service):
        stop(lab, service)
        raise HarnessError(
            f"The lab's {service} did not start: {_tail(log.read_bytes())}",
            f"See {log}. The lab needs a machine, a VM or a privileged container.",
        )


def is_current(lab: Lab, service: str, script: str) -> bool:
    """Whether the service runs, and from this script: another release may have started it."""
    copy = _script_copy(lab, service)
    return lab.runs(service) and copy.exists() and copy.read_text() == script


def stop(lab: Lab, service: str) -> None:
    with suppress(OSError):  # it is not running
        lifeline = os.open(lab.lifeline(service), os.O_WRONLY | os.O_NONBLOCK)
        with open(lifeline, "wb") as stream:
            stream.write(b"\n")
    if not _soon(lambda: not lab.runs(service), 60):
        raise HarnessError(f"The lab's {service} did not stop.", "Run the task `lab.down` again, or reboot.")


def _script_copy(lab: Lab, service: str) -> Path:
    return lab.runtime / f"{service}.script"


def _soon(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def _tail(output: bytes) -> str:
    return "\n".join(output.decode(errors="replace").strip().splitlines()[-5:])
