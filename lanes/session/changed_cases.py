"""Says which cases have other inputs than at the last look, without building one or opening a host."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from lanes.build.file_states import is_file
from lanes.build.local_paths import is_the_users
from lanes.build.places import Places
from lanes.build.reads import ObservedFiles, ReadsByCase
from lanes.build.store import Store
from lanes.case.recordings import path_for_lane
from lanes.core.files import describe, digest_of
from lanes.discover.case import BaseSuite, Case
from lanes.discover.neighbours import with_neighbours
from lanes.session.local_tools import Tools
from lanes.session.plan import Plan
from lanes.target.inputs import case_inputs

Key = tuple[str, str]  # a suite and a case


def key_of(case: Case) -> Key:
    return case.suite.name, case.id


class ChangedCases:
    """It compares the record of inputs, and the files that the client's runs have put in `reads`."""

    def __init__(self, root: Path, out: Path) -> None:
        self._root, self._out = root, out
        self._digests: dict[Key, str] = {}
        self._tool_paths: set[str] = set()
        self.reads: ReadsByCase = {}

    def look(self, plan: Plan) -> set[Key]:
        store = None if plan.options.no_cache else Store()
        with closing(Tools(plan.project, store)) as tools:
            self._tool_paths = set()
            shared = {suite: self._suite_digest(plan, suite, tools) for suite in plan.suites}
        before, self._digests = self._digests, {}
        for job in plan.selected:
            parts = [shared[job.case.suite], job.modes, *_case_parts(plan, job.case)]
            self._digests[key_of(job.case)] = digest_of(parts)
        changed = {key for key, digest in self._digests.items() if before.get(key) != digest}
        observed = ObservedFiles(self._root, store, [self._root / "reports", self._out], [])
        for (suite, case), builds in self.reads.items():
            if any(observed.difference(reads, str(self._root)) for reads in builds):
                changed.add((suite, case))
        changed &= self._digests.keys()
        # The next run reads them again. A build that it never reaches leaves its case without a verdict.
        for key in changed:
            self.reads.pop(key, None)
        return changed

    def _suite_digest(self, plan: Plan, suite: BaseSuite, tools: Tools) -> str:
        records = [tools.inputs(plan, suite, target) for target in plan.targets]
        installed: list[str] = []
        for toolchain in (one for target in plan.targets for one in tools.toolchains(plan, suite, target)):
            self._tool_paths |= {file.origin for file in (*toolchain.inputs, *toolchain.programs)}
            # Only an open host has this in its record.
            installed += filter(None, map(shutil.which, toolchain.run_words[:1]))
        self._tool_paths |= {*map(os.path.realpath, installed), *suite.code_files}
        return digest_of([records, [os.stat(path).st_ctime_ns for path in installed]])

    def paths(self) -> set[str]:
        """The files to watch: those of the tools, and those that builds read, but for the system's own."""
        places = Places(self._root)
        groups = {
            group for builds in self.reads.values() for one in builds for group in (*one.groups, one.nearby)
        }
        read = {
            places.path_of(name)
            for group in groups
            for name, state in group
            if is_file(state) and name[0] != "{"
        }
        own = (path for path in map(os.path.normpath, read) if is_the_users(path, places))
        return self._tool_paths.union(own)


def _case_parts(plan: Plan, case: Case) -> Iterator[object]:
    # No trace shows what a program reads as it runs, and some machines trace no build either.
    yield case_inputs(plan.project, [replace(case, files=with_neighbours(case).files)]), case.skip
    for target in plan.targets if plan.recorded(case.suite) != "never" else ():
        with suppress(OSError):
            yield describe(path_for_lane(case, plan.lane.name, target.triple), "").digest
