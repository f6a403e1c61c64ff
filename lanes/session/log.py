"""Passes the events of a run to its listeners, and makes its report of them."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from lanes.core.errors import HarnessError, UsageError
from lanes.core.passwords import redacted
from lanes.core.verdicts import status_of
from lanes.report.audience import listener_makers
from lanes.report.builder import ReportBuilder
from lanes.report.events import Event, Listener, Problem
from lanes.report.model import Report, Result, Run


class RunLog:
    """Any number of threads may emit. A listener gets one event at a time, and a remark only once."""

    def __init__(self, listeners: Iterable[Listener], *, fail_fast: bool = False) -> None:
        self._listeners = [*(make() for make in listener_makers.members), *listeners]
        self._fail_fast = fail_fast
        self._builder = ReportBuilder()
        self._began = time.monotonic()
        self._interrupted = False
        self.lock = threading.RLock()
        self.stop = threading.Event()  # set by --fail-fast
        self.fault: BaseException | None = None  # what ended the run, raised once its report is written

    def emit(self, *events: Event) -> None:
        with self.lock:
            for event in events:
                is_result = isinstance(event, Result)
                if (is_result and self.stop.is_set()) or self._builder.has_heard(event):
                    continue
                self._builder(event)
                self.tell_listeners(event)
                if self._fail_fast and isinstance(event, Result) and status_of(event.verdict):
                    self.stop.set()

    def tell_listeners(self, event: Event) -> None:
        """The event does not enter the report."""
        is_plain_pass = isinstance(event, Result) and not (event.reason or event.evidence)
        with self.lock:
            for listener in self._listeners:
                try:
                    listener(event if is_plain_pass else redacted(event))
                except (HarnessError, OSError) as error:
                    self.fault = error  # no host's failure, though it looks like one
                    raise

    @contextmanager
    def keeping_results(self) -> Iterator[None]:
        """Neither Ctrl-C, nor bad usage, nor a bug of our own may cost the results so far."""
        try:
            yield
        except KeyboardInterrupt:
            self._interrupted = True
        except GeneratorExit:
            raise
        except BaseException as error:
            self.fault = error
            text = str(error) if isinstance(error, UsageError) else f"Crosslane failed: {error!r}"
            with suppress(BaseException):  # a listener may be what failed
                self.emit(Problem(text))

    @contextmanager
    def surviving_host_failure(self) -> Iterator[None]:
        """A target whose host fails makes the run incomplete, and the other targets go on."""
        try:
            yield
        except (HarnessError, OSError) as error:
            if error is self.fault:
                raise
            self.emit(Problem(str(error)))

    def report(self, run: Run, planned: Iterable[Result]) -> Report:
        """Each `planned` cell gets its result, or stays `not-run`."""
        seconds = round(time.monotonic() - self._began, 3)
        run = replace(run, seconds=seconds, interrupted=self._interrupted, stopped_early=self.stop.is_set())
        with self.lock:
            return self._builder.report(run, planned)

    def close(self) -> None:
        """A thread that is still winding down tells the listeners nothing more."""
        with self.lock:
            self._listeners = []
