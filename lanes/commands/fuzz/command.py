"""The command `fuzz`: starts a campaign, or takes one up again."""

import secrets
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from msgspec.structs import asdict, replace

from lanes.commands.fuzz.campaign import Campaign
from lanes.config.options import MAX_COUNT, MAX_SEED, Options
from lanes.config.project import Project
from lanes.core.disk import locked_folder
from lanes.core.errors import UsageError
from lanes.core.passwords import redacted
from lanes.core.syntax import syntaxes
from lanes.core.terminal_text import say
from lanes.kinds.base import Suite
from lanes.kinds.loading import load_suites
from lanes.kinds.mutants import MUTABLE_KINDS, can_be_mutated
from lanes.report.folder import default_folder, new_run_id
from lanes.report.model import Report
from lanes.report.ownership import writing_to
from lanes.session.planning import plan_run
from lanes.triage.bisection import find_commit, find_repository
from lanes.triage.grouping.state import FILE_NAME, CampaignFolder, State, read_state
from lanes.triage.grouping.summary import show
from lanes.triage.revision import settings_of

MAX_MINUTES = 7 * 24 * 60
DEFAULT_MB, MAX_MB = 1024, 1 << 30
_FLAGS = {"targets": "target", "modes": "mode", "suites": "suite", "params": "param"}
# What may differ when a campaign is resumed.
_FREE = ("jobs", "host", "no_cache", "timeout_factor", "unconfined")


class Request(msgspec.Struct, frozen=True):
    minutes: float
    out: Path | None = None
    reduce: bool = False
    resume: bool = False
    max_mb: int = 0


def parse_minutes(text: str) -> float:
    with suppress(ValueError):
        if 0 < (minutes := float(text)) <= MAX_MINUTES:
            return minutes
    raise UsageError(
        f"--minutes is '{text}'.", f"Give a number above 0 and at most {MAX_MINUTES}, such as 0.5."
    )


def run_campaign(project: Project, options: Options, request: Request) -> Report:
    state = _resumed(options, request) or _new_state(project, options, request)
    options = state.options
    if state.reduce and project.settings.bisect:  # a mistake there should show now, and not in the night
        repository, good = find_repository(project), settings_of(project).good
        find_commit(repository, "`good` under [bisect]", good or "HEAD")
    syntaxes(project.root)  # so that a faulty one is bad usage
    # The plan of the first seed proves the generators before any host is opened.
    plan = plan_run(project, replace(options, count=1))
    run_id = new_run_id(f"fuzz-{plan.lane.name}")
    out = request.out or default_folder(project.root, run_id)
    with writing_to(out):
        out.mkdir(parents=True, exist_ok=True)

    def refuse() -> None:
        raise UsageError(f"Another campaign is writing to {out}.", "Name another folder with --out.")

    say(f"Fuzzing {', '.join(options.suites)} on {plan.lane.name}, from seed {options.seed}.")
    with locked_folder(out, refuse):
        folder = CampaignFolder(out, state)
        with closing(Campaign(plan, folder, request.minutes * 60)) as campaign:
            report, headline = campaign.run(run_id)
    show(report, headline, folder)
    return report


def _new_state(project: Project, options: Options, request: Request) -> State:
    lane = project.find_lane(options.lane)
    suites = load_suites(project)
    generated = [suite for suite in suites if suite.settings.generator and not suite.lists_tests]
    mutated = list(filter(can_be_mutated, suites))
    names = options.suites or _names_on(lane.name, generated) or _names_on(lane.name, mutated)
    if lane.builds_only or not names or set(names) - {suite.name for suite in generated + mutated}:
        known = ", ".join(suite.name for suite in generated + mutated)
        raise UsageError(
            f"The {lane.name} lane has no suite{' by that name' if options.suites else ''} "
            f"with a generator, or of a kind that can be mutated ({', '.join(MUTABLE_KINDS)}).",
            f"Name one of {project.file} with --suite. It has: {known}."
            if known
            else f"Add a table [suites.NAME.generator] to {project.file}: see docs/guides/fuzzing.md.",
        )
    seed, count = _seeds(options, secrets.randbelow(10**9))
    mutate = any(suite.name in names for suite in mutated)
    return State(
        options=replace(options, suites=names, seed=seed, count=count, shard=None, mutate=mutate),
        shard=options.shard,
        reduce=request.reduce,
        max_mb=request.max_mb or DEFAULT_MB,
    )


def _names_on(lane: str, suites: list[Suite]) -> tuple[str, ...]:
    return tuple(suite.name for suite in suites if suite.runs_on(lane))


def _seeds(options: Options, default: int) -> tuple[int, int]:
    """A shard's first seed and how many it has. The shards take consecutive ranges."""
    (index, shards), seed = options.shard or (1, 1), default if options.seed is None else options.seed
    total = options.count or min(MAX_COUNT * shards, MAX_SEED + 1)
    if total < shards:
        raise UsageError(f"--count {total} leaves some of {shards} shards no seed.", "Give a larger count.")
    start, end = (total * part // shards for part in (index - 1, index))
    return (seed + start) % (MAX_SEED + 1), end - start


def _resumed(options: Options, request: Request) -> State | None:
    """The flags that chose what to run may be left out, or given again as they were."""
    if not request.resume:
        return None
    if not request.out:
        raise UsageError("--resume needs --out.", "Name the folder of the campaign.")
    if not (state := read_state(request.out)):
        say(f"{request.out} has no {FILE_NAME} yet, so this is a new campaign.")
        return None
    then, unset = asdict(state.options) | {"shard": state.shard}, asdict(Options("plain"))
    given = {name: value for name, value in asdict(options).items() if value != unset[name]}
    own = dict(zip(("seed", "count"), _seeds(replace(options, shard=state.shard), 0), strict=True))
    for name in sorted(given.keys() - set(_FREE)):
        if redacted(own.get(name, given[name])) != redacted(then[name]):
            raise UsageError(
                f"The campaign in {request.out} was not started with this --{_FLAGS.get(name, name)}.",
                "Leave the flag out, or start a new campaign in another folder.",
            )
    if request.reduce and not state.reduce:
        raise UsageError(
            f"The campaign in {request.out} was started without --reduce.",
            "Use the task `reduce` on its findings, or start a new campaign.",
        )
    # The stored parameters have no passwords.
    renewed = {name: given[name] for name in (*_FREE, "params") if name in given}
    state.options = replace(state.options, **renewed)
    state.max_mb = request.max_mb or state.max_mb
    say(f"Resuming the campaign in {request.out}.")
    return state
