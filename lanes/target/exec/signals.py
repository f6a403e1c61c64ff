"""Passes the signals that `exec` gets on to its program."""

import queue
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from lanes.core.errors import HarnessError
from lanes.core.observation import SUCCESS, Ending, Observation
from lanes.runner.connection import Process
from lanes.target.exec.client import FORWARDED, die_of

# A terminal sends these to a whole process group, and a shell waits for its child to get them.
_FOR_THE_GROUP = (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP)
_LAST_OUTPUT_SECONDS = 2


class RunningProgram:
    """Any thread may use it."""

    def __init__(self, process: Process, *, has_signals: bool, hides_signals: bool) -> None:
        """A launcher `hides_signals` if it may catch one itself and exit with 0, as qemu-system does."""
        self._process = process
        self._has_signals = has_signals
        self._hides_signals = hides_signals
        self._sent: list[str] = []
        self.relayed = threading.Event()  # all its output has been passed on

    def send(self, number: int, on_stuck: Callable[[int], None]) -> None:
        """Calls `on_stuck` if the program ends while nobody reads its output, which would hold up `exec`."""
        name = signal.Signals(number).name
        is_fatal = number != signal.SIGWINCH
        if is_fatal:
            if not self._sent:
                threading.Thread(target=self._watch, args=(on_stuck,), daemon=True).start()
            self._sent.append(name)
        with suppress(HarnessError):  # whoever waits for the process learns of it too
            if self._has_signals:
                self._process.send_signal(name, to_group=number in _FOR_THE_GROUP)
            elif is_fatal:
                self._process.stop()

    def stop(self) -> None:
        with suppress(HarnessError):
            self._process.stop()

    def wait(self) -> Observation:
        """A program that was ended in a signal's stead has died of that signal."""
        seen = self._process.wait()
        was_stopped = seen.ending.kind == "stopped" and not self._has_signals
        if self._sent and (was_stopped or (self._hides_signals and seen.ending == SUCCESS)):
            return replace(seen, ending=Ending("signal", detail=self._sent[-1]))
        return seen

    def _watch(self, on_stuck: Callable[[int], None]) -> None:
        with suppress(HarnessError):
            ending = self.wait().ending
            if ending.detail in self._sent and not self.relayed.wait(_LAST_OUTPUT_SECONDS):
                on_stuck(signal.Signals[ending.detail])


@contextmanager
def own_signals_forwarded(program: RunningProgram) -> Iterator[None]:
    """Only the main thread gets signals. One that the caller ignores, as under nohup, stays ignored."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # A handler may interrupt the holder of any lock, so another thread does the sending.
    received: queue.SimpleQueue[int] = queue.SimpleQueue()
    stuck, main_thread = threading.Event(), threading.get_ident()

    def handle(number: int, _: object) -> None:
        if stuck.is_set():
            die_of(number)
        received.put(number)

    def give_up(number: int) -> None:
        stuck.set()
        signal.pthread_kill(main_thread, number)

    def forward() -> None:
        while number := received.get():
            program.send(number, give_up)

    threading.Thread(target=forward, daemon=True).start()
    heeded = [number for number in FORWARDED if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handle) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        received.put(0)
