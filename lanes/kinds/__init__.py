"""The kinds of suite, by the name that `kind` gives them."""

from lanes.config.project import Project
from lanes.discover.case import Suite
from lanes.errors import UsageError, suggest

KINDS: dict[str, type[Suite]] = {"differential": Suite}


def find_kind(name: str, project: Project, key: str) -> type[Suite]:
    if name not in KINDS:
        raise UsageError(f"{project.where(key)} names the unknown kind '{name}'.", suggest(name, KINDS))
    return KINDS[name]
