"""Brings a lab up and takes it down."""

import os
import platform
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from filelock import FileLock

from lanes.commands.lab import engine, images, services, sshd
from lanes.commands.lab.bases import BASES
from lanes.commands.lab.packages import require_packages
from lanes.core.errors import HarnessError, UsageError
from lanes.core.terminal_text import Notify
from lanes.target.lab import ALIASES, Lab

_MARK = "crosslane-lab-v1"  # a folder without it is not ours to fill or to delete


def up(lab: Lab, notify: Notify, install: bool = False) -> None:
    with _turn():
        _refuse_foreign(lab)
        require_packages(install, notify)
        if not (lab.folder / _MARK).exists():
            notify(f"Making a lab in {lab.folder} ...")
            _stop(lab)  # its folder may have been deleted while it ran
            lab.folder.mkdir(parents=True, exist_ok=True)
            (lab.folder / _MARK).touch()
        lab.runtime.mkdir(mode=0o700, exist_ok=True)
        with ThreadPoolExecutor(2 + len(BASES)) as pool:
            parts = [pool.submit(engine.start, lab), pool.submit(sshd.start, lab)]
            parts += [pool.submit(images.publish, lab, base) for base in BASES]
            for part in parts:
                part.result()
        if not lab.engine_link.is_symlink():
            lab.engine_link.symlink_to(lab.docker_socket)
        lab.ready_mark.touch()
    notify("The lab is up.")
    notify(f"  Docker: {lab.docker_url} (arm64 is emulated; the musl image is a stand-in for Alpine)")
    notify(f"  SSH:    ssh -F {lab.ssh_config} {'|'.join(ALIASES)} (Windows is emulated by Wine)")


def down(lab: Lab, notify: Notify) -> None:
    if not (lab.folder / _MARK).exists() and not lab.runtime.exists():
        notify(f"There is no lab in {lab.folder}.")
        return
    with _turn():
        _stop(lab)
        if (lab.folder / _MARK).exists():
            _delete(lab)
    notify("The lab is down.")


@contextmanager
def _turn() -> Iterator[None]:
    if platform.machine() != "x86_64" or not os.path.exists("/etc/debian_version"):
        raise HarnessError(
            "The lab needs Debian on x86_64.", "Use a Docker engine and an SSH host of your own."
        )
    if os.geteuid() != 0:
        raise HarnessError("The lab needs root.", "Run this task, and the lanes that use the lab, as root.")
    try:
        with FileLock("/run/lock/crosslane-lab.lock"):
            yield
    except OSError as error:
        raise HarnessError(f"The lab failed: {error}.", "Fix that, then run the task again.") from None


def _refuse_foreign(lab: Lab) -> None:
    if lab.folder.exists() and not (lab.folder / _MARK).exists() and any(lab.folder.iterdir()):
        raise UsageError(
            f"{lab.folder} holds files that are not a lab's.", "Set LANES_LAB_DIR to a new or empty folder."
        )


def _stop(lab: Lab) -> None:
    if lab.engine_link.is_symlink() and lab.engine_link.readlink() == lab.docker_socket:
        lab.engine_link.unlink()
    services.stop(lab, "sshd")
    engine.stop(lab)
    if lab.runtime.exists():
        shutil.rmtree(lab.runtime)


def _delete(lab: Lab) -> None:
    """Only what the lab made: the user may have put something beside it since."""
    for name in ("bases", "board", "docker", "registry", "wine"):
        if (lab.folder / name).exists():
            shutil.rmtree(lab.folder / name)
    for name in ("engine.log", "sshd.log", _MARK):
        (lab.folder / name).unlink(missing_ok=True)
    if not any(lab.folder.iterdir()):
        lab.folder.rmdir()
