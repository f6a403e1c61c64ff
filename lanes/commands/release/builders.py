"""Whether the compilers of several builders are one release. It is pure, as the decision is."""

from collections.abc import Iterator, Sequence

from lanes.commands.release.model import Builder, Requirements
from lanes.report.merging import run_name
from lanes.report.model import Run

_REMEDY = "Each builder's compiler must come from one clean revision, or match an --artifact."


def builders_of(required: Requirements, runs: Sequence[Run]) -> tuple[Builder, ...]:
    """Each with the hash of its compiler. There are none unless a requirement names one."""
    if not any(requirement.builder for requirement in required.needs):
        return ()
    found = {
        Builder(run.builder, target.compiler, () if run.revision.doubt else run.revision.commits)
        for run in runs
        for target in run.targets
    }
    return tuple(sorted(found, key=lambda one: (one.triple, one.compiler, one.commits)))


def builder_faults(required: Requirements, runs: Sequence[Run]) -> Iterator[str]:
    """Another builder's compiler cannot be looked at here, so something else must tie it to the release."""
    is_only_this_machine = not any(requirement.is_built_elsewhere for requirement in required.needs)
    if is_only_this_machine or not runs:
        return
    if required.artifacts:
        yield from dict.fromkeys(_without_an_artifact(required, runs))
    elif problem := why_not_one_revision(required, runs):
        yield f"{problem}. {_REMEDY}"


def why_not_one_revision(required: Requirements, runs: Sequence[Run]) -> str:
    if required.revision.doubt:
        return f"Here, {required.revision.doubt}"
    for run in runs:
        subject, commits = f"When {run_name(run)} ran on {run.builder}", run.revision.commits
        if run.revision.doubt or not commits:
            return f"{subject}, {run.revision.doubt or 'no revision was recorded, which --live does'}"
        if run.options.no_prepare:
            return f"{subject}, --no-prepare kept a compiler that may be older"
        for other in (required.revision.commits, runs[0].revision.commits):
            if commits[: len(other)] != other:
                return f"{subject}, it had the revision {_short(commits)}, and not {_short(other)}"
    return ""


def _without_an_artifact(required: Requirements, runs: Sequence[Run]) -> Iterator[str]:
    artifacts = {artifact.sha256 for artifact in required.artifacts}
    for run in runs:
        builds_libraries = any(one.libraries and one.lane == run.options.lane for one in required.needs)
        compilers = (tool for target in run.targets for tool in target.tools if tool.role == "compiler")
        for compiler in () if builds_libraries and _has_another_lane(run, runs) else compilers:
            if artifacts.isdisjoint(pack.digest for pack in compiler.packs):
                yield f"{run.options.lane}: the compiler of {run.builder} has no pack that is an --artifact."


def _has_another_lane(run: Run, runs: Sequence[Run]) -> bool:
    return any(one.builder == run.builder and one.options.lane != run.options.lane for one in runs)


def _short(commits: Sequence[str]) -> str:
    return " ".join(commit[:12] for commit in commits)
