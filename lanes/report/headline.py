"""What a page opens on, where that is more than a lane's verdicts: a qualification or a scoreboard."""

import msgspec


class Listing(msgspec.Struct, frozen=True):
    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


class Headline(msgspec.Struct, frozen=True):
    title: str
    answer: str
    fine: bool
    reasons: tuple[str, ...] = ()
    listings: tuple[Listing, ...] = ()
