"""Reads `[compat]` and the profile that it names."""

from typing import Annotated, Literal, get_args

import msgspec

from lanes.config.project import Project
from lanes.config.schema import Argv, Strings, Text
from lanes.core.documents import Table, convert, read_toml
from lanes.core.errors import UsageError, suggest
from lanes.core.formats import check_version
from lanes.core.patterns import compile_pattern

FORMAT = 1
Scenario = Annotated[str, msgspec.Meta(pattern=r"^.+:[^:\s]+$", extra={"must": "be written as SUITE:NAME"})]
Support = Literal["static", "dynamic-only", "unsupported", "out-of-scope"]
STATUSES: tuple[Support, ...] = get_args(Support)
FENCED = ("dynamic-only", "unsupported")


class CompatSettings(Table, frozen=True):
    profile: Text
    manifest: Text
    census: Text
    dynamic: Argv = ()  # what the compiler is given for its dynamic build, if it has one
    uses: Strings | None = None


class Row(Table, frozen=True, omit_defaults=True):
    status: Support
    reason: str = ""
    owner: str = ""
    cases: tuple[Text, ...] = ()
    scenarios: tuple[Scenario, ...] = ()
    probe: str = ""
    refusal: str = ""


class Profile(Table, frozen=True):
    format: Annotated[int, msgspec.Meta(ge=1)]
    oracle: Annotated[dict[str, Text], msgspec.Meta(min_length=1)]
    members: Annotated[dict[str, Row], msgspec.Meta(min_length=1)]
    excluded: dict[str, Text] = {}

    def excludes(self, member: str) -> bool:
        return any(member == family or member.startswith(f"{family}.") for family in self.excluded)


def load_profile(project: Project) -> tuple[CompatSettings, Profile]:
    if not project.settings.compat:
        raise UsageError(
            f"{project.file} has no [compat].", "Add one with `profile`, `manifest` and `census`."
        )
    settings = convert(project.settings.compat, CompatSettings, project.file, "compat")
    path = project.root / settings.profile
    if (project.root / settings.manifest).resolve() in (path.resolve(), project.file.resolve()):
        raise UsageError(
            f"{project.where('compat.manifest')} would overwrite the profile or lanes.toml.",
            "Name another file.",
        )
    document = read_toml(path)
    check_version(path, document, "format", FORMAT)
    profile = convert(document, Profile, path)
    for member, row in profile.members.items():
        where = f"{path}: the member '{member}'"
        compile_pattern(row.refusal, f"{where}: its refusal")
        if profile.excludes(member):
            raise UsageError(f"{where} is of an excluded family.", "Remove the row, or the exclusion.")
        if row.status != "static" and not row.reason.strip():
            raise UsageError(f"{where} is {row.status}, with no reason.", "Add `reason`.")
        if row.status not in FENCED and (row.probe or row.refusal):
            raise UsageError(
                f"{where} is {row.status}, so it is not refused.", "Remove `probe` and `refusal`."
            )
        if row.status == "dynamic-only" and not settings.dynamic:
            raise UsageError(
                f"{where} is dynamic-only, but [compat] has no dynamic build.",
                'Give the arguments for one, such as dynamic = ["--dynamic"].',
            )
    return settings, profile


def work_queue(profile: Profile, statuses: list[str], owner: str) -> list[tuple[str, Row]]:
    """The rows with one of these statuses and this owner. What is not given selects all."""
    owners = {row.owner for row in profile.members.values() if row.owner}
    for status in set(statuses) - set(STATUSES):
        raise UsageError(f"Unknown status '{status}'.", suggest(status, STATUSES))
    if owner and owner not in owners:
        raise UsageError(f"No row has the owner '{owner}'.", suggest(owner, owners))
    rows = sorted(profile.members.items(), key=lambda item: (STATUSES.index(item[1].status), item[0]))
    return [
        (member, row)
        for member, row in rows
        if row.status in (statuses or STATUSES) and row.owner == (owner or row.owner)
    ]
