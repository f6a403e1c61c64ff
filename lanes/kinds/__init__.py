"""Every way to test a case. A project's own kind imports these names: docs/custom-kinds.md."""

from msgspec.structs import replace

from lanes.config.schema import SuiteSettings, Tool
from lanes.core.errors import UsageError
from lanes.core.files import File
from lanes.core.observation import Observation, Output
from lanes.discover.case import Case
from lanes.discover.staging import restage
from lanes.judge.finding import Finding, compare
from lanes.kinds.differential import Suite
from lanes.kinds.sidecar import file_beside
from lanes.run.context import CaseContext
from lanes.run.outcome import Outcome

__all__ = [
    "Case",
    "CaseContext",
    "File",
    "Finding",
    "Observation",
    "Outcome",
    "Output",
    "Suite",
    "SuiteSettings",
    "Tool",
    "UsageError",
    "compare",
    "file_beside",
    "replace",
    "restage",
]
