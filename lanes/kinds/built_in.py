"""The kinds that come with Crosslane, by their names in lanes.toml."""

from importlib import import_module

from lanes.kinds.base import Suite

# Each is imported when a suite names it, so that a run pays only for the kinds that it has.
KINDS = {
    "differential": "lanes.kinds.base:Suite",
    "assertion": "lanes.kinds.assertion:Assertion",
    "benchmark": "lanes.kinds.benchmark:Benchmark",
    "contract": "lanes.kinds.contract.suite:Contract",
    "diagnostics": "lanes.kinds.diagnostics.suite:Diagnostics",
    "external": "lanes.kinds.external.suite:External",
    "golden": "lanes.kinds.golden:Golden",
    "inline": "lanes.kinds.inline:Inline",
    "inputs": "lanes.kinds.inputs:Inputs",
    "message": "lanes.kinds.message:Message",
    "test262": "lanes.kinds.test262.suite:Test262",
    "unit": "lanes.kinds.unit:Unit",
}


def shipped_kinds() -> dict[str, type[Suite]]:
    return {name: shipped_kind(name) for name in KINDS}


def shipped_kind(name: str) -> type[Suite]:
    module, _, member = KINDS[name].partition(":")
    kind: type[Suite] = getattr(import_module(module), member)
    return kind
