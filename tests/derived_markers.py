"""Marks each test by what it uses, so that `./inv test --quick` depends on no list of files or names."""

import inspect
from functools import cache
from pathlib import Path
from types import CodeType

import pytest
from workspace import LAUNCHERS

TESTS = Path(__file__).parent

# A test gets the marker if it, a fixture of its, or a test helper that those call, uses one of the names.
MARKED_NAMES = {
    "lab": {"running_lab"},
    "browser": {"start_browser"},
    "cluster": {"dask", "distributed"},
    "zig": {"zig_path", "runner_binary"},
    "end_to_end": {"Workspace"},
}
# Fixtures that ask for the lab only when their parameter is not "local".
HOST_FIXTURES = ("on", "any_host")
NEVER_QUICK = {"lab", "browser", "cluster", "zig", "slow"}


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        markers = derived_markers(item)
        if is_quick(markers | {marker.name for marker in item.iter_markers()}):
            markers.add("quick")
        for marker in markers:
            item.add_marker(marker)


def is_quick(markers):
    return not markers & NEVER_QUICK and ("end_to_end" not in markers or "smoke" in markers)


def derived_markers(item):
    fixtures = [definitions[-1].func for definitions in item._fixtureinfo.name2fixturedefs.values()]
    names = set(item.fixturenames).union(*map(names_used_by, (item.function, *fixtures)))
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    for host in {parameters.get(fixture, "local") for fixture in HOST_FIXTURES} - {"local"}:
        names.add("zig_path" if host in LAUNCHERS else "running_lab")
    return {marker for marker, marked in MARKED_NAMES.items() if names & marked}


@cache
def names_used_by(function):
    """The names in its code, and in the code of the functions and classes under tests/ that it reaches."""
    names, seen, pending = set(), set(), [function]
    while pending:
        helper = pending.pop()
        if inspect.isclass(helper) and helper not in seen:
            seen.add(helper)
            pending += filter(inspect.isfunction, vars(helper).values())
        elif inspect.isfunction(helper := _unwrapped(helper)) and helper not in seen and _is_ours(helper):
            seen.add(helper)
            used = set(_names_in(helper.__code__))
            names |= used
            pending += filter(callable, map(helper.__globals__.get, used))
    return names


def _unwrapped(helper):
    """The function below `cache` or Hypothesis's `given`."""
    return helper.hypothesis.inner_test if hasattr(helper, "is_hypothesis_test") else inspect.unwrap(helper)


def _is_ours(function):
    return function.__code__.co_filename.startswith(str(TESTS))


def _names_in(code):
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
