"""Those who hear every run of the command under way, whichever sessions that command opens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar

from lanes.report.events import Listener
from lanes.report.model import Report
from lanes.report.overview import Headline

T = TypeVar("T")


class Audience(Generic[T]):
    def __init__(self) -> None:
        self.members: list[T] = []

    @contextmanager
    def joined_by(self, member: T) -> Iterator[None]:
        self.members.append(member)
        try:
            yield
        finally:
            self.members.remove(member)


# Each makes a listener for one run. Several runs may be under way at once.
listener_makers = Audience[Callable[[], Listener]]()
# Each gets every report that is written, with its folder.
report_readers = Audience[Callable[[Path, Report, Headline | None], None]]()
