"""Looks ahead of the workers, and fetches the cached builds of the next cases in batches.

Where cases take milliseconds, that is much of the work, and it costs less in one go.
"""

import time
from contextlib import ExitStack, suppress

from lanes.discover.case import Suite
from lanes.plan import Job
from lanes.run.examination import Examination
from lanes.run.session import Session

_BATCH = 32
# Slower cases gain nothing, and the cache may have lost a program by the time that it is needed.
_FRESH_SECONDS = 2


class Scout:
    def __init__(self, session: Session, examiner: type[Examination], jobs: list[Job]) -> None:
        self._session = session
        self._examiner = examiner
        self._jobs = jobs
        self._reached = 0
        self._sent = time.monotonic()
        self._opened: dict[int, tuple[float, ExitStack, Examination]] = {}

    def take(self, number: int, closer: ExitStack) -> Examination | None:
        """The examination of this job, if it is open already. Then `closer` ends it."""
        now, self._reached = time.monotonic(), number
        if number and number % _BATCH == 0:
            before, self._sent = self._sent, now
            if now - before < _FRESH_SECONDS / 4:
                with suppress(RuntimeError):  # the session has closed
                    self._session.pool.submit(self._open, number + _BATCH // 2)
        if number not in self._opened:
            return None
        when, opened, examination = self._opened.pop(number)
        closer.push(opened)
        return examination if now - when < _FRESH_SECONDS else None

    def _open(self, first: int) -> None:
        """An error ends the batch unseen: the worker meets it again, and reports it with its case."""
        for number, job in enumerate(self._jobs[first : first + _BATCH], first):
            if number > self._reached and _is_plain(job.case.suite):
                opened = ExitStack()
                examination = opened.enter_context(self._examiner.of(self._session, job.case))
                examination.recall(job.modes)
                self._opened[number] = (time.monotonic(), opened, examination)


def _is_plain(suite: Suite) -> bool:
    """Whether opening one of its cases does nothing that would show if the case were skipped."""
    return type(suite).prepare is Suite.prepare and not (suite.shares_build or suite.lists_tests)
