"""Refuses a base that uses a file of today's work tree, and so may be today's compiler in disguise."""

import filecmp
import glob
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from lanes.build.binary_format import is_script
from lanes.build.named_files import named_files
from lanes.build.places import is_within
from lanes.build.toolchain import Program, Toolchain
from lanes.case.context import CaseContext
from lanes.core.errors import UsageError
from lanes.core.folders import home
from lanes.core.zig import zig_cache, zig_path
from lanes.discover.neighbours import with_neighbours
from lanes.target.workload import Revision


def refuse_todays_files(context: CaseContext) -> None:
    """For the programs that the case has had so far."""
    revision = context.open_target.workload.revision
    if not (revision and revision.repository):
        return
    for program in list(context.programs.values()):
        if program.toolchain.project.root != revision.project.root:
            continue
        if path := next(_todays_files(context, revision, program), ""):
            pattern = glob.escape(os.path.relpath(path, context.open_target.project.root))
            raise UsageError(
                f"The base uses {path}, which is today's, for {context.case.id}. "
                "So the compiler might be compared with itself.",
                "Have `prepare` build it, and name it by a relative path. If it is no part of the compiler, "
                f"lend it: add {json.dumps(pattern, ensure_ascii=False)}, or a pattern for its whole folder, "
                "to `keep` under [bisect].",
            )


def _todays_files(context: CaseContext, revision: Revision, program: Program) -> Iterator[str]:
    case, toolchain, tree = with_neighbours(context.case), program.toolchain, revision.repository
    of_case = (program.spec.source, case.source, *case.files, *context.files, *case.suite.uses)
    shared = {os.path.realpath(file.origin) for file in of_case}
    packs = (pack.root for pack in (*toolchain.build_packs, *toolchain.run_packs))
    ours = (sys.prefix, home(), zig_cache(), zig_path().parent, toolchain.build_machine.scratch_root)
    exempt = [os.path.realpath(str(one)) for one in (*ours, *packs, revision.clone, f"{tree}/.git")]
    exempt = [folder for folder in exempt if not is_within(tree, folder)]
    # A folder that holds the project holds more than the cases' headers.
    beside = os.path.dirname(os.path.realpath(case.source.origin))
    is_for_cases = not is_within(os.path.realpath(context.open_target.project.root), beside)
    for name, is_run in _used(context, program, tree):
        path = os.path.realpath(name)
        if not (is_within(path, tree) and os.path.isfile(path)) or "/__pycache__/" in path:
            continue
        if path in shared or path in revision.lent or any(is_within(path, one) for one in exempt):
            continue
        if is_for_cases and is_within(path, beside) and not is_run:
            continue
        with suppress(OSError):
            twin = Path(revision.clone, os.path.relpath(path, tree))
            if twin.resolve() != Path(path) and filecmp.cmp(path, twin, shallow=False):
                continue
        yield path


def _used(context: CaseContext, program: Program, tree: str) -> Iterator[tuple[str, bool]]:
    """Each path, and whether it is run. A traced build is slower, so this is one of its own."""
    toolchain, machine = program.toolchain, program.toolchain.build_machine
    variables = toolchain.environment | toolchain.variables(toolchain.build_values)
    started = list(filter(None, (shutil.which(one, path=variables["PATH"]) for one in _run_names(toolchain))))
    yield from ((path, True) for path in (*toolchain.executables, *started))
    named = [*started, *named_files(toolchain.project.root, toolchain.run_words)]
    if toolchain.tool.build and machine.can_trace:
        folder = context.new_folder()
        confinement = context.open_target.hosts.confiner.for_build(machine, folder, context.case)
        trace = toolchain.build(program.spec, folder, confinement, traced=True).trace
        shutil.rmtree(folder, ignore_errors=True)
        yield from ((note.partition(" ")[2], note[0] == "X") for note in trace if note[0] in "RX")
        is_traced = not any(note[0] in "?!" for note in trace)
    else:
        is_traced = False
    if not is_traced:
        named += toolchain.program_paths()
        yield from ((path, False) for path in (*named, *_only_on_todays_search_paths(variables, tree)))
    for script in filter(is_script, named):
        lines = os.fsdecode(Path(script).read_bytes()).replace("\0", " ").splitlines()
        naming = [line for line in lines if tree in line]
        yield from ((path, False) for path in named_files(toolchain.project.root, naming))


def _run_names(toolchain: Toolchain) -> list[str]:
    return [name for name in toolchain.run_words[:1] if "/" not in name]


def _only_on_todays_search_paths(variables: dict[str, str], tree: str) -> Iterator[str]:
    """In a search path the base's folder stands before today's, which answers for what that lacks."""
    for name, value in variables.items():
        folders = value.split(":") if name.endswith("PATH") else []
        for before, folder in pairwise(folders):
            if is_within(folder, tree) and os.path.isdir(folder):
                lacking = (one for one in sorted(os.listdir(folder)) if not Path(before, one).exists())
                yield from (os.path.join(folder, one) for one in lacking)
