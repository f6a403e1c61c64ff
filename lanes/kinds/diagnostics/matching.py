"""Pairs the messages that a case expects with those that the compiler gave."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

import msgspec

from lanes.kinds.diagnostics.comments import Expected
from lanes.kinds.diagnostics.messages import Message
from lanes.kinds.diagnostics.settings import Syntax


class Matching(msgspec.Struct, frozen=True):
    missing: list[Expected]
    unexpected: list[Message]
    forbidden: list[Message]  # those of `unexpected` that a comment says must be absent
    matched: list[Message]
    excused: list[Message]  # those that a comment in the case says to ignore


def fits(expected: Expected, message: Message) -> bool:
    if expected.line is not None and (
        message.line != expected.line or message.file not in (None, expected.file)
    ):
        return False
    if expected.column not in (None, message.column) or expected.level not in ("", message.level):
        return False
    # A comment that gives no level may have it in its text.
    return expected.found_in(message.text) or (not expected.level and expected.found_in(message.with_level))


def match_messages(expected: Sequence[Expected], messages: Sequence[Message], syntax: Syntax) -> Matching:
    on_line: dict[int | None, list[int]] = defaultdict(list)
    for at, message in enumerate(messages):
        on_line[message.line].append(at)
    fitting = {
        number: [
            at
            for at in (range(len(messages)) if one.line is None else on_line[one.line])
            if fits(one, messages[at])
        ]
        for number, one in enumerate(expected)
        if one.role != "ignore"
    }
    required = {number: found for number, found in fitting.items() if expected[number].role == "required"}
    forbidden = {at for number, found in fitting.items() if number not in required for at in found}
    ignores = [one for one in expected if one.role == "ignore"]
    excused = {
        at for at, message in enumerate(messages) if any(one.found_in(message.printed) for one in ignores)
    }
    optional = syntax.optional_levels - {expected[number].level for number in required}

    def needs_a_comment(at: int) -> bool:
        message = messages[at]
        ignored = message.level in optional or any(one.search(message.printed) for one in syntax.ignore)
        return at in forbidden or not (ignored or at in excused)

    needed = [needs_a_comment(at) for at in range(len(messages))]
    if syntax.settings.match == "all":
        owners = _first_takes_all(fitting)
    else:
        owners = _one_each(required, sorted(range(len(messages)), key=lambda at: not needed[at]))
    matched = {at for at, number in owners.items() if number in required}
    satisfied = set(owners.values())
    return Matching(
        missing=[expected[number] for number in required if number not in satisfied],
        unexpected=[message for at, message in enumerate(messages) if needed[at] and at not in matched],
        forbidden=[messages[at] for at in sorted(forbidden - matched)],
        matched=[messages[at] for at in sorted(matched)],
        excused=[messages[at] for at in sorted(excused)],
    )


def _first_takes_all(fitting: dict[int, list[int]]) -> dict[int, int]:
    owners: dict[int, int] = {}
    for number, found in fitting.items():
        for at in found:
            owners.setdefault(at, number)
    return owners


def _one_each(fitting: dict[int, list[int]], messages: Iterable[int]) -> dict[int, int]:
    """A maximum matching, so that a vague comment does not take the message that a precise one needs.

    It gives each message its comment. Earlier messages get one first, and a message never loses its own.
    """
    comments_of: dict[int, list[int]] = defaultdict(list)
    for number, found in fitting.items():
        for at in found:
            comments_of[at].append(number)
    owners: dict[int, int] = {}
    taken: dict[int, int] = {}
    for message in messages:
        reached_from: dict[int, int] = {}
        waiting, free = deque([message]), None
        while waiting and free is None:
            at = waiting.popleft()
            for number in (number for number in comments_of[at] if number not in reached_from):
                reached_from[number] = at
                if number not in taken:
                    free = number
                    break
                waiting.append(taken[number])
        while free is not None:
            at = reached_from[free]
            released = owners.get(at)
            owners[at], taken[free] = free, at
            free = released
    return owners
