"""Runs a stream of jobs. A worker takes a case from build to verdict, while others build theirs."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, closing, nullcontext

from lanes.plan import Job
from lanes.report.events import Listener, Tick
from lanes.report.model import Result
from lanes.run.cells import CellRunner

# A job, or work for a worker that makes some, such as generating a program, and cleans up after them.
Work = Job | Callable[[], AbstractContextManager[Iterable[Job]]]

_TICK_SECONDS = 0.25
_WIND_DOWN_SECONDS = 10
# After a streak of brief cases, spare workers keep the target from waiting for this process or the network.
# The runners hold back what would pass `--jobs`. They cannot hold back a fixture, so none may be left to run.
_BRIEF_SECONDS = 0.25
_STREAK = 8
_SPARES = 4


class Scheduler:
    """One serves every target of a run. All of them stop at the first result for which `stop_when` holds."""

    def __init__(self, emit: Listener, stop_when: Callable[[Result], bool]) -> None:
        self._emit = emit
        self._stop_when = stop_when
        self.stopped = False

    def run(self, cells: CellRunner, work: Iterable[Work]) -> None:
        """Returns when the work is done, its host is lost, or the run is to stop."""
        workers = _Workers(cells, work, self._record)
        try:
            while workers.wait(_TICK_SECONDS) and not self.stopped:
                self._emit(Tick())
        finally:
            workers.close()
        if workers.error:
            raise workers.error

    def _record(self, result: Result) -> bool:
        """Says whether to go on."""
        if not self.stopped:
            self._emit(result)
            self.stopped = self.stopped or self._stop_when(result)
        return not self.stopped


class _Workers:
    def __init__(self, cells: CellRunner, work: Iterable[Work], record: Callable[[Result], bool]) -> None:
        self._cells = cells
        self._queue = iter(work)
        self._taking = threading.Lock()
        self._record = record
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._streak = 0
        self.error: Exception | None = None
        options = cells.open_target.plan.options
        jobs = work if isinstance(work, list) else []  # a stream may yet bring a fixture
        self._spares = threading.Semaphore(
            _SPARES if jobs and options.jobs > 1 and options.repeat == 1 else 0
        )
        self._fixtures_left = {id(job) for job in jobs if job.case.fixture}
        for _ in range(min(options.jobs, len(jobs) or options.jobs)):
            self._start_worker(spare=False)

    def wait(self, seconds: float) -> bool:
        """Says whether some are still at work."""
        busy = next(filter(threading.Thread.is_alive, self._threads), None)
        if busy:
            busy.join(seconds)
        return bool(busy) and not self._stop.is_set()

    def close(self) -> None:
        self._stop.set()
        if busy := [thread for thread in self._threads if thread.is_alive()]:
            self._cells.open_target.close()  # wakes those that wait for a process
            deadline = time.monotonic() + _WIND_DOWN_SECONDS
            for thread in busy:
                thread.join(max(0, deadline - time.monotonic()))

    def _start_worker(self, *, spare: bool) -> None:
        thread = threading.Thread(target=self._work, args=(spare,), daemon=True)
        thread.start()
        self._threads.append(thread)

    def _next(self) -> Work | None:
        with self._taking:
            return None if self._stop.is_set() else next(self._queue, None)

    def _work(self, spare: bool) -> None:
        try:
            while work := self._next():
                with nullcontext((work,)) if isinstance(work, Job) else work() as jobs:
                    for job in jobs:
                        self._run(job)
                if (
                    self._streak >= _STREAK
                    and not self._fixtures_left
                    and self._spares.acquire(blocking=False)
                ):
                    self._start_worker(spare=True)
                elif spare and self._streak < _STREAK:
                    self._spares.release()
                    return
        except Exception as error:
            if not self._stop.is_set():
                self.error = error
                self._stop.set()

    def _run(self, job: Job) -> None:
        with closing(self._cells.results(job)) as results:
            for result in results:
                # What was in flight at a stop was cut off, and proves nothing.
                if self._stop.is_set() or not self._record(result):
                    self._stop.set()
                    return
                if result.verdict == "error" and (lost := self._cells.open_target.down):
                    raise lost
                brief = result.binary_seconds + result.oracle_seconds < _BRIEF_SECONDS
                self._streak = self._streak + 1 if brief and not result.build_seconds else 0
        self._fixtures_left.discard(id(job))
