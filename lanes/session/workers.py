"""The threads that take one target's jobs from build to verdict, on one host or several equal ones."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing

from msgspec.structs import replace

from lanes.discover.case import Job
from lanes.report.model import Result
from lanes.session.cell_runner import CellRunner
from lanes.session.last_passes import UNCHANGED
from lanes.target.steps import Steps

# What a client has a worker do on one host. It gives the results of any cells that it visits.
Work = Callable[[CellRunner], Iterable[Result]]

_WIND_DOWN_SECONDS = 10
# After a streak of brief cases, spare workers keep a host from waiting for this process or the network.
# Each holds one case's programs and folder, so these also bound the disk that is used.
_BRIEF_SECONDS = 0.25
_STREAK = 8
_LEAST_SPARES, _MOST_SPARES = 4, 64
_MANY_FILES = 200  # in a suite's `uses`: copying them for a spare worker costs more than it saves


class _Host:
    def __init__(self, cells: CellRunner, *, works_ahead: bool) -> None:
        self.cells = cells
        self.workers = 0
        self.own: deque[Job] = deque()  # the tests that it has listed
        self._works_ahead = works_ahead
        self._takes_spares = all(len(suite.uses) < _MANY_FILES for suite in cells.open_target.workload.suites)
        self._streak = 0
        self._seconds = 0.0  # a moving average of the time that a cell's programs run
        self.steps = cells.open_target.hosts.run_steps
        self._builds = cells.open_target.toolchains.build_steps
        self.wanted = self._least()

    def _least(self) -> int:
        """On another machine, builds run ahead of the cases."""
        ahead = self._builds.limit if self._works_ahead and self.steps is not self._builds else 0
        return self.steps.limit + ahead

    def learn(self, result: Result) -> None:
        seconds = result.binary_seconds + result.oracle_seconds
        if not (self._works_ahead and self._takes_spares) or result.verdict in ("skipped", UNCHANGED):
            return
        built = result.build_seconds and result.build_cache != "audited"  # an audit is one build in fifty
        waits_for_builds = built and self.steps is self._builds
        self._streak = self._streak + 1 if seconds < _BRIEF_SECONDS and not waits_for_builds else 0
        self._seconds += (seconds - self._seconds) / min(_STREAK, self._streak or 1)
        in_flight = round(
            self.steps.limit * self.cells.open_target.hosts.round_trip / max(self._seconds, 0.001)
        )
        spares = min(max(in_flight, _LEAST_SPARES), _MOST_SPARES) if self._streak >= _STREAK else 0
        self.wanted = self._least() + spares


class Workers:
    def __init__(
        self,
        hosts: Sequence[CellRunner],
        work: list[Job] | Iterator[Work],
        on_result: Callable[[Result], None],
        stop: threading.Event,
        on_listed: Callable[[Job, list[Job]], list[Job]] = lambda _, tests: tests,
    ) -> None:
        """`work` is a lane's jobs, or a client's stream that decides as it goes.

        `on_listed` hears of the tests that take a job's place, and puts them in order.
        """
        options = hosts[0].open_target.workload.options
        jobs: list[Job] = work if isinstance(work, list) else []
        ahead = bool(jobs) and options.repeat == 1 and (options.jobs > 1 or options.all_cores)
        self._hosts = [_Host(cells, works_ahead=ahead) for cells in hosts]
        self._queue = deque(sorted(jobs, key=lambda job: not job.must_list))
        self._stream = None if isinstance(work, list) else work
        self._on_result, self._stop, self._on_listed = on_result, stop, on_listed
        self.on_end: Callable[[], None] = lambda: None  # called as each worker ends
        self._halted = False
        self._lock = threading.RLock()
        self._threads: list[threading.Thread] = []
        self.error: BaseException | None = None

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

    def _take(self, host: _Host, others: int) -> Job | Work | None:
        """The next work for a host that has so many `others` at work."""
        if self._over or host.cells.open_target.hosts.down or others >= host.wanted:
            return None
        if host.own:
            return host.own.popleft()
        # Near the end, a job that would wait on this host is left for the one that is free first.
        waiting_here = others + 1 - host.steps.limit
        if self._queue and (not self._hosts[1:] or len(self._queue) > 2 * waiting_here * len(self._hosts)):
            return self._queue.popleft()
        return next(self._stream, None) if self._stream else None

    def _work(self, host: _Host, work: Job | Work | None) -> None:
        try:
            while work:
                if not isinstance(work, Job):
                    self._report(host, _results_of(work, host.cells))
                elif work.must_list:
                    self._list(host, work)
                else:
                    self._report(host, host.cells.results(work), work)
                with self._lock:
                    work = self._take(host, host.workers - 1)
                    if work is None:
                        host.workers -= 1
                    elif host.workers < host.wanted:
                        self.start()
        except BaseException as error:  # a listener may call sys.exit, and nobody must wait for a dead worker
            with self._lock:
                host.workers -= 1
                self.error = self.error if self._over else error
                self.halt()
        self.on_end()

    def _list(self, host: _Host, job: Job) -> None:
        """The tests stay on the host that has their program."""
        tests = host.cells.list_tests(job)
        if not self._over:
            host.own.extend(self._on_listed(job, tests))

    def _report(self, host: _Host, results: Generator[Result, None, None], job: Job | None = None) -> None:
        """What is left of a `job` can move to another host."""
        open_target = host.cells.open_target
        with closing(results):
            for done, result in enumerate(results):
                if self._over:  # what was in flight at a stop was cut off, and proves nothing
                    return
                lost = result.verdict == "error" and open_target.hosts.down
                if lost and job and self._move(replace(job, modes=job.modes[done:]), host):
                    return
                named = self._hosts[1:] and open_target.record.host
                self._on_result(replace(result, host=named.name) if named else result)
                if lost:
                    raise lost
                host.learn(result)

    def _move(self, job: Job, lost: _Host) -> bool:
        """Hands the job to the other hosts, if there are any."""
        with self._lock:
            if (
                job.case.suite.lists_tests
                or lost.own
                or all(one.cells.open_target.hosts.down for one in self._hosts)
            ):
                return False
            self._queue.appendleft(job)
            self.start()
        open_target = lost.cells.open_target
        assert open_target.hosts.down
        problem = open_target.hosts.down.problem
        open_target.notify(f"{open_target.hosts.alias}: {problem} The other hosts take over its cases.")
        return True


def _results_of(work: Work, runner: CellRunner) -> Generator[Result, None, None]:
    yield from work(runner)
