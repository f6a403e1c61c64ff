"""A machine-wide advisory lock for each lane, so that full runs queue instead of fighting for the cores."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lanes.config.options import switch
from lanes.hosts.base import Notify
from lanes.plan import Plan

_POLL_SECONDS = 0.1


@contextmanager
def lane_lock(plan: Plan, notify: Notify) -> Iterator[None]:
    """The kernel drops the lock when its holder dies, so none is ever stale."""
    if plan.options.filtered or plan.options.shard or switch("LANES_NO_LOCK"):
        yield
        return
    # Not the temporary folder of the environment, which differs between users and shells.
    path = os.path.join(os.environ.get("LANES_LOCK_DIR") or "/tmp", f"crosslane-{plan.lane.name}.lock")
    try:
        lock = os.open(
            path, os.O_RDWR | os.O_NOFOLLOW
        )  # Linux refuses O_CREAT on another user's file in /tmp
    except FileNotFoundError:
        lock = os.open(path, os.O_RDWR | os.O_NOFOLLOW | os.O_CREAT, 0o666)
        with suppress(PermissionError):
            os.fchmod(lock, 0o666)
    try:
        _acquire(lock, plan.lane.name, notify)
        os.ftruncate(lock, 0)
        os.pwrite(
            lock, os.fsencode(f"pid {os.getpid()}, {plan.project.root}, since {time.strftime('%X')}"), 0
        )
        yield
    finally:
        os.close(lock)


def _acquire(lock: int, lane: str, notify: Notify) -> None:
    announced = b""
    while True:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            time.sleep(_POLL_SECONDS)
        if (holder := os.pread(lock, 1000, 0)) and holder != announced:
            announced = holder
            notify(
                f"Waiting for another full run of the {lane} lane ({os.fsdecode(holder)}). "
                "LANES_NO_LOCK=1 opts out."
            )
