"""Shares each machine's cores among builds and runs."""

import threading
from collections import Counter, deque
from collections.abc import Callable
from typing import TypeVar

from lanes.build.cache.builds import FreshBuilds
from lanes.config.options import Options

T = TypeVar("T")

_ALONE = object()


class Steps:
    """Those of one machine: `limit` at once, in the order in which they ask. A step must not start another.

    A step may name a `runner` that holds back programs past the limit itself. While only such steps of one
    runner are under way, any number may be, so that the machine never waits for a round trip.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._lock = threading.Lock()
        self._running: Counter[object] = Counter()  # by runner
        self._total = 0
        self._started = 0
        self._waiting: deque[tuple[object, threading.Event]] = deque()

    def run(self, work: Callable[[], T], runner: object = None) -> tuple[T, bool]:
        """The result, and whether any other step was under way meanwhile."""
        self._enter(runner)
        number, had_company = self._started, self._total > 1
        try:
            result = work()
        finally:
            had_company |= self._started != number
            self._leave(runner)
        return result, had_company

    def alone(self, work: Callable[[], T]) -> T:
        self._enter(_ALONE)
        try:
            return work()
        finally:
            self._leave(_ALONE)

    def _enter(self, runner: object) -> None:
        with self._lock:
            if not self._waiting and self._admit(runner):
                return
            admitted = threading.Event()
            self._waiting.append(turn := (runner, admitted))
        try:
            admitted.wait()
        except KeyboardInterrupt:
            with self._lock:
                if not admitted.is_set():
                    self._waiting.remove(turn)
                    self._admit(runner, regardless=True)
            self._leave(runner)
            raise

    def _leave(self, runner: object) -> None:
        with self._lock:
            self._running[runner] -= 1
            self._total -= 1
            while self._waiting and self._admit(self._waiting[0][0]):
                self._waiting.popleft()[1].set()

    def _admit(self, runner: object, *, regardless: bool = False) -> bool:
        if self._total and not regardless:
            if runner is _ALONE or self._running[_ALONE]:
                return False
            if self._total >= self.limit and (runner is None or self._running[runner] < self._total):
                return False
        self._running[runner] += 1
        self._total += 1
        self._started += 1
        return True


class Machines:
    """The `Steps` of this machine, and of each other one that a run's targets are on."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self.here = self._steps(options.jobs)
        self.built_here = FreshBuilds()
        self._others: dict[str, Steps] = {}

    def steps_of(self, name: str, cores: int) -> Steps:
        """`name` is empty for a host that shares this machine's cores."""
        if name and name not in self._others:
            self._others[name] = self._steps(
                cores if self._options.all_cores else min(cores, self._options.jobs)
            )
        return self._others[name] if name else self.here

    def _steps(self, limit: int) -> Steps:
        return Steps(max(limit, 2 if self._options.repeat > 1 else 1))  # repeats are meant to meet each other
