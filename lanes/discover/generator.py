"""What every generator is: a way to turn a seed into cases."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from lanes.config.options import MAX_COUNT, MAX_SEED, Options
from lanes.core.documents import Table
from lanes.discover.case import Case


class Seeds(Table, frozen=True, kw_only=True):
    """The keys that every `generator` table has."""

    seed: Annotated[int, Meta(ge=0, le=MAX_SEED)] = 1
    count: Annotated[int, Meta(ge=1, le=MAX_COUNT)] = 1

    def seeds(self, first: int | None = None, count: int | None = None) -> Iterator[int]:
        """The flags beat the table."""
        start = self.seed if first is None else first
        return ((start + step) % (MAX_SEED + 1) for step in range(count or self.count))

    def fixes(self, seed: int) -> bool:
        """Whether the table itself names the seed."""
        return (seed - self.seed) % (MAX_SEED + 1) < self.count


class Generator(ABC):
    """Making one only checks its table. `case` may be called from several threads."""

    settings: Seeds

    @abstractmethod
    def ids(self, seed: int) -> list[str]: ...

    @abstractmethod
    def case(self, case_id: str, seed: int, *, private: bool = False) -> Case:
        """Raises HarnessError if this seed gives no program. `private` is as for `restage`."""

    def close(self) -> None:  # noqa: B027 - not every generator holds something open
        """Ends whatever is in flight."""


def generated_cases(generator: Generator, options: Options, wanted: Callable[[str], bool]) -> list[Case]:
    # The generator closes first, so that an error or Ctrl-C need not wait for those in flight.
    with ThreadPoolExecutor(max(1, options.jobs)) as pool, closing(generator):
        seeds = generator.settings.seeds(options.seed, options.count)
        chosen = {case_id: seed for seed in seeds for case_id in generator.ids(seed) if wanted(case_id)}
        cases = pool.map(generator.case, chosen, chosen.values())
        return [
            case if generator.settings.fixes(seed) else replace(case, made_up=True)
            for case, seed in zip(cases, chosen.values(), strict=True)
        ]
