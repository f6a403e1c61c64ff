"""Outside a run's folder too, a file that Crosslane did not write is neither replaced nor removed."""

import os

import pytest

from lanes.build.packs import store
from lanes.discover import staging
from lanes.kinds.test262.profile import read_profile, write_profile


def test_record_replaces_a_damaged_recording_and_no_other_file(project):
    assert project.shell({"a": "echo 1"}).crosslane("record").status == 0
    [path] = project.root.glob("recordings/**/*.json")
    whole = path.read_bytes()
    path.write_bytes(b"\xef\xbb\xbf" + whole[:60].replace(b"\n", b"\r\n"))
    assert project.crosslane("record").status == 0
    assert path.read_bytes() == whole

    path.write_text('{"my": "notes"}')
    done = project.crosslane("record")
    assert done.status != 0
    assert "is not a recording" in done.said
    assert path.read_text() == '{"my": "notes"}'


def test_a_profile_keeps_its_comments(tmp_path):
    path = tmp_path / "profile.toml"
    path.write_text(
        '# ours\nversion = 1\ncommit = "c"\ncases = [\n  # about c\n  "c.js#strict",\n'
        "  'b.js', # it's b\n  \"gone.js\", # about gone\n]\n# last\n"
    )
    for _ in range(2):
        write_profile(path, "c", ["a.js", "b.js", "c.js#strict"])
        assert [line.strip() for line in path.read_text().splitlines()[1:]] == [
            *("# ours", "# about gone", "# last", "version = 1", 'commit = "c"', "cases = [", '"a.js",'),
            *("# it's b", '"b.js",', "# about c", '"c.js#strict",', "]"),
        ]
    assert read_profile(path).cases == ("a.js", "b.js", "c.js#strict")


@pytest.mark.parametrize(
    ("sweep", "own"), [(staging._folder, "private-" + "0" * 16), (store._remove_unused, "tool-" + "0" * 24)]
)
def test_a_sweep_of_the_home_folder_takes_only_its_own(tmp_path, sweep, own):
    folder = tmp_path / "swept"
    for name in (own, "my-work"):
        (folder / name).mkdir(parents=True)
        os.utime(folder / name, (0, 0))
    sweep(folder)
    assert [path.name for path in folder.iterdir() if path.is_dir()] == ["my-work"]
