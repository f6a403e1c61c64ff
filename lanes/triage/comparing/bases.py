"""The plan of a base: today's cases and oracle, with another compiler. A revision's build is kept."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lanes.build.named_files import named_files
from lanes.build.variables import is_withheld
from lanes.config import placeholders
from lanes.config.paths import project_paths
from lanes.core.disk import locked_folder
from lanes.core.errors import UnbuiltError
from lanes.core.files import describe, digest_of, write_atomically
from lanes.core.targets import command_list
from lanes.core.terminal_text import progress
from lanes.core.version import VERSION
from lanes.discover.staging import staging_folder
from lanes.session.plan import Plan
from lanes.target.workload import Revision
from lanes.triage.revision import Mirror, compilers, settings_of, tools_to_prepare

_KEPT = 4  # builds, beside those in use
_KEY_LENGTH = 24
_STAMP = "built.json"


def with_base_params(plan: Plan, params: tuple[str, ...]) -> Plan:
    """Only the compiler gets them, even where the oracle has the same parameter."""
    return replace(
        plan, revision=Revision(plan.project.with_params(params), dict(os.environ), lambda one: one)
    )


@contextmanager
def at_commit(plan: Plan, repository: str, commit: str, params: tuple[str, ...] = ()) -> Iterator[Plan]:
    """For the plan's first target. No other process uses that build meanwhile."""
    today, plan = plan.project, replace(plan, project=plan.project.with_params(params))
    common = os.path.commonpath([repository, plan.project.root])
    # A container may make that folder's paths, as it must for an interpreter that is shipped.
    folder = Path(os.path.realpath(staging_folder()), f"base-{_key(plan, repository, commit)}")
    mirror = Mirror(repository, common, f"{folder}/build/tree")
    folder.mkdir(parents=True, exist_ok=True)
    with locked_folder(folder, lambda: progress(f"Waiting for another task that uses {commit[:12]}.")):
        os.utime(folder)
        _remove_old_builds(folder.parent)
        # These are not in the key, so that each edit of a test's data does not leave another build behind.
        lent_files = sorted((path, describe(path, "").digest) for path in mirror.lent_files(plan))
        lent = digest_of((lent_files, _installed_tools(repository)))
        is_kept = _is_intact(folder, lent)
        if not is_kept:
            _remove_build(folder)
            (folder / "build").mkdir()
            mirror.make_clone()
            mirror.check_out(commit)
        with mirror.revised(plan) as revised:
            progress(f"{'Using the kept build of' if is_kept else 'Building'} {mirror.name(commit)}")
            if not is_kept:
                mirror.build(revised, commit)
                _check_complete(plan, mirror)
                write_atomically(folder / _STAMP, msgspec.json.encode((lent, _state(folder))))
            yield replace(revised, project=today)  # the oracle keeps today's parameters


def _installed_tools(repository: str) -> list[tuple[bytes, int, int]]:
    """The size and time of each program on PATH, since a build may start any of them."""
    found = []
    for folder in (Path(one).resolve() for one in os.get_exec_path()):
        for path in () if folder.is_relative_to(repository) else sorted(folder.glob("*")):
            with suppress(OSError):  # a link may lead nowhere
                status = path.stat()
                if stat.S_ISREG(status.st_mode) and status.st_mode & 0o111:
                    found.append((os.fsencode(path), status.st_size, status.st_mtime_ns))
    return found


def _check_complete(plan: Plan, mirror: Mirror) -> None:
    """Without a file that its command names, the base would fail every case, and each would seem fixed."""
    for path in named_in_repository(plan, mirror.repository):
        if not mirror.twin(path).exists():
            raise UnbuiltError(f"It has no {os.path.relpath(path, mirror.repository)}.", "")


def named_in_repository(plan: Plan, repository: str) -> list[str]:
    """The files there that the compilers' commands name."""
    project, found = plan.project, []
    known = project.placeholders(plan.targets[0])
    for suite, tool in zip(plan.suites, compilers(plan), strict=True):
        fixed = (
            word for word in (*tool.build_words, *tool.run) if placeholders.names_in((word,)) <= known.keys()
        )
        if not suite.runs_tests_together:
            found += named_files(project.root, placeholders.expand(fixed, known))
    return [path for path in found if Path(path).is_relative_to(repository)]


def _key(plan: Plan, repository: str, commit: str) -> str:
    """Covers all that the build is given but the files that are lent to it."""
    project, tools, settings = plan.project, tools_to_prepare(plan), settings_of(plan.project)
    builders = {ascii((tool.prepare, tool.env, tool.packs)): tool for tool in tools if tool.prepare}
    commands = [settings.build, *(words for one in builders.values() for words in command_list(one.prepare))]
    texts = [*(word for words in commands for word in words), *(v for one in tools for v in one.env.values())]
    used = placeholders.names_in(tuple(texts))
    values = {name: value for name, value in project.placeholders(plan.targets[0]).items() if name in used}
    variables = sorted(
        (name, value)
        for name, value in os.environ.items()
        if any(not one.hides(name) and (one.keeps(name) or not is_withheld(name)) for one in tools)
    )
    kept = sorted(project_paths(project, settings.keep, "bisect.keep"))
    parts = (
        VERSION,
        repository,
        str(project.root),
        commit,
        settings,
        list(builders),
        values,
        variables,
        kept,
    )
    return digest_of(ascii((*parts, plan.options.unconfined)))[:_KEY_LENGTH]


def _state(folder: Path) -> str:
    """Changes if anything writes to the built tree, but for git's own files and Python's caches."""
    files = []
    for parent, folders, names in os.walk(folder / "build" / "tree"):
        folders[:] = sorted(set(folders) - {".git", "__pycache__"})
        for name in sorted(names):
            status = os.lstat(os.path.join(parent, name))
            files.append((parent, name, status.st_size, status.st_mtime_ns, status.st_mode))
    return digest_of(ascii(files))


def _is_intact(folder: Path, lent: str) -> bool:
    with suppress(OSError, ValueError):
        return bool(msgspec.json.decode((folder / _STAMP).read_bytes()) == [lent, _state(folder)])
    return False


def _remove_build(folder: Path) -> None:
    """The folder itself stays, since another process may be waiting for its lock."""
    (folder / _STAMP).unlink(missing_ok=True)
    for parent, folders, _ in os.walk(folder / "build"):
        for path in (Path(parent, name) for name in folders):
            if not path.is_symlink():
                path.chmod(0o700)  # some tools, such as Go, leave folders read-only
    if (folder / "build").exists():
        shutil.rmtree(folder / "build")


def _remove_old_builds(bases: Path) -> None:
    def in_use() -> None:
        raise BlockingIOError

    built = (build.parent for build in bases.glob(f"base-{'[0-9a-f]' * _KEY_LENGTH}/build"))
    for folder in sorted(built, key=lambda one: one.stat().st_mtime, reverse=True)[_KEPT:]:
        with suppress(OSError), locked_folder(folder, in_use):
            _remove_build(folder)
