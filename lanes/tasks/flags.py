"""The help for flags that several tasks share."""

_HELP = {
    "project": "The folder with lanes.toml. Default: the nearest one.",
    "target": "A target triple. Repeatable. Default: all that the lane serves.",
    "mode": "A mode of the compiler. Repeatable. Default: all.",
    "filter": "A regular expression, searched in case ids.",
    "jobs": "How many cases at once. Default: one for each core.",
    "out": "The folder for the report. Default: reports/<run id>.",
    "host": "An SSH alias. Default: windows-dev for windows, Docker for linux.",
    "run": "The folder that a run wrote.",
}


def help_for(*shared: str, **own: str) -> dict[str, str]:
    return {name: _HELP[name] for name in shared} | own
