"""What a target is opened for: a lane's settings and its selected cases, whatever their order or shard."""

from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lanes.config.lanes import Lane
from lanes.config.options import Options
from lanes.config.paths import relative_path
from lanes.config.project import Project
from lanes.config.schema import Recorded, Tool
from lanes.core.declared_files import declared_paths
from lanes.core.files import describe, digest_of, tree_digest
from lanes.core.targets import Target
from lanes.discover.case import BaseSuite, Case, Job
from lanes.judge.expectations import Entries
from lanes.report.model import Result


class Revision(msgspec.Struct, frozen=True):
    """Another checkout of the compiler. The cases, the oracle and the settings stay the project's."""

    project: Project  # with its root in that checkout
    variables: dict[str, str]  # for the compiler's commands
    move: Callable[[Tool], Tool]  # makes a tool's paths lead into that checkout
    repository: str = ""  # today's work tree, where there is another checkout
    clone: str = ""  # its counterpart
    lent: frozenset[str] = frozenset()  # the real paths of today's files that it may use


class Workload(msgspec.Struct, frozen=True, kw_only=True):
    project: Project
    options: Options
    lane: Lane
    suites: tuple[BaseSuite, ...]
    selected: tuple[Job, ...]  # for each target, before sharding
    began: int  # in ns, before any file was read
    expectations: Entries
    project_suites: tuple[BaseSuite, ...]  # of every lane
    cache_folder: Path | None = None  # in place of the user's
    # With any, neither these folders nor the project may change, even in a build.
    read_only: tuple[str, ...] = ()
    revision: Revision | None = None
    records_reads: bool = False  # every build is traced, even where no cache gains by it

    def blank_result(self, triple: str, case: Case, mode: str) -> Result:
        return Result(case.id, case.suite.name, self.lane.name, triple, mode, "not-run")

    def recorded(self, suite: BaseSuite) -> Recorded:
        return recording_policy(self.options, suite)

    def host_aliases(self, target: Target) -> list[str]:
        return host_aliases(self.lane, self.options, target)

    def timeout_factor(self, target: Target) -> float:
        """For the deadline of a program on that target."""
        lane = self.project.lane(self.lane.name).timeout_factor or 1
        return self.options.timeout_factor * lane * target.timeout_factor

    def project_digest(self) -> str:
        """Covers the settings that are the same whichever suites are selected."""
        project = self.project
        tables = replace(
            project.settings, release={}, compat={}, bench={}, reduce={}, bisect={}, lists={}, jobs=None
        )
        canary = project.root / project.lane(self.lane.name).canary
        planted = describe(canary, "").digest if canary.is_file() else ""
        paths = declared_paths(project.root, ["containers"]) if not self.lane.on_this_machine else []
        containers = tree_digest(describe(path, relative_path(project, path)) for path in paths)
        kinds = [suite.code_digest for suite in self.project_suites if suite.code_digest]
        return digest_of([tables, self.expectations, project.targets, planted, containers, kinds])


def recording_policy(options: Options, suite: BaseSuite) -> Recorded:
    if options.live and suite.tool("oracle", options.lane):
        return "never"
    if options.recorded:
        return "always"
    return suite.settings.recorded or suite.project.lane(options.lane).recorded or "never"


def base_is_reference(options: Options, suite: BaseSuite) -> bool:
    has_reference = suite.tool("oracle", options.lane) or recording_policy(options, suite) == "always"
    return options.against_base and suite.needs_oracle and not has_reference


def host_aliases(lane: Lane, options: Options, target: Target) -> list[str]:
    """The equal remote hosts that the target runs on, if any."""
    may_be_remote = target.os == "windows" or lane.os != "any"
    return options.aliases if may_be_remote and not lane.on_this_machine else []
