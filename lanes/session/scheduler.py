"""Overlaps the targets of a run, and the runs of a qualification.

A task is a generator. It opens and closes what it needs on the main thread, where Ctrl-C arrives, and yields
while its workers are busy. So all tasks make progress, and an interruption reaches each as an exception.
"""

import threading
from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress

from lanes.config.options import Options
from lanes.core.interrupts import interrupted_once
from lanes.report.events import Tick
from lanes.session.log import RunLog
from lanes.session.workers import Workers
from lanes.target.steps import Machines

Task = Generator[None, None, None]

_TICK_SECONDS = 0.25


class Scheduler:
    def __init__(self, options: Options, machines: Machines | None = None) -> None:
        self.machines = machines or Machines(options)
        self._in_turn = options.jobs == 1 and not options.all_cores  # each task ends before the next begins
        self._worker_ended = threading.Event()
        self._at_work: list[Workers] = []

    def run(self, task: Task) -> None:
        with interrupted_once():
            try:
                for _ in task:
                    self._worker_ended.wait(_TICK_SECONDS)
                    self._worker_ended.clear()
            except KeyboardInterrupt as interrupt:
                with suppress(StopIteration):
                    task.throw(interrupt)

    def together(self, tasks: Iterable[tuple[Task, bool]]) -> Task:
        """Each comes with whether it starts at once, as on an SSH host. The rest start as cores fall idle.

        After an error no more start, and it is raised once the others have ended.
        """
        waiting, active, errors = list(tasks), list[Task](), list[Exception]()

        def advance(task: Task) -> None:
            try:
                next(task)
            except Exception as error:
                active.remove(task)
                errors.extend([] if isinstance(error, StopIteration) else [error])

        try:
            while active or (waiting and not errors):
                for task in active.copy():
                    advance(task)
                while not errors and (due := self._next_due(waiting, busy=bool(active))):
                    active.append(due)
                    advance(due)
                if active:
                    yield
        except BaseException:
            self._interrupt(active)
            raise
        if errors:
            raise errors[0]

    def _next_due(self, waiting: list[tuple[Task, bool]], *, busy: bool) -> Task | None:
        if not waiting or (busy and self._in_turn):
            return None
        urgent = [] if self._in_turn else [number for number, (_, at_once) in enumerate(waiting) if at_once]
        here = self.machines.here
        if urgent or not busy or sum(workers.using(here) for workers in self._at_work) < here.limit:
            return waiting.pop(urgent[0] if urgent else 0)[0]
        return None

    def _interrupt(self, tasks: Sequence[Task]) -> None:
        for workers in self._at_work:
            workers.halt()
        for task in tasks:
            with suppress(KeyboardInterrupt, Exception):
                task.throw(KeyboardInterrupt())

    def execute(self, workers: Workers, log: RunLog) -> Task:
        """Ends when their work is done, their last host is lost, or the run stops."""
        workers.on_end = self._worker_ended.set
        self._at_work.append(workers)
        try:
            workers.start()
            while workers.busy:
                yield
                log.emit(Tick())
        finally:
            self._at_work.remove(workers)
            workers.close()
        if workers.error:
            raise workers.error
