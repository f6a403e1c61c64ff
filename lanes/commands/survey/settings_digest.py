"""The digest of a survey's settings. It is stored, so it must outlast the keys that later releases add."""

import msgspec
from msgspec.structs import replace

from lanes.commands.survey.journal import Header
from lanes.config.schema import Tool
from lanes.core.files import digest_of
from lanes.kinds.test262.suite import Test262
from lanes.session.plan import Plan

# How many of a table's keys are always in the digest. Later ones count only where they are set.
_TOOL_KEYS, _LANE_KEYS = 12, 13


class SettingsDigest:
    """`table` is the suite's, as lanes.toml has it."""

    def __init__(self, plan: Plan, suite: Test262, table: dict[str, object]) -> None:
        lane = plan.lane.name
        compiler = suite.tool("compiler", lane) or Tool()
        tables = [_counted_keys(compiler, _TOOL_KEYS), _counted_keys(plan.project.lane(lane), _LANE_KEYS)]
        self.value = digest_of([table, *tables, suite.uses_digest])
        unsorted = [msgspec.defstruct("Table", list(keys))(**keys) for keys in tables]
        self._unsorted_value = digest_of([table, *unsorted, suite.uses_digest])

    def upgraded(self, stored: Header) -> Header:
        """The first release did not sort the keys, and so gave the same settings another digest."""
        return replace(stored, settings=self.value) if stored.settings == self._unsorted_value else stored


def _counted_keys(table: msgspec.Struct, always: int) -> dict[str, object]:
    values, defaults = msgspec.structs.asdict(table), type(table)()
    return {
        name: value
        for number, (name, value) in enumerate(values.items())
        if number < always or value != getattr(defaults, name)
    }
