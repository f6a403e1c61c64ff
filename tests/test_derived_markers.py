"""A test's markers follow from what it uses."""

import pytest
from derived_markers import is_quick, names_used_by
from programs.rig import Rig


def test_names_are_found_through_helpers_classes_and_caches():
    def indirect():
        return [Rig(pipe, None) for pipe in ()]

    assert "zig_path" in names_used_by(indirect)
    assert "zig_path" not in names_used_by(is_quick)


@pytest.mark.parametrize(
    ("markers", "quick"),
    [("", True), ("end_to_end", False), ("end_to_end smoke", True), ("lab smoke", False), ("slow", False)],
)
def test_what_is_quick(markers, quick):
    assert is_quick(set(markers.split())) == quick


@pytest.mark.parametrize("on", ["local", "windows"])
def test_markers_come_from_fixtures_and_hosts(request, project, on):
    markers = {marker.name for marker in request.node.iter_markers()} - {"parametrize"}
    assert markers == ({"end_to_end"} if on == "local" else {"end_to_end", "lab"})
