"""A machine-wide advisory lock for each lane, so that full runs queue instead of fighting for the cores."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from lanes.case.locks import open_lock
from lanes.config.options import switch
from lanes.core.terminal_text import Notify
from lanes.session.plan import Plan

_POLL_SECONDS = 0.1


@contextmanager
def lane_lock(plan: Plan, notify: Notify) -> Iterator[bool]:
    """Yields whether it had to wait. The kernel drops the lock when its holder dies, so none is stale."""
    if switch("LANES_NO_LOCK") or plan.options.filtered or plan.options.shard:
        yield False
        return
    lock = open_lock(plan.lane.name)
    try:
        waited = _acquire(lock, plan.lane.name, notify)
        os.ftruncate(lock, 0)
        os.write(lock, os.fsencode(f"pid {os.getpid()}, {plan.project.root}, since {time.strftime('%X')}"))
        yield waited
    finally:
        os.close(lock)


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
