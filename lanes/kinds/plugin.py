"""Loads a kind that a project wrote, and turns its mistakes into messages."""

import difflib
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterable
from functools import cache, cached_property, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from lanes.config.project import Project
from lanes.config.schema import SuiteSettings
from lanes.core.errors import CrosslaneError, UsageError, suggest
from lanes.core.files import describe, digest_of
from lanes.core.observation import Output
from lanes.discover.case import Case
from lanes.judge.finding import Finding
from lanes.kinds.differential import Suite
from lanes.run.outcome import Outcome

_GUIDE = "docs/custom-kinds.md has the interface."
_ATTRIBUTES = (
    "Settings",
    "needs_oracle",
    "checks_stderr",
    "reads_directives",
    "lists_tests",
    "shares_build",
    "timed",
)
_VERDICTS = ("diverged", "crashed", "timeout", "refused", "build-failed", "skipped")


def _is_finding(value: object) -> bool:
    return value is None or (isinstance(value, Finding) and value.verdict in _VERDICTS)


def _are_cases(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(one, Case) for one in value)


def _are_streams(value: object) -> bool:
    return isinstance(value, dict) and all(
        name in ("stdout", "stderr") and isinstance(output, Output) for name, output in value.items()
    )


_FINDING = (_is_finding, f"None for a pass, or a Finding with one of the verdicts {', '.join(_VERDICTS)}")
_HOOKS: dict[str, tuple[Callable[[object], bool], str]] = {
    "__init__": (lambda value: value is None, "None"),
    "own_cases": (lambda value: value is None or _are_cases(value), "cases, or None"),
    "variants": (_are_cases, "cases"),
    "tests": (_are_cases, "cases"),
    "prepare": (lambda value: isinstance(value, Case), "a Case"),
    "execute": (lambda value: isinstance(value, Outcome), "an Outcome"),
    "check_build": _FINDING,
    "check": _FINDING,
    "expected_output": (_are_streams, 'a dict from "stdout" or "stderr" to an Output'),
    "golden": (lambda value: value is None or isinstance(value, str), "a path as a str, or None"),
}


def load_kind(name: str, project: Project, key: str) -> type[Suite]:
    file, _, member = name.rpartition(":")
    if not file or not member.isidentifier():
        raise UsageError(f"{project.where(key)} is '{name}'.", 'Write it as "kinds/mine.py:Mine".')
    path = os.path.normpath(project.root / file)
    if not os.path.isfile(path):
        raise UsageError(
            f"{project.where(key)} names '{file}', which is not there.",
            "Give a path relative to the folder of lanes.toml.",
        )
    return _load(path, describe(path, "").digest, member)


@cache
def _load(path: str, digest: str, member: str) -> type[Suite]:
    module = ModuleType(f"crosslane_kind_{digest_of([path, digest, member])[:12]}")
    module.__file__ = path
    sys.modules[module.__name__] = module  # where the annotations of its settings are looked up
    try:
        exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise _mistake(path, error) from None
    kinds = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Suite) and value is not Suite
    }
    if member not in kinds:
        raise UsageError(
            f"{path} has no subclass of lanes.kinds.Suite named '{member}'.", suggest(member, kinds)
        )
    kind = kinds[member]
    _check_members(kind, path)
    members: dict[str, object] = {
        name: _guarded(getattr(kind, name), name, path)
        for name in _HOOKS
        if getattr(kind, name) is not getattr(Suite, name)
    }
    # A change to the kind is a change to the corpus.
    members["uses_digest"] = cached_property(
        lambda suite: digest_of([digest, super(guarded, suite).uses_digest])
    )
    guarded: Any = type(member, (kind,), members)
    return guarded  # type: ignore[no-any-return]


def _check_members(kind: type[Suite], path: str) -> None:
    if not (isinstance(kind.Settings, type) and issubclass(kind.Settings, SuiteSettings)):
        raise UsageError(f"{path}: {kind.__name__}.Settings is not a subclass of SuiteSettings.", _GUIDE)
    known = [name for name in dir(Suite) if not name.startswith("_")]
    for name in vars(kind):
        # A misspelt `check` is never called, and every case would pass.
        if not name.startswith("_") and name not in known:
            for near in difflib.get_close_matches(name, [*_HOOKS, *_ATTRIBUTES], n=1, cutoff=0.8):
                raise UsageError(
                    f"{path}: {kind.__name__}.{name} is not part of the interface.",
                    f"Did you mean '{near}'? If not, start its name with an underscore.",
                )
    for name in _HOOKS:
        parameters = inspect.signature(getattr(Suite, name)).parameters
        try:
            inspect.signature(getattr(kind, name)).bind(*parameters)
        except TypeError:
            raise UsageError(
                f"{path}: {kind.__name__}.{name} cannot be called as Crosslane calls it.",
                f"Write `def {name}({', '.join(parameters)})`.",
            ) from None


def _guarded(hook: Callable[..., object], name: str, path: str) -> Callable[..., object]:
    valid, wanted = _HOOKS[name]

    @wraps(hook)
    def call(*args: object) -> object:
        try:
            value = hook(*args)
            if wanted.startswith("cases") and isinstance(value, Iterable):
                value = list(value)
        except CrosslaneError:
            raise
        except (Exception, SystemExit) as error:
            raise _mistake(path, error) from None
        if not valid(value):
            raise UsageError(f"{path}: `{name}` returned {value!r:.80}.", f"It must return {wanted}.")
        return value

    return call


def _mistake(path: str, error: BaseException) -> UsageError:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    where = f"{path}:{line}" if line else path
    return UsageError(f"{where}: {type(error).__name__}: {error}", f"Fix the kind. {_GUIDE}")
