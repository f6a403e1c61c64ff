"""Says which targets a lane serves, and which of them a run has."""

from contextlib import suppress

from msgspec.structs import replace

from lanes.config.lanes import Lane
from lanes.config.options import Options, complete
from lanes.config.project import Project
from lanes.core.errors import HarnessError, UsageError
from lanes.core.targets import Target, find_target, with_own_launcher
from lanes.core.terminal_text import say
from lanes.target.hosts import target_of_host


def served_targets(project: Project, lane: Lane) -> list[Target]:
    if lane.os == "native":
        return [project.builder]
    if lane.emulated:
        native = project.builder
        return [one for one in project.targets.values() if one.launcher or one.has_processor_of(native)]
    return [target for target in project.targets.values() if lane.os in (target.os, "any")]


def usual_targets(project: Project, lane: Lane) -> list[Target]:
    """Those that the lane runs when no flag or variable names any."""
    served = served_targets(project, lane)
    named = [project.targets[triple] for triple in project.lane(lane.name).targets]
    if lane.emulated:  # what no other lane runs unasked
        # A compiler needs flags for the board before it can build for bare metal.
        others = [one for one in served if not (one.by_default or one.is_bare_metal)]
        return named or with_own_launcher(project.targets) or others
    return named or [one for one in served if (one.by_default and not one.only_launched) or len(served) == 1]


def chosen_targets(project: Project, lane: Lane, options: Options) -> tuple[Target, ...]:
    served = served_targets(project, lane)
    chosen = [find_target(triple, project.targets) for triple in options.targets]
    for target in chosen:
        if target not in served:
            hint = " The emulated lane runs any target that has a `launcher`." if lane.os != "windows" else ""
            raise UsageError(
                f"The {lane.name} lane does not run {target.triple}.",
                f"It runs {', '.join(one.triple for one in served)}.{hint}",
            )
    return tuple(with_image(project, lane, target) for target in chosen or usual_targets(project, lane))


def with_image(project: Project, lane: Lane, target: Target) -> Target:
    image = project.lane(lane.name).image or project.lane("linux").image
    own = image if isinstance(image, str) else image.get(target.triple)
    return replace(target, image=own or target.image)


def targets_of_run(project: Project, options: Options) -> tuple[Target, ...]:
    """A Linux host or a Mac that is named without a target is asked which one it is."""
    project = project.with_params(options.params)
    options, lane = complete(options, project), project.find_lane(options.lane)
    if lane.os == "macos" and not options.aliases:
        return _targets_on_this_mac(project, lane, options)
    if options.targets or not options.aliases or lane.os not in ("linux", "macos"):
        return chosen_targets(project, lane, options)
    served, (*others, last) = served_targets(project, lane), options.aliases
    for alias in others:
        with suppress(HarnessError):  # one of several equal hosts may be down
            return (with_image(project, lane, target_of_host(project, alias, served, say)),)
    return (with_image(project, lane, target_of_host(project, last, served, say)),)


def _targets_on_this_mac(project: Project, lane: Lane, options: Options) -> tuple[Target, ...]:
    native = project.builder
    return chosen_targets(project, lane, options) if options.targets or native.os != "macos" else (native,)
