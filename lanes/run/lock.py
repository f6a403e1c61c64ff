"""A machine-wide advisory lock for each lane, so that full runs queue instead of fighting for the cores."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lanes.config.options import switch
from lanes.core.errors import HarnessError
from lanes.core.files import digest_of
from lanes.core.terminal_text import Notify
from lanes.plan import Plan

_POLL_SECONDS = 0.1


@contextmanager
def lane_lock(plan: Plan, notify: Notify) -> Iterator[bool]:
    """Yields whether it had to wait. The kernel drops the lock when its holder dies, so none is stale."""
    if switch("LANES_NO_LOCK") or plan.options.filtered or plan.options.shard:
        yield False
        return
    lock = _open(plan.lane.name)
    try:
        waited = _acquire(lock, plan.lane.name, notify)
        os.ftruncate(lock, 0)
        os.write(lock, os.fsencode(f"pid {os.getpid()}, {plan.project.root}, since {time.strftime('%X')}"))
        yield waited
    finally:
        os.close(lock)


@contextmanager
def exclusive_lock(host: str) -> Iterator[None]:
    """Keeps apart the exclusive cases of all this machine's runs on a host, as those of a gate's lanes."""
    lock = _open(f"exclusive on {digest_of(host)[:12]}")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def _open(name: str) -> int:
    """One file for every user. Linux refuses O_CREAT on another user's file in /tmp, unless it is O_EXCL."""
    # Not the temporary folder of the environment, which differs between users and shells.
    path = os.path.join(os.environ.get("LANES_LOCK_DIR") or "/tmp", f"crosslane-{name}.lock")
    try:
        with suppress(FileExistsError):
            lock = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
            os.fchmod(lock, 0o666)
            return lock
        return os.open(path, os.O_RDWR | os.O_NOFOLLOW)
    except OSError as error:
        raise HarnessError(
            f"Cannot open the lock {path}: {error.strerror}.",
            "Set LANES_LOCK_DIR to a folder that you can write to, or LANES_NO_LOCK=1.",
        ) from None


def _acquire(lock: int, lane: str, notify: Notify) -> bool:
    announced, waited = b"", False
    while True:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return waited
        except BlockingIOError:
            waited = True
            time.sleep(_POLL_SECONDS)  # which also gives a new holder time to write its name
        if (holder := os.pread(lock, 1000, 0)) and holder != announced:
            announced = holder
            notify(
                f"Waiting for another full run of the {lane} lane ({os.fsdecode(holder)}). "
                "LANES_NO_LOCK=1 opts out."
            )
