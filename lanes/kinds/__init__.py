"""The kinds of suite, by the name that `kind` gives them, and all that a project's own kind imports."""

from importlib import import_module

from msgspec.structs import replace

from lanes.config.project import Project
from lanes.config.schema import SuiteSettings, Tool
from lanes.discover.case import Case, Suite
from lanes.discover.staging import restage
from lanes.core.errors import UsageError, suggest
from lanes.core.files import File
from lanes.judge.finding import Finding, compare
from lanes.kinds.sidecar import file_beside
from lanes.core.observation import Observation, Output

__all__ = [
    "Case",
    "File",
    "Finding",
    "Observation",
    "Output",
    "Suite",
    "SuiteSettings",
    "Tool",
    "UsageError",
    "compare",
    "file_beside",
    "find_kind",
    "replace",
    "restage",
]

# Each is imported when a suite names it, so that a run pays only for the kinds that it has.
_KINDS = {
    "differential": "lanes.discover.case:Suite",
    "assertion": "lanes.kinds.assertion:Assertion",
    "benchmark": "lanes.kinds.benchmark:Benchmark",
    "contract": "lanes.kinds.contract.suite:ContractSuite",
    "golden": "lanes.kinds.golden:Golden",
    "inputs": "lanes.kinds.inputs:Inputs",
    "message": "lanes.kinds.message:Message",
    "test262": "lanes.kinds.test262.suite:Test262",
    "unit": "lanes.kinds.unit:Unit",
}


def find_kind(name: str, project: Project, key: str) -> type[Suite]:
    if name in _KINDS:
        module, _, member = _KINDS[name].partition(":")
        kind: type[Suite] = getattr(import_module(module), member)
        return kind
    if ":" in name or name.lower().endswith(".py"):
        from lanes.kinds.plugin import load_kind

        return load_kind(name, project, key)
    raise UsageError(
        f"{project.where(key)} names the unknown kind '{name}'.",
        f"{suggest(name, _KINDS)} A project's own is written as FILE.py:CLASS.",
    )
