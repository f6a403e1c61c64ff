"""Runs builds and programs side by side, and runs one again alone when the host has interfered with it."""

import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_EXPLANATIONS = {
    "oom-kill": "the host ran out of memory while other cases ran",
    "starved": "it was starved of CPU until its deadline",
    "paused": "the host was paused or suspended until its deadline",
    "killed": "the compiler was killed from outside",
    "truncated": "the program was cut short, as on a full disk",
}


class Steps:
    """A step must not start another."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running = 0
        self._started = 0
        self._wanting_alone = 0
        self._alone = threading.Lock()

    def run(self, work: Callable[[], T], interference: Callable[[T], str]) -> tuple[T, str]:
        """The result that counts, and why it is that of a second run, if it is."""
        with self._changed:
            while self._wanting_alone:
                self._changed.wait()
            had_company, self._running, self._started = (
                self._running > 0,
                self._running + 1,
                self._started + 1,
            )
            number = self._started
        try:
            result = work()
        finally:
            with self._changed:
                had_company |= self._started != number
                self._running -= 1
                if self._wanting_alone:
                    self._changed.notify_all()
        cause = interference(result)
        if not cause or (cause == "oom-kill" and not had_company):
            return result, ""
        return self.alone(work), _EXPLANATIONS[cause]

    def alone(self, work: Callable[[], T]) -> T:
        with self._changed:
            self._wanting_alone += 1
            self._changed.wait_for(lambda: not self._running)
        try:
            with self._alone:
                return work()
        finally:
            with self._changed:
                self._wanting_alone -= 1
                self._changed.notify_all()
