"""Lets the first Ctrl-C or SIGTERM interrupt the work, and gives the clean-up after it a deadline."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lanes.core.errors import Status

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
CLEANUP_SECONDS = 45.0
# One key press can arrive twice, from the terminal and from a wrapper. Only a later signal ends the clean-up.
REPEAT_SECONDS = 5.0
_RETRY_SECONDS = 0.05


def exit_after(seconds: float) -> threading.Timer:
    """Ends the process as interrupted, whatever its threads wait for, unless the timer is cancelled."""
    timer = threading.Timer(seconds, _exit_now)
    timer.daemon = True
    timer.start()
    return timer


def _exit_now() -> None:
    with suppress(OSError):
        os.set_blocking(2, False)  # a full pipe may be what hangs
        try:
            os.write(2, b"Interrupted before the clean-up had finished.\n")
        finally:
            os.set_blocking(2, True)
    os._exit(Status.INTERRUPTED)


class _Handler:
    def __init__(self) -> None:
        self.first: float | None = None
        self.deadline: threading.Timer | None = None
        self.deferring = False
        self.pending = False  # a signal has come, and its KeyboardInterrupt has yet to be raised
        self.unraisable_hook = sys.unraisablehook

    def __call__(self, *_: object) -> None:
        if self.first is None:
            self.first, self.pending = time.monotonic(), True
            self.deadline = exit_after(CLEANUP_SECONDS)
        elif time.monotonic() - self.first >= REPEAT_SECONDS:
            _exit_now()
        self.raise_pending()

    def raise_pending(self) -> None:
        if self.pending and not self.deferring:
            self.pending = False
            raise KeyboardInterrupt

    def on_unraisable(self, unraisable: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception that is raised inside a finalizer, so the signal is sent again."""
        if unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(
                _RETRY_SECONDS, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)
            ).start()
            self.pending = True
        else:
            self.unraisable_hook(unraisable)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def interrupted_once() -> Iterator[None]:
    """Where these are nested, the outermost does the work."""
    if not _in_main_thread() or isinstance(signal.getsignal(signal.SIGTERM), _Handler):
        yield
        return
    handler = _Handler()
    before = {number: signal.getsignal(number) for number in _SIGNALS}
    for number in _SIGNALS:
        if number != signal.SIGHUP or before[number] != signal.SIG_IGN:  # as under nohup
            signal.signal(number, handler)
    sys.unraisablehook = handler.on_unraisable
    try:
        yield
    finally:
        sys.unraisablehook = handler.unraisable_hook
        for number, earlier in before.items():
            signal.signal(number, earlier)
        if handler.deadline:
            handler.deadline.cancel()


@contextmanager
def interrupt_deferred() -> Iterator[None]:
    """For files that belong together: an interruption takes effect once all of them are written."""
    handler = signal.getsignal(signal.SIGTERM)
    if not (_in_main_thread() and isinstance(handler, _Handler)) or handler.deferring:
        yield
        return
    handler.deferring = True
    try:
        yield
    finally:
        handler.deferring = False
        handler.raise_pending()
