"""Marks a test by the fixtures and the host that it asks for, and marks those that are left `quick`."""

import pytest
from workspace import LAUNCHERS

FIXTURE_MARKERS = {"running_lab": "lab", "browser": "browser", "dask": "cluster", "project": "end_to_end"}
HOST_FIXTURES = ("on", "any_host")  # their parameter names a host
NEVER_QUICK = {"lab", "browser", "cluster", "zig", "slow"}


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        markers = {marker for fixture, marker in FIXTURE_MARKERS.items() if fixture in item.fixturenames}
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        hosts = {parameters.get(fixture, "local") for fixture in HOST_FIXTURES} - {"local"}
        markers |= {"zig" if host in LAUNCHERS else "lab" for host in hosts}
        every = markers | {marker.name for marker in item.iter_markers()}
        if not every & NEVER_QUICK and ("end_to_end" not in every or "smoke" in every):
            markers.add("quick")
        for marker in markers:
            item.add_marker(marker)
