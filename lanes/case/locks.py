"""Advisory locks that all the runs on this machine share."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lanes.core.errors import HarnessError
from lanes.core.files import digest_of


@contextmanager
def exclusive_lock(subject: str) -> Iterator[None]:
    """Keeps apart all this machine's runs, as for the exclusive cases on the host that `subject` names."""
    lock = open_lock(f"exclusive on {digest_of(subject)[:12]}")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def open_lock(name: str) -> int:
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
