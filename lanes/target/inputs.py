"""Builds the record of what is tested. Nothing else decides what a result depends on."""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain

import msgspec
from msgspec.structs import asdict, replace

from lanes.build.binary_format import is_script
from lanes.build.named_files import named_files, names_in
from lanes.build.toolchain import BuildSpec, Toolchain
from lanes.build.variables import describes_the_account
from lanes.config.paths import relative_path
from lanes.config.project import Project
from lanes.config.schema import Tool, listed
from lanes.core.declared_files import declared_paths
from lanes.core.files import File, describe, digest_of, tree_digest
from lanes.core.folders import home
from lanes.core.inputs import CaseInputs, Inputs, ToolInputs
from lanes.core.targets import Target
from lanes.discover.case import BaseSuite, Case
from lanes.discover.directives import NONE, VARIABLES, Directives
from lanes.discover.probes import Probe
from lanes.target.identity import Identity
from lanes.target.workload import Workload

# These point a compiler at folders whose content no digest covers.
_SEARCH_PATHS = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "OBJC_INCLUDE_PATH", "INCLUDE", "SDKROOT"),
    *("LIBRARY_PATH", "LIB", "LD_RUN_PATH", "LD_PRELOAD", "DYLD_INSERT_LIBRARIES", "COMPILER_PATH"),
    *("GCC_EXEC_PREFIX", "CCC_OVERRIDE_OPTIONS", "ZIG_LIB_DIR", "ZIG_LIBC"),
    *("CLANG_CONFIG_FILE_SYSTEM_DIR", "CLANG_CONFIG_FILE_USER_DIR"),
)
_WRAPPERS = {"ccache", "sccache", "buildcache", "distcc", "icecc"}


def cell_inputs(
    workload: Workload,
    suite: BaseSuite,
    target: Target,
    tools: Sequence[Identity],
    project_compiler: str,
    host: str,
) -> Inputs:
    """What the cells of a suite share on a target. `tools` are its compiler, then any oracle."""
    compiler, has_harness = tools[0].toolchain, suite.runs_tests_together
    return replace(
        inputs_without_tools(workload, suite, target),
        compiler=tool_inputs(tools[0], has_harness=has_harness),
        oracle=tool_inputs(tools[1]) if tools[1:] else ToolInputs(),
        project_compiler="" if _is_project_compiler(compiler) else project_compiler,
        shipped=_files(compiler.uses) + _executables(compiler.uses),
        harness=_harness(suite, compiler) if has_harness else "",
        host=host,
        undeclared=_why_suite_undeclared(suite, compiler),
    )


def inputs_without_tools(workload: Workload, suite: BaseSuite, target: Target) -> Inputs:
    settings, lane = suite.settings, workload.project.lane(workload.lane.name)
    return replace(
        _suite_inputs(suite, workload.lane.name),
        hidden_uses=_files(suite.hidden_uses),
        sanitizer=_digest([lane.audit, lane.chatter]),
        limits=_digest([settings.timeout, settings.output_limit_mb, *listed(settings.timeout_signal)]),
        timeout_factor=_digest([workload.timeout_factor(target)]),
        launcher=_launcher(workload.project, target),
        settings=workload.project_digest(),
    )


def selected_cases(workload: Workload, suite: BaseSuite) -> CaseInputs:
    """What a report keeps of a suite's cases. It is the same for every shard."""
    cases = [job.case for job in workload.selected if job.case.suite is suite]
    parts = case_inputs(workload.project, cases)
    named = _digest([parts.files, *(case.id for case in cases)])
    return replace(parts, files=named)


def _is_project_compiler(toolchain: Toolchain) -> bool:
    """Whether its own parts cover all of `[compiler]`. For another target its packs may be other files."""
    is_native = toolchain.target.triple == toolchain.build_machine.target.triple
    return is_native and toolchain.tool == toolchain.project.tool("compiler")


