"""Turns the flags of `lane`, as words or as Python values, into a run's options."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from lanes.config.options import (
    MAX_COUNT,
    MAX_JOBS,
    MAX_REPEAT,
    MAX_SEED,
    Options,
    parse_factor,
    parse_shard,
    whole_number,
)
from lanes.core.errors import UsageError, suggest

Words = str | Sequence[str]


class LaneFlags(TypedDict, total=False):
    """None is the same as leaving one out."""

    lane: str | None
    target: Words | None
    mode: Words | None
    suite: Words | None
    select: Words | None
    param: Words | Mapping[str, str] | None
    filter: str | None
    list_name: str | None
    host: Words | None
    shard: str | tuple[int, int] | None
    timings: str | os.PathLike[str] | None
    jobs: int | str | None
    repeat: int | str | None
    seed: int | str | None
    count: int | str | None
    timeout_factor: float | str | None
    no_cache: bool | None
    failed: bool | None
    changed: bool | None
    fail_fast: bool | None
    execute: bool | None
    recorded: bool | None
    live: bool | None
    verbose: bool | None
    show_output: bool | None
    no_prepare: bool | None
    unconfined: bool | None


# The field of `Options` for each flag that can be repeated.
_REPEATABLE = {"target": "targets", "mode": "modes", "suite": "suites", "select": "select", "param": "params"}
_RANGES = {"jobs": (MAX_JOBS, 1), "repeat": (MAX_REPEAT, 1), "count": (MAX_COUNT, 1), "seed": (MAX_SEED, 0)}
_SWITCHES = {name for name, shape in LaneFlags.__annotations__.items() if shape == bool | None}


def options_from_keywords(flags: Mapping[str, object]) -> Options:
    """Refuses what the command line would: an unknown name, or a value that is empty or of the wrong sort."""
    fields: dict[str, Any] = {"lane": "plain"}
    for name, value in flags.items():
        if name not in LaneFlags.__annotations__:
            raise UsageError(f"A session has no flag '{name}'.", suggest(name, LaneFlags.__annotations__))
        if value is not None:
            fields[_REPEATABLE.get(name, name)] = _field(name, value)
    options = Options(**fields)
    if options.live and options.recorded:
        raise UsageError("--live does not go with --recorded.", "Leave one out.")
    if options.timings and not options.shard:
        raise UsageError("--timings has no effect without --shard.", "Add --shard I/N, or leave it out.")
    return options


def _field(name: str, value: object) -> object:
    flag = f"--{name.replace('_', '-')}"
    if name in _SWITCHES:
        if not isinstance(value, bool):
            raise UsageError(f"{flag} is {value!r}.", "Give True or False.")
        return value
    if name in _RANGES:
        return whole_number(str(value), flag, *_RANGES[name])
    if name == "timeout_factor":
        return parse_factor(str(value))
    if name == "shard":
        return parse_shard("/".join(map(str, value)) if isinstance(value, tuple) else str(value))
    if name == "param" and isinstance(value, Mapping):
        return tuple(f"{key}={text}" for key, text in value.items())
    if name in _REPEATABLE:
        return _words(flag, value)
    if name == "host":
        return ",".join(_words(flag, value))
    return value if name == "filter" and value == "" else _word(flag, value)


def _words(flag: str, value: object) -> tuple[str, ...]:
    """An empty list would quietly mean them all."""
    values = value if isinstance(value, list | tuple) else [value]
    if not values:
        raise UsageError(f"{flag} needs a value.", "Give one, or None for the default.")
    return tuple(_word(flag, one) for one in values)


def _word(flag: str, value: object) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not (text and isinstance(text, str)):
        raise UsageError(f"{flag} is {value!r}.", "Give a string that is not empty.")
    return text
