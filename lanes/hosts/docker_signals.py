"""Holds back Ctrl-C and SIGTERM while an engine makes a container that nothing would remove yet."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_INSIST_SECONDS = 2


@contextmanager
def signals_deferred() -> Iterator[None]:
    """An engine finishes a request that its client has left, so the client must stay to learn the result.

    The signal arrives when the block ends, or when it is repeated later, since the engine may hang.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {number: signal.getsignal(number) for number in _SIGNALS}
    pending: list[tuple[int, float]] = []

    def deliver() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        handlers.clear()
        if pending:
            signal.raise_signal(pending.pop()[0])

    def defer(number: int, _: object) -> None:
        if not pending:
            pending.append((number, time.monotonic()))
        elif time.monotonic() - pending[0][1] > _INSIST_SECONDS:
            deliver()

    try:
        for number, handler in handlers.items():
            if handler != signal.SIG_IGN:
                signal.signal(number, defer)
        yield
    finally:
        deliver()