def preparation_digest(workload: Workload, target: Target) -> str:
    """Names the `prepare` commands of a lane's compilers. With others, `[compiler]` may be another build."""
    tools = filter(None, (suite.tool("compiler", workload.lane.name) for suite in workload.suites))
    values = workload.project.placeholders(target)
    return _digest(sorted({_preparation(tool, values) for tool in tools if tool.prepare}))


def case_inputs(project: Project, cases: Sequence[Case]) -> CaseInputs:
    plain = _with_files(CaseInputs(), [file for case in cases for file in (case.source, *case.files)])
    folders = [(case.id, case.cwd, *case.directives.folders) for case in cases]
    probes = [(case.id, _probe(probe)) for case in cases for probe in case.probes]
    plain = replace(
        plain, folders=_digest([one for one in folders if one[1:] != (".",)]), probes=_digest(probes)
    )
    inherited = [(case.id, case.fixture.inherited) for case in cases if case.fixture]
    plain = replace(plain, fixture=_digest([pair for pair in inherited if pair[1]]))
    directed = [(case.id, case.directives) for case in cases if case.directives is not NONE]
    if not directed:
        return plain

    def part(name: str) -> str:
        return _digest([(case, getattr(one, name)) for case, one in directed if getattr(one, name)])

    def flags(name: str) -> str:
        given = ((case, getattr(one, name)) for case, one in directed)
        return _digest([(case, _flags(project, words)) for case, words in given if words])

    is_one_sided = any(one.binary_env or one.oracle_env for _, one in directed)
    return replace(
        plain,
        arguments=part("args"),
        stdin=part("stdin"),
        variables=_digest([part(name) for name in VARIABLES]) if is_one_sided else part("env"),
        compiler_flags=flags("compiler"),
        oracle_flags=flags("oracle"),
        directives=_digest([(case, others) for case, one in directed if (others := _other_directives(one))]),
    )


def _probe(probe: Probe) -> list[object]:
    patterns = (pattern and pattern.pattern for pattern in (probe.present, probe.absent))
    return [probe.feature, probe.source.path, probe.source.digest, *patterns]


def with_features(cell: Inputs, features: Mapping[str, bool]) -> Inputs:
    return replace(cell, case=replace(cell.case, features=_digest(sorted(features.items()))))


def build_inputs(
    cell: Inputs, maker: ToolInputs, spec: BuildSpec, files: Sequence[File], project: Project
) -> Inputs:
    """The record of one of a cell's builds, such as its oracle's or its driver's, which reads `files`."""
    case = replace(_with_files(cell.case, files), compiler_flags=_flags(project, spec.extra))
    return replace(cell, compiler=maker, case=case)


def with_oracle_output(cell: Inputs, built: Sequence[File]) -> Inputs:
    return replace(cell, oracle=replace(cell.oracle, output=_files(built))) if built else cell


def configured_inputs(case: Case, lane: str, oracle_lane: str, triple: str) -> Inputs:
    """The parts that need no tool and no host, with the oracle of `oracle_lane`."""
    shared = _configured_suite(case.suite, lane, oracle_lane, triple)
    return replace(shared, case=case_inputs(case.suite.project, [case]))


@lru_cache(maxsize=64)
def _configured_suite(suite: BaseSuite, lane: str, oracle_lane: str, triple: str) -> Inputs:
    project, oracle = suite.project, suite.tool("oracle", oracle_lane)
    shared = _suite_inputs(suite, lane)
    if oracle is None:
        return shared
    values = project.parameter_placeholders
    if triple in project.targets:
        values = project.placeholders(project.targets[triple])
    return replace(
        shared, oracle=replace(_configured_tool(oracle, values), scripts=_scripts(oracle, project))
    )


