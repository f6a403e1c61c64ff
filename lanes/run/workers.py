"""The threads that take one target's jobs from build to verdict, on one host or several equal ones."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext

from msgspec.structs import replace

from lanes.plan import Job
from lanes.report.events import Listener, Note
from lanes.report.model import Result
from lanes.run.cells import CellRunner
from lanes.run.steps import Steps

# A job, or work for a worker that makes some, such as generating a program, and cleans up after them.
Work = Job | Callable[[], AbstractContextManager[Iterable[Job]]]

_WIND_DOWN_SECONDS = 10
# After a streak of brief cases, spare workers keep a host from waiting for this process or the network.
# Each holds one case's programs and folder, so these also bound the disk that is used.
_BRIEF_SECONDS = 0.25
_STREAK = 8
_LEAST_SPARES, _MOST_SPARES = 4, 64


class _Host:
    def __init__(self, cells: CellRunner, *, works_ahead: bool) -> None:
        self.cells = cells
        self.workers = 0
        self.own: deque[Job] = deque()  # the tests that it has listed
        self._works_ahead = works_ahead
        self._streak = 0
        self._seconds = 0.0  # a moving average of the time that a cell's programs run
        self.steps = cells.open_target.run_steps
        self._builds = cells.open_target.build_steps
        self.wanted = self._least()

    def _least(self) -> int:
        """On another machine, builds run ahead of the cases."""
        ahead = self._builds.limit if self._works_ahead and self.steps is not self._builds else 0
        return self.steps.limit + ahead

    def learn(self, result: Result) -> None:
        seconds = result.binary_seconds + result.oracle_seconds
        if not self._works_ahead or result.verdict == "skipped":
            return
        built = result.build_seconds and result.build_cache != "audited"  # an audit is one build in fifty
        waits_for_builds = built and self.steps is self._builds
        self._streak = self._streak + 1 if seconds < _BRIEF_SECONDS and not waits_for_builds else 0
        self._seconds += (seconds - self._seconds) / min(_STREAK, self._streak or 1)
        in_flight = round(self.steps.limit * self.cells.open_target.round_trip / max(self._seconds, 0.001))
        spares = min(max(in_flight, _LEAST_SPARES), _MOST_SPARES) if self._streak >= _STREAK else 0
        self.wanted = self._least() + spares


class Workers:
    def __init__(
        self,
        hosts: Sequence[CellRunner],
        work: Iterable[Work],
        emit: Listener,
        stop: threading.Event,
        on_end: Callable[[], None],
    ) -> None:
        """`work` is a list of jobs, or a stream that decides as it goes. `on_end` is called as each ends."""
        options = hosts[0].open_target.plan.options
        jobs: list[Job] = work if isinstance(work, list) else []
        ahead = bool(jobs) and options.repeat == 1 and (options.jobs > 1 or options.all_cores)
        self._hosts = [_Host(cells, works_ahead=ahead) for cells in hosts]
        self._queue: deque[Job] = deque()
        for job in jobs:
            (self._hosts[0].own if hosts[1:] and job.case.suite.lists_tests else self._queue).append(job)
        self._stream = None if isinstance(work, list) else iter(work)
        self._emit, self._stop, self._on_end = emit, stop, on_end
        self._halted = False
        self._lock = threading.RLock()
        self._threads: list[threading.Thread] = []
        self.error: Exception | None = None

    @property
    def busy(self) -> bool:
        with self._lock:
            return any(host.workers for host in self._hosts) and not self._over

    @property
    def _over(self) -> bool:
        return self._halted or self._stop.is_set()

    def using(self, steps: Steps) -> int:
        """How many of them run cases on that machine."""
        return sum(host.workers for host in self._hosts if host.steps is steps)

    def start(self) -> None:
        """Starts the workers that are wanted. The hosts take turns, so that a few jobs are spread too."""
        with self._lock:
            while any([self._start_worker(host) for host in self._hosts]):  # noqa: C419 - each gets its turn
                pass

    def halt(self) -> None:
        self._halted = True

    def close(self) -> None:
        self.halt()
        with self._lock:
            unfinished, threads = any(host.workers for host in self._hosts), self._threads.copy()
        for host in self._hosts if unfinished else ():
            host.cells.open_target.close()  # wakes those that wait for a process
        deadline = time.monotonic() + _WIND_DOWN_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _start_worker(self, host: _Host) -> bool:
        if not (work := self._take(host, host.workers)):
            return False
        thread = threading.Thread(target=self._work, args=(host, work), daemon=True)
        thread.start()
        host.workers += 1
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        return True

    def _take(self, host: _Host, others: int) -> Work | None:
        """The next work for a host that has so many `others` at work."""
        if self._over or host.cells.open_target.down or others >= host.wanted:
            return None
        if host.own:
            return host.own.popleft()
        # Near the end, a job that would wait on this host is left for the one that is free first.
        waiting_here = others + 1 - host.steps.limit
        if self._queue and (not self._hosts[1:] or len(self._queue) > 2 * waiting_here * len(self._hosts)):
            return self._queue.popleft()
        return next(self._stream, None) if self._stream else None

    def _work(self, host: _Host, work: Work | None) -> None:
        try:
            while work:
                with nullcontext((work,)) if isinstance(work, Job) else work() as jobs:
                    for job in jobs:
                        self._run(host, job, can_move=job is work)
                with self._lock:
                    if (work := self._take(host, host.workers - 1)) is None:
                        host.workers -= 1
                    elif host.workers < host.wanted:
                        self.start()
        except Exception as error:
            with self._lock:
                host.workers -= 1
                self.error = self.error if self._over else error
                self.halt()
        self._on_end()

    def _run(self, host: _Host, job: Job, *, can_move: bool) -> None:
        open_target = host.cells.open_target
        with closing(host.cells.results(job)) as results:
            for done, result in enumerate(results):
                if self._over:  # what was in flight at a stop was cut off, and proves nothing
                    return
                lost = result.verdict == "error" and open_target.down
                if lost and can_move and self._move(Job(job.case, job.modes[done:]), host):
                    return
                named = self._hosts[1:] and open_target.record.host
                self._emit(replace(result, host=named.name) if named else result)
                if lost:
                    raise lost
                host.learn(result)

    def _move(self, job: Job, lost: _Host) -> bool:
        """Hands the job to the other hosts, if there are any."""
        with self._lock:
            if (
                job.case.suite.lists_tests
                or lost.own
                or all(one.cells.open_target.down for one in self._hosts)
            ):
                return False
            self._queue.appendleft(job)
            self.start()
        open_target = lost.cells.open_target
        assert open_target.down
        self._emit(
            Note(f"{open_target.box}: {open_target.down.problem} The other hosts take over its cases.")
        )
        return True
