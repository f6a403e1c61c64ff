"""Lets the first Ctrl-C or SIGTERM interrupt the work, and none of them the clean-up after it."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _interrupt_once(*_: object) -> None:
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


@contextmanager
def interrupted_once() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = {number: signal.getsignal(number) for number in _SIGNALS}
    for number in _SIGNALS:
        if number != signal.SIGHUP or before[number] != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _interrupt_once)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