def _suite_inputs(suite: BaseSuite, lane: str) -> Inputs:
    settings, rules = suite.settings, (rule.settings for rule in suite.rules)
    sides = {"binary": settings.binary_env, "oracle": settings.oracle_env}
    one_sided = {f"{name} for the {side}": env[name] for side, env in sides.items() for name in env}
    return Inputs(
        uses=suite.uses_digest,
        executables=_executables(suite.uses),
        variables=_variables(suite.project.lane(lane).env | settings.env | one_sided),
        capture=_digest([settings.merge_stderr, settings.effects]),
        rules=_digest([(rule.pattern, rule.replace, rule.stream) for rule in rules]),
    )


def tool_inputs(identity: Identity, *, has_harness: bool = False) -> ToolInputs:
    toolchain = identity.toolchain
    tool, project = toolchain.tool, toolchain.project
    # A `run` command gets a small fixed environment. A build and a harness get the user's.
    inherited = toolchain.build_environment if tool.build or has_harness else {}
    masked = toolchain.places.masked
    variables = {name: masked(value) for name, value in inherited.items()}
    account = {name: variables.pop(name) for name in list(variables) if describes_the_account(name)}
    declared = {file.origin for file in toolchain.inputs}
    programs = [file for file in toolchain.programs if file.origin not in declared]
    packs = {pack.name: "" for pack in identity.record.packs}
    for pack in identity.record.packs:  # one name may stand for a file here and another on the target
        packs[pack.name] += pack.digest
    return replace(
        _configured_tool(tool, project.placeholders(toolchain.target)),
        files=_files(toolchain.inputs),
        packs=packs,
        programs=_digest(sorted({file.digest for file in programs})),
        version="" if identity.answers_on_host else _digest([masked(identity.record.version)]),
        installed=_digest(identity.installed),
        environment=_variables(variables),
        account=_variables(account),
        paths=_digest(sorted(os.fsencode(masked(os.path.realpath(file.origin))) for file in programs)),
    )


def files_of(toolchain: Toolchain) -> ToolInputs:
    return ToolInputs(files=_files(toolchain.inputs))


def _configured_tool(tool: Tool, values: Mapping[str, str]) -> ToolInputs:
    keys, defaults = asdict(tool), Tool()
    command = [keys.pop(name) for name in ("build", "run", "env", "packs")]
    # A tool's first mode is its default, so their order counts.
    command.append(list(keys.pop("modes").items()))
    del keys["prepare"]
    others = {name: value for name, value in keys.items() if value != getattr(defaults, name)}
    # The target itself is no part, since a recording may serve another.
    configured = {name: value for name, value in values.items() if ":" in name}
    return ToolInputs(
        command=_with_values(command, configured),
        prepare=_preparation(tool, values) if tool.prepare else "",
        settings=_with_values(others, configured),
    )


def _preparation(tool: Tool, values: Mapping[str, str]) -> str:
    return _with_values([tool.prepare, tool.env, tool.packs], values)


def _with_values(table: object, values: Mapping[str, str]) -> str:
    """The digest of some keys of lanes.toml, with the values of the placeholders that stand in them."""
    text = msgspec.json.encode(table).decode()
    return _digest([table, {name: value for name, value in values.items() if f"{{{name}}}" in text}])


def _scripts(tool: Tool, project: Project) -> dict[str, str]:
    """The project's files that its commands name, but no binary that they start: machines build those."""
    named = named_files(project.root, (*tool.build_words, *tool.run))
    started = named_files(project.root, [words[0] for words in (*tool.build_commands, tool.run) if words])
    scripts = {
        relative_path(project, path): describe(path, "").digest
        for path in named
        if path.startswith(f"{project.root}/") and (path not in started or is_script(path))
    }
    used = declared_paths(project.root, listed(tool.uses))
    if used:
        scripts["`uses`"] = _files(describe(path, relative_path(project, path)) for path in used)
    return scripts


