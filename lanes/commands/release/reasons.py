"""Joins the reasons that differ only in their lane and target, so that a reader meets each once."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# What ends a sentence in parentheses belongs to one place: its emulator, its host or its run.
_WITH_DETAIL = re.compile(r"(?P<before>.*?) \((?P<detail>.*)\)(?P<after>\.(?:\s.*)?|)", re.DOTALL)


class _Mention(NamedTuple):
    lane: str
    target: str  # empty where the reason is about the whole lane
    detail: str


def stated_once(reasons: Iterable[str], lanes: Iterable[str]) -> tuple[str, ...]:
    """A reason about a place begins `LANE: ` or `LANE on TARGET: `. Any other stays as it is."""
    names = "|".join(map(re.escape, lanes))
    about_a_place = re.compile(rf"(?P<lane>{names})(?: on (?P<targets>[^:\n]+))?: (?P<text>.*)", re.DOTALL)
    groups: dict[tuple[str, ...], list[_Mention]] = {}
    for reason in reasons:
        place = about_a_place.fullmatch(reason)
        if not place:
            groups[(reason,)] = []
            continue
        parts = _WITH_DETAIL.fullmatch(place["text"])
        before, detail, after = parts.groups() if parts else (place["text"], "", "")
        targets = (place["targets"] or "").split(", ")
        groups.setdefault((before, after), []).extend(_Mention(place["lane"], one, detail) for one in targets)
    return tuple(_joined(mentions, *text) if mentions else text[0] for text, mentions in groups.items())


def _joined(mentions: list[_Mention], before: str, after: str) -> str:
    shared = ""
    if len({mention.detail for mention in mentions}) == 1:
        shared = mentions[0].detail
        mentions = [mention._replace(detail="") for mention in mentions]
    return f"{'; '.join(_places(mentions))}: {_detailed(before, shared)}{after}"


def _places(mentions: list[_Mention]) -> Iterator[str]:
    targets_by_lane: dict[str, list[str]] = defaultdict(list)
    for lane, target, detail in dict.fromkeys(mentions):
        if target:
            targets_by_lane[lane].append(_detailed(target, detail))
        else:
            yield _detailed(lane, detail)
    for lane, targets in targets_by_lane.items():
        yield f"{lane} on {', '.join(targets)}"


def _detailed(text: str, detail: str) -> str:
    return f"{text} ({detail})" if detail else text
