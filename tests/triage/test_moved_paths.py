"""Paths into a repository lead to its clone, and others stay."""

import pytest

from lanes.triage.moved_paths import MovedPaths


@pytest.fixture
def top(tmp_path):
    for name in ("cc", "cc old"):
        (tmp_path / name).mkdir()
    return str(tmp_path / "cc")


@pytest.mark.parametrize(
    "text", ["@", "@/lib", "-I@/include", "cd '@' && make", "--root=@", "a:@:b", "file://@/x"]
)
def test_a_path_into_the_repository_moves(top, text):
    assert MovedPaths(top, "/clone").in_text(text.replace("@", top)) == text.replace("@", "/clone")


@pytest.mark.parametrize("text", ["@2/lib", "@-old", "@.git", "@ old/lib", "/mnt@/lib"])
def test_a_path_that_only_looks_like_it_stays(top, text):
    assert MovedPaths(top, "/clone").in_text(text.replace("@", top)) == text.replace("@", top)


def test_a_search_path_keeps_the_old_folder_after_the_new(top):
    variables = {"PATH": f"{top}/bin:/bin", "CC": f"{top}/cc", "HOME": top}
    moved = MovedPaths(top, "/clone").in_variables(variables, [])
    assert moved == {"PATH": f"/clone/bin:{top}/bin:/bin", "CC": "/clone/cc", "HOME": top}