def why_tool_undeclared(toolchain: Toolchain) -> str:
    """Why the record of a tool may miss one of its files, if it may."""
    if toolchain.why_undeclared or not toolchain.tool.build:
        return toolchain.why_undeclared
    for name in _SEARCH_PATHS:
        if toolchain.environment.get(name) or toolchain.tool.env.get(name):
            return f"{name} is set, which can change a build without Crosslane noticing"
    for file in toolchain.programs:
        name = os.path.basename(os.path.realpath(file.origin))
        if name in _WRAPPERS:
            return f"{name} is a wrapper that hides which compiler runs"
    local = (pack for pack in toolchain.build_packs if not pack.root.is_relative_to(home()))
    declared = (*toolchain.inputs, *(file for pack in local for file in pack.files))
    known = {os.path.realpath(file.origin) for file in declared}
    for path in toolchain.executables:
        script = is_script(path) and os.path.realpath(path) not in known
        # A script that is handed the project's own files is their interpreter, and they are the compiler.
        if script and not toolchain.named_paths(toolchain.tool.build_words):
            return f"{path} is a wrapper script; list it and what it runs under `inputs`"
    return ""


def _why_suite_undeclared(suite: BaseSuite, compiler: Toolchain) -> str:
    settings = suite.settings
    harness_is_compiler = suite.runs_tests_together and suite.compiler_table != "compiler"
    reason = "" if harness_is_compiler else why_tool_undeclared(compiler)
    if reason:
        return f"for its compiler, {reason}"
    if suite.runs_tests_together and not (settings.files or settings.uses):
        return "list the files of its harness and its tests under `files` or `uses`"
    if settings.uses is None:
        return "list what its cases include or read under `uses` ([] for nothing)"
    return ""


def _harness(suite: BaseSuite, compiler: Toolchain) -> str:
    """The programs on PATH that its command names. The project's files that it names are its case's."""
    names = {
        name
        for name in names_in(getattr(suite.settings, "command", ()))
        if name[:1] == "/" or "/" not in name
    }
    found = filter(None, (shutil.which(name, path=compiler.environment["PATH"]) for name in names))
    return _digest(sorted({compiler.build_machine.describe(path, "").digest for path in found}))


def _launcher(project: Project, target: Target) -> str:
    words = list(chain(*target.launchers))
    own = (path for path in named_files(project.root, words) if path.startswith(f"{project.root}/"))
    done = [target.launcher_done] if target.launcher_done else []
    return _digest([*words, *done, *(describe(path, "").digest for path in own)])


def _with_files(case: CaseInputs, files: Sequence[File]) -> CaseInputs:
    return replace(
        case,
        files=_digest([(file.path, file.digest) for file in files]),
        permissions=_executables(files),
    )


def _executables(files: Iterable[File]) -> str:
    return _digest([file.path for file in files if file.executable])


def _flags(project: Project, words: Sequence[str]) -> str:
    if not words:
        return ""
    return _digest([words, [describe(path, "").digest for path in named_files(project.root, words)]])


def _other_directives(directives: Directives) -> dict[str, object]:
    others = replace(
        directives, args=(), stdin=b"", env={}, binary_env={}, oracle_env={}, compiler=(), oracle=()
    )
    given = {name: value for name, value in asdict(others).items() if value != getattr(NONE, name)}
    return {name: getattr(value, "pattern", value) for name, value in given.items()}


def _variables(values: Mapping[str, str]) -> dict[str, str]:
    """One digest of them all, under the empty name, and one byte for each, to say which has changed.

    Reports are published, and with more of each digest a weak password could be guessed from it.
    """
    if not values:
        return {}
    pairs = sorted(values.items())
    marks = {ascii(name)[1:-1]: digest_of(ascii((name, value)))[:2] for name, value in pairs}
    return {"": _digest([ascii(pairs)]), **marks}


def _files(files: Iterable[File]) -> str:
    return tree_digest(files)[:32]


def _digest(values: Sequence[object]) -> str:
    """Empty for no values, so that a record holds only the parts that it has."""
    return digest_of(values)[:32] if values else ""
