"""The flags that several tasks share: their help, and how they become the options of a run."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lanes.core.errors import UsageError

if TYPE_CHECKING:
    from pathlib import Path

    from lanes.config.options import Options

_HELP = {
    "lane": "The lane. Default: plain.",
    "project": "The folder with lanes.toml. Default: the nearest one.",
    "target": "A target triple. Repeatable. Default: all that the lane serves.",
    "mode": "A mode of the compiler. Repeatable. Default: all.",
    "filter": "A regular expression, searched in case ids.",
    "jobs": "How many cases at once. Default: one for each core.",
    "out": "The folder for the report. Default: reports/<run id>.",
    "host": "An SSH alias. Default: windows-dev for windows, Docker for linux.",
    "suite": "A suite of lanes.toml. Repeatable. Default: all.",
    "select": "A glob of case ids. Repeatable.",
    "list_name": "A list of cases under [lists] in lanes.toml.",
    "seed": "The first seed for generated cases.",
    "count": "How many cases each generator makes.",
    "no_cache": "Read and write no cached build or oracle result.",
    "run": "The folder that a run wrote.",
}


def help_for(*shared: str, **own: str) -> dict[str, str]:
    return {name: _HELP[name] for name in shared} | own


def required(value: str, flag: str) -> str:
    if not value:
        raise UsageError(f"{flag} is missing.", _HELP.get(flag[2:], ""))
    return value


def out_folder(out: str) -> "Path | None":
    """The value of --out, cleared of an older run. Call it first: no old pass may outlive a bad start."""
    if not out:
        return None
    from pathlib import Path

    from lanes.report.ownership import remove_old_run

    remove_old_run(Path(out))
    return Path(out)


def options_from(lane: str, flags: Mapping[str, Any]) -> "Options":
    """`flags` are a task's arguments, as `locals()` gives them. Those that it lacks keep their defaults."""
    from lanes.config.options import (
        MAX_COUNT,
        MAX_JOBS,
        MAX_REPEAT,
        MAX_SEED,
        Options,
        parse_shard,
        whole_number,
    )

    given = {name: value for name, value in flags.items() if value}
    fields = {name: given[name] for name in Options.__struct_fields__ if name in given and name != "lane"}
    lists = {"target": "targets", "mode": "modes", "suite": "suites", "select": "select"}
    fields |= {field: tuple(given[flag]) for flag, field in lists.items() if flag in given}
    ranges = {
        "jobs": (MAX_JOBS, 1),
        "repeat": (MAX_REPEAT, 1),
        "count": (MAX_COUNT, 1),
        "seed": (MAX_SEED, 0),
    }
    fields |= {
        name: whole_number(given[name], f"--{name}", *ranges[name]) for name in ranges if name in given
    }
    if "shard" in given:
        fields["shard"] = parse_shard(given["shard"])
    return Options(lane, **fields)
