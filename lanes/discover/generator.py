"""What every generator is: a way to turn a seed into cases."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from lanes.config.options import MAX_COUNT, MAX_SEED
from lanes.discover.case import Case
from lanes.core.documents import Table


class Seeds(Table, frozen=True, kw_only=True):
    """The keys that every `generator` table has."""

    seed: Annotated[int, Meta(ge=0, le=MAX_SEED)] = 1
    count: Annotated[int, Meta(ge=1, le=MAX_COUNT)] = 1

    def seeds(self, first: int | None = None, count: int | None = None) -> Iterator[int]:
        """The flags beat the table."""
        start = self.seed if first is None else first
        return ((start + step) % (MAX_SEED + 1) for step in range(count or self.count))


class Generator(ABC):
    """Making one only checks its table. `case` may be called from several threads."""

    settings: Seeds

    @abstractmethod
    def ids(self, seed: int) -> list[str]: ...

    @abstractmethod
    def case(self, case_id: str, seed: int, owner: str = "") -> Case:
        """Raises HarnessError if this seed gives no program. `owner` is as for `restage`."""

    def close(self) -> None:  # noqa: B027 - not every generator holds something open
        """Ends whatever is in flight."""
