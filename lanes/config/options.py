"""What one run is asked to do. A flag beats a `LANES_*` variable, which beats the file."""

import os

import msgspec
from msgspec.structs import replace

from lanes.config.lanes import find_lane
from lanes.config.project import Project
from lanes.core.errors import UsageError

MAX_JOBS = 512
MAX_REPEAT = 10_000
MAX_COUNT = 100_000
MAX_SEED = 2**32 - 1


class Options(msgspec.Struct, frozen=True, omit_defaults=True):
    """Empty and zero mean "not given"."""

    lane: str
    targets: tuple[str, ...] = ()
    modes: tuple[str, ...] = ()
    filter: str = ""
    host: str = ""
    jobs: int = 0
    repeat: int = 1
    shard: tuple[int, int] | None = None
    no_cache: bool = False
    suites: tuple[str, ...] = ()
    select: tuple[str, ...] = ()
    list_name: str = ""
    failed: bool = False
    fail_fast: bool = False
    execute: bool = False
    recorded: bool = False
    live: bool = False  # no build or oracle result comes from the cache or a recording
    seed: int | None = None
    count: int | None = None

    @property
    def filtered(self) -> bool:
        """Whether it leaves out any case of the lane."""
        return bool(self.filter or self.suites or self.select or self.list_name or self.failed)


def whole_number(text: str | int, name: str, most: int, least: int = 1) -> int:
    digits = str(text).strip()
    if not (digits.isascii() and digits.isdigit() and len(digits) < 20 and least <= int(digits) <= most):
        raise UsageError(f"{name} is '{text}'.", f"Give a whole number from {least} to {most}.")
    return int(digits)


def parse_shard(text: str) -> tuple[int, int]:
    index, slash, count = text.partition("/")
    if not slash:
        raise UsageError(f"--shard is '{text}'.", "Write it as I/N, such as 1/4.")
    total = whole_number(count, "N in --shard I/N", 1_000_000)
    return whole_number(index, "I in --shard I/N", total), total


def switch(variable: str) -> bool:
    value = os.environ.get(variable, "").strip().lower()
    if value not in ("", "0", "false", "no", "off", "1", "true", "yes", "on"):
        raise UsageError(f"{variable} is '{value}'.", "Set it to 1 or 0.")
    return value in ("1", "true", "yes", "on")


def complete(options: Options, project: Project) -> Options:
    """Fills what the flags left out."""
    lane, settings = find_lane(options.lane), project.lane(options.lane)
    if options.host and lane.os == "native":
        raise UsageError(
            f"The {lane.name} lane runs on this machine.", "Leave out --host, or use the linux lane."
        )
    if options.execute and not lane.builds_only:
        raise UsageError(
            "--execute is for the library-cross lane.", "Leave it out: this lane always executes."
        )
    variable = os.environ.get
    windows_box = project.lane("windows").host if lane.default_host else ""
    targets = variable("LANES_LINUX_TARGET", "").replace(",", " ").split() if lane.os == "linux" else []
    host = variable("LANES_WINDOWS_HOST", "") if lane.default_host else ""
    workers = variable("LANES_WORKERS", "")
    jobs = options.jobs or (workers and whole_number(workers, "LANES_WORKERS", MAX_JOBS))
    return replace(
        options,
        targets=tuple(dict.fromkeys(options.targets or targets or settings.targets)),
        host=options.host or host or settings.host or windows_box or lane.default_host,
        jobs=jobs or project.settings.jobs or os.cpu_count() or 1,
        no_cache=options.no_cache or switch("LANES_NO_CACHE") or variable("LANES_CACHE_DIR") == "",
    )
